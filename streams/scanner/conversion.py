"""Writes a finished export as one NIfTI file."""

from pathlib import Path

from streams.errors import InputError
from streams.nifti_writer import write_volumes
from streams.scanner.export import Export, read_export


def convert(
    folder: str | Path, out: str | Path, series: int | None = None, dummy_volumes: int = 0
) -> Export:
    out = Path(out)
    if not out.name.endswith((".nii", ".nii.gz")):
        raise InputError(f"{out.name} is not a NIfTI name. End it in .nii.gz or .nii.")
    export = read_export(folder, series, dummy_volumes)
    if export.missing:
        raise InputError(_gap(export.missing, dummy_volumes))
    out.parent.mkdir(parents=True, exist_ok=True)
    volumes, shape = (volume.data for volume in export.volumes()), (*export.shape, export.n_volumes)
    write_volumes(out, volumes, shape, export.dtype, export.affine, export.tr)
    return export


def _gap(missing: list[int], dummy_volumes: int) -> str:
    numbers = [index + dummy_volumes + 1 for index in missing]
    listed = ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
    fix = "Export the series again"
    if missing[-1] == len(missing) - 1:
        fix += f", or start the run after them with --dummy-volumes {numbers[-1]}"
    return f"These volumes are missing or incomplete, which would shift the rest: {listed}. {fix}."
