"""`rtdecode watch`"""

import contextlib
import time
from pathlib import Path
from typing import Annotated

import typer

from rtdecode.cli.connection import DEFAULT_ADDRESS, Address, Key

DummyVolumes = Annotated[
    int, typer.Option(min=0, help="Volumes that the scanner exports before the first trigger.")
]


def command(
    folder: Annotated[Path, typer.Argument(help="The folder that the scanner exports to.")],
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
    dummy_volumes: DummyVolumes = 0,
) -> None:
    """Send the volumes of an export folder to a service, such as one on another computer."""
    from streams.scanner import Watcher
    from streams.sender import Sender

    with Sender(address, key=key, name="watch") as sender:
        watcher = Watcher(folder, sender.put, dummy_volumes=dummy_volumes)
        with contextlib.suppress(KeyboardInterrupt):
            watcher.start()
            print(f"Watching, and sending to {address}. Stop with Ctrl+C.", flush=True)
            while True:
                time.sleep(3600)
        watcher.stop()
