from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    bold: Annotated[Path, Argument(help="A 4-D NIfTI file.")],
    model: Annotated[Path, Option(help="A model from `rtdecode fit`.")],
    out: Annotated[Path, Option(metavar="TSV", help="The table to write, one row per step.")],
    events: Annotated[
        Path | None, Option(metavar="TSV", help="Step times. By default, the run's BIDS events.")
    ] = None,
) -> None:
    """Decode a stored run as the live service would."""
    from replay.bids import open_run
    from rtdecode.decoding import decode_run, write_decoded
    from rtdecode.model import Model

    steps = decode_run(open_run(bold, events), Model.load(model))
    write_decoded(out, steps)
    print(f"Wrote {len(steps)} steps to {out}")
