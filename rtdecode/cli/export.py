"""`rtdecode export`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    recording: Annotated[Path, typer.Argument(help="A recording made by `rtdecode serve`.")],
    out: Annotated[Path, typer.Option(help="The BIDS folder to start, or to add to.")],
    task: Annotated[str, typer.Option(help="The task label in the file names.")] = "rtdecode",
    aborted: Annotated[bool, typer.Option("--aborted", help="Export aborted runs too.")] = False,
) -> None:
    """Write a recording's runs as BIDS, with the task's true labels if it sent them."""
    from replay.export import export_recording
    from rtdecode.progress import progress

    for path in export_recording(
        recording, out, task, aborted=aborted, progress=lambda runs: progress(runs, "Exporting")
    ):
        typer.echo(path)
