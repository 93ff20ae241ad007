"""The options of every command that connects to a service."""

from pathlib import Path
from typing import Annotated

import typer

# As in streams.client, which is not imported here to keep --help quick.
DEFAULT_PORT = 5570
DEFAULT_ADDRESS = f"tcp://127.0.0.1:{DEFAULT_PORT}"

Address = Annotated[str, typer.Option(help="The service's address.")]
Key = Annotated[
    Path | None, typer.Option(help="A client key from `rtdecode keys`, if the service uses keys.")
]
