"""`rtdecode serve`"""

import contextlib
import functools
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtdecode.cli.connection import DEFAULT_PORT
from rtdecode.cli.watch import DummyVolumes

if TYPE_CHECKING:
    from rtdecode.monitor import Monitor
    from rtdecode.service import Service

ModelFile = Annotated[
    Path | None, typer.Option(help="A model from `fit`. Without one, record and show quality.")
]
Watch = Annotated[Path | None, typer.Option(help="The scanner's export folder.")]
Record = Annotated[Path, typer.Option(help="The folder for recordings.")]
Host = Annotated[
    str, typer.Option(help="The IP address to listen on. Any but loopback needs --keys.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
Keys = Annotated[
    Path | None, typer.Option(help="A folder from `rtdecode keys`. Only its clients get in.")
]
WebPort = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="For the monitor and web tutors.", show_default="8570"),
]


def command(
    model: ModelFile = None,
    watch: Watch = None,
    dummy_volumes: DummyVolumes = 0,
    record: Record = Path("recordings"),
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    keys: Keys = None,
    web_port: WebPort = None,
    page: Annotated[
        Path | None, typer.Option(help="A browser tutor's HTML file, to serve at /page.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="SITE", help="Lets this site's pages connect, given the token."),
    ] = None,
    file_events: Annotated[bool, typer.Option(hidden=True)] = True,
) -> None:
    """Decode live, and record everything. After a crash, the same command resumes the run."""
    from rtdecode.model import Model
    from rtdecode.monitor import Monitor, WebSettings
    from rtdecode.monitor.status_line import status_line
    from rtdecode.service import ServiceSettings, run
    from rtdecode.service.hosting import Companion

    settings = ServiceSettings(
        host=host,
        port=port,
        keys=keys,
        record=record,
        watch=watch,
        dummy_volumes=dummy_volumes,
        file_events=file_events,
    )
    web_port = web_port_beside(port, web_port)
    monitor = Monitor(WebSettings(port=web_port, page=page, origins=tuple(allow_origin or ())))
    companions: list[Companion] = [monitor, functools.partial(_say_ready, monitor), status_line]
    run(None if model is None else Model.load(model), settings, companions)


def web_port_beside(port: int, web_port: int | None) -> int | None:
    """A service on a free port has its monitor on a free port too."""
    return 0 if port == 0 and web_port is None else web_port


@contextlib.asynccontextmanager
async def _say_ready(monitor: "Monitor", service: "Service") -> AsyncIterator[None]:
    print(f"Recording to {service.recording}")
    print(f"Monitor at {monitor.url}")
    if monitor.settings.page:
        print(f"Your page at {monitor.link('/page')}")
    print(f"Ready at {service.address}", flush=True)
    yield
