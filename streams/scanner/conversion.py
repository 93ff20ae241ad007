"""Writes a finished export as one NIfTI file."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip_threaded

from streams.errors import InputError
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
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        _write(export, Path(scratch, out.name))
        Path(scratch, out.name).replace(out)
    return export


def _write(export: Export, path: Path) -> None:
    """A volume at a time, so that the run is not copied and packing overlaps with reading."""
    blank = np.broadcast_to(export.dtype.type(0), (*export.shape, export.n_volumes))
    kind = nibabel.Nifti1Image if export.n_volumes < 2**15 else nibabel.Nifti2Image
    header = kind(blank, export.affine, dtype=export.dtype).header
    header.set_xyzt_units("mm", "sec")
    header.set_slope_inter(1, 0)
    header["pixdim"][4] = export.tr or 0
    packed = path.suffix == ".gz"
    with igzip_threaded.open(path, "wb", 1, threads=2) if packed else path.open("wb") as file:
        header.set_data_offset(header.single_vox_offset)
        file.write(header.binaryblock.ljust(header.single_vox_offset, b"\0"))
        for volume in export.volumes():
            file.write(volume.data.astype(export.dtype, copy=False).tobytes("F"))


def _gap(missing: list[int], dummy_volumes: int) -> str:
    numbers = [index + dummy_volumes + 1 for index in missing]
    listed = ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
    fix = "Export the series again"
    if missing[-1] == len(missing) - 1:
        fix += f", or start the run after them with --dummy-volumes {numbers[-1]}"
    return f"These volumes are missing or incomplete, which would shift the rest: {listed}. {fix}."
