"""The client of programs that send in bulk, such as `replay` and `watch`."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from streams.client import (
    DEFAULT_ADDRESS,
    MAX_DATA_BYTES,
    SILENCE_SECONDS,
    WINDOW_BYTES,
    WINDOW_INPUTS,
    Client,
)
from streams.codec import encode
from streams.errors import InputError
from streams.messages import Input

log = logging.getLogger(__name__)


def sendable_model(path: Path) -> bytes:
    """A model's file, if it fits in one message."""
    if (size := path.stat().st_size) > MAX_DATA_BYTES:
        raise InputError(
            f"{path} takes {size / 2**20:.1f} MiB, and a running service can be sent at most "
            f"{MAX_DATA_BYTES // 2**20}. Between runs, stop the service and start it again with "
            "`rtdecode serve --model`, or fit with a lower preprocess.max_regions."
        )
    return path.read_bytes()


class Sender(Client):
    """Sends message structs, waiting whenever the service is behind or away.

    A wait raises InputError once the service has been silent for `patience` seconds. A `quiet`
    sender logs nothing, and leaves `errors` to its caller.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        key: str | Path | None = None,
        name: str = "sender",
        subscribe: bool = False,
        history: bool = False,
        patience: float | None = None,
        quiet: bool = False,
    ) -> None:
        self._patience, self._quiet = patience, quiet
        try:
            super().__init__(address, key=key, name=name, subscribe=subscribe, history=history)
        except ValueError as error:
            raise InputError(str(error)) from None
        self._turn = threading.Lock()

    def put(self, message: Input, seq: int | None = None) -> int:
        """Queues `message` under this sender's name and next number, which it returns.

        To rehearse a faulty network, number the messages yourself from 1 and pass `seq`: they
        then travel in the order given, repeats included.
        """
        with self._turn:
            self._wait_aloud(self._has_room)
            seq = seq or self._numbered + 1
            frames = encode(replace(message, sender=self.sender, seq=seq))
            frames = [bytes(frame) for frame in frames]  # the caller may reuse its array
            with self._changed:
                self._queue(seq, frames)
        self._ring()
        return seq

    def wait_for_service(self, timeout: float | None = None) -> bool:
        """Waits until a service answers. False on a time-out."""
        if timeout is None:
            self._wait_aloud(lambda: self.connected)
        return self._wait(lambda: self.connected, timeout)

    def finish(self) -> None:
        """Waits until the service has decoded all that was sent."""
        self._wait_aloud(self._flushed)

    def _has_room(self) -> bool:
        return len(self._waiting) < WINDOW_INPUTS and self._kept_bytes < 2 * WINDOW_BYTES

    def _wait_aloud(self, ready: Callable[[], bool]) -> None:
        hint = "Is `rtdecode serve` running, and does it need a --key?"
        began, said = time.monotonic(), self._quiet
        while not self._wait(ready, 0.2) and not self._closed:
            silence = time.monotonic() - max(began, self._heard)
            if self._patience is not None and silence > self._patience:
                raise InputError(
                    f"No service answered at {self.address} for {self._patience:g} s. {hint}"
                )
            if silence > SILENCE_SECONDS and not said:
                said = True
                log.warning("Waiting for the service at %s. %s", self.address, hint)

    def _complain(self, text: str) -> None:
        if not self._quiet:
            super()._complain(text)
