"""`rtdecode keys`"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Where the keys go.")] = Path("keys"),
    client: Annotated[
        list[str] | None,
        typer.Option(help="A client to issue a key to. Repeat it for more.", show_default="task"),
    ] = None,
    host: Annotated[
        list[str] | None,
        typer.Option(help="A name or IP address by which browsers will reach this computer."),
    ] = None,
) -> None:
    """Issue the keys that let other computers connect. Keys that exist are kept."""
    import socket

    from streams.keys import CERTIFICATE, CLIENTS, issue

    clients = client or ["task"]
    written = issue(folder, clients, [socket.gethostname(), *(host or [])])
    for path in written:
        typer.echo(f"Wrote {path}")
    if host and folder / CERTIFICATE not in written:
        typer.echo(f"Kept {folder / CERTIFICATE}. For new hosts, delete both .pem files first.")
    typer.echo(f"\nOn this computer:  rtdecode serve --host ITS_IP_ADDRESS --keys {folder}")
    for name in clients:
        typer.echo(f"Copy {folder / CLIENTS / name}.key to the client:")
        typer.echo(f'    Client("tcp://ITS_IP_ADDRESS:5570", key="{name}.key")')
