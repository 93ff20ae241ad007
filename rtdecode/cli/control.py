"""`rtdecode control`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtdecode.cli.connection import DEFAULT_ADDRESS, Address, Key
from streams.errors import InputError

if TYPE_CHECKING:
    from streams.messages import Input

PATIENCE_SECONDS = 5.0

app = typer.Typer(no_args_is_help=True, help="Steer a running service. Each command is recorded.")


@app.command()
def abort(address: Address = DEFAULT_ADDRESS, key: Key = None) -> None:
    """Abort the run in progress."""
    from streams.messages import AbortRun

    _send(AbortRun(), address, key)


@app.command()
def restart(address: Address = DEFAULT_ADDRESS, key: Key = None) -> None:
    """Abort the run, and open an empty one under the same name."""
    from streams.messages import RestartRun

    _send(RestartRun(), address, key)


@app.command()
def load_model(
    model: Annotated[Path, typer.Argument(help="A model from `fit`.")],
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
) -> None:
    """Decode with this model from the next run on. Use it between runs."""
    from streams.messages import LoadModel
    from streams.sender import sendable_model

    _send(LoadModel(data=sendable_model(model)), address, key)


@app.command()
def participant(
    code: Annotated[str, typer.Argument(help="The participant's code, never their name.")],
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
) -> None:
    """Move on to the next participant, and forget what was learned about the last."""
    from streams.messages import NextParticipant

    _send(NextParticipant(participant=code), address, key)


def _send(message: "Input", address: str, key: Path | None) -> None:
    from streams.sender import Sender

    with Sender(address, key=key, name="control", patience=PATIENCE_SECONDS, quiet=True) as sender:
        sender.wait_for_service()
        sender.put(message)
        sender.finish()
    if sender.errors:
        raise InputError(sender.errors[-1]["text"])
    typer.echo("Done.")
