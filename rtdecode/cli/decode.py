from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streams.errors import InputError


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

    run = open_run(bold, events)
    if out.exists() and any(
        path and path.exists() and out.samefile(path) for path in (bold, model, run.events_path)
    ):
        raise InputError(f"{out} is one of the inputs. Choose another --out.")
    steps = decode_run(run, Model.load(model))
    write_decoded(out, steps)
    print(f"Wrote {len(steps)} steps to {out}")
