"""`rtdecode report`"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    recording: Annotated[Path, typer.Argument(help="A recording from `serve`.")],
    out: Annotated[
        Path | None,
        typer.Option(help="The HTML file to write.", show_default="beside the recording"),
    ] = None,
) -> None:
    """Write one HTML file on a recording's runs: labels, motion, latency and alarms."""
    from rtdecode.report.recording import write_recording_report

    path = out or recording.parent / f"{recording.stem}.html"
    write_recording_report(recording, path)
    typer.echo(f"Wrote {path}")
