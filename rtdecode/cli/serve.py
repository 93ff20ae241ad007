"""`rtdecode serve`"""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtdecode.cli.connection import DEFAULT_PORT
from rtdecode.cli.watch import DummyVolumes

if TYPE_CHECKING:
    from rtdecode.service import Service


def command(
    model: Annotated[
        Path | None, typer.Option(help="A model from `fit`. Without one, record and show quality.")
    ] = None,
    watch: Annotated[Path | None, typer.Option(help="The scanner's export folder.")] = None,
    dummy_volumes: DummyVolumes = 0,
    record: Annotated[Path, typer.Option(help="The folder for recordings.")] = Path("recordings"),
    host: Annotated[
        str, typer.Option(help="The IP address to listen on. Any but loopback needs --keys.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    keys: Annotated[
        Path | None, typer.Option(help="A folder from `rtdecode keys`. Only its clients get in.")
    ] = None,
    file_events: Annotated[bool, typer.Option(hidden=True)] = True,
) -> None:
    """Decode live, and record everything. After a crash, the same command resumes the run."""
    from rtdecode.model import Model
    from rtdecode.service import ServiceSettings, run

    settings = ServiceSettings(
        host=host,
        port=port,
        keys=keys,
        record=record,
        watch=watch,
        dummy_volumes=dummy_volumes,
        file_events=file_events,
    )
    run(None if model is None else Model.load(model), settings, [_say_ready])


@contextlib.asynccontextmanager
async def _say_ready(service: "Service") -> AsyncIterator[None]:
    print(f"Recording to {service.recording}")
    print(f"Ready at {service.address}", flush=True)
    yield
