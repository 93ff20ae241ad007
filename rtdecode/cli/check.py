"""`rtdecode check`"""

from pathlib import Path
from typing import Annotated

import typer

from rtdecode.cli import serve
from rtdecode.cli.connection import DEFAULT_PORT
from rtdecode.cli.watch import DummyVolumes

COLOURS = {"ok": "cyan", "warn": "yellow", "FAIL": "red"}
INDENT = 23


def command(
    model: serve.ModelFile = None,
    watch: serve.Watch = None,
    sample: Annotated[
        Path | None,
        typer.Option(
            help="A BOLD file or scanner export with the task's protocol.",
            show_default="the newest series in --watch",
        ),
    ] = None,
    series: Annotated[int | None, typer.Option(help="The sample's series number.")] = None,
    dummy_volumes: DummyVolumes = 0,
    record: serve.Record = Path("recordings"),
    host: serve.Host = "127.0.0.1",
    port: serve.Port = DEFAULT_PORT,
    keys: serve.Keys = None,
    web_port: serve.WebPort = None,
) -> None:
    """Check that `serve` would work with these options, before the participant goes in."""
    import shutil
    import textwrap
    from collections import Counter

    from rtdecode.check import check
    from rtdecode.monitor import WebSettings
    from rtdecode.service import ServiceSettings

    settings = ServiceSettings(
        host=host, port=port, keys=keys, record=record, watch=watch, dummy_volumes=dummy_volumes
    )
    web = WebSettings(port=serve.web_port_beside(port, web_port))
    grades: Counter[str] = Counter()
    width = max(40, shutil.get_terminal_size((10_000, 0)).columns - INDENT - 1)
    for subject, grade, text in check(model, settings, web, sample, series):
        grades[grade] += 1
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        mark = typer.style(f"{grade:5}", fg=COLOURS.get(grade), bold=grade == "FAIL")
        typer.echo(f"{mark} {subject:17}" + f"\n{' ' * INDENT}".join(lines))
    if grades["FAIL"]:
        typer.echo(f"\nNot ready: {grades['FAIL']} failed.")
        raise typer.Exit(1)
    typer.echo(f"\nReady, with {grades['warn']} warning(s)." if grades["warn"] else "\nReady.")
