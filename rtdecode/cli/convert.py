"""`rtdecode convert`"""

from pathlib import Path
from typing import Annotated

import typer

from rtdecode.cli.watch import DummyVolumes


def command(
    folder: Annotated[Path, typer.Argument(help="The scanner's export of one run.")],
    out: Annotated[Path, typer.Option(help="The file to write: RUN.nii.gz or RUN.nii.")],
    series: Annotated[
        int | None, typer.Option(help="The console's series number, if there are several.")
    ] = None,
    dummy_volumes: DummyVolumes = 0,
) -> None:
    """Turn a scanner export into NIfTI, with the readers that the live service uses."""
    from streams.scanner import convert

    export = convert(folder, out, series, dummy_volumes)
    tr = f"TR {export.tr:g} s" if export.tr else "no TR in the headers"
    size = "×".join(map(str, export.shape))
    print(f"Wrote {out}: {export.n_volumes} volumes of {size} voxels, {tr}.")
