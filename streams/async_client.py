"""The client for asyncio programs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

from streams.client import DEFAULT_ADDRESS, Link


class AsyncClient(Link):
    """`Client` with awaitable waits. Create it in a running loop of any kind.

    Sending never waits, so `click` and its kin stay plain calls. A cancelled `receive` loses
    nothing, because an output leaves the queue only as the call returns.
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, **options: Any) -> None:
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()
        super().__init__(address, **options)

    async def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """The next output. None if `timeout` seconds pass first, or the client is closed."""
        await self._until(lambda: self._unread, timeout)
        return self._next_output()

    async def flush(self, timeout: float | None = None) -> bool:
        """Waits until the service has decoded every input sent. False on a time-out."""
        return await self._until(self._flushed, timeout)

    async def close(self, timeout: float = 2.0) -> None:
        await asyncio.to_thread(self._close, timeout)

    async def __aiter__(self) -> AsyncIterator[dict[str, Any]]:
        while (output := await self.receive()) is not None:
            yield output

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _until(self, ready: Callable[[], object], timeout: float | None) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not ready() and not self._closed:
                    self._news.clear()
                    await self._news.wait()
        return bool(ready())

    def _announce(self) -> None:
        super()._announce()
        with contextlib.suppress(RuntimeError):  # the loop ended before the client
            self._loop.call_soon_threadsafe(self._news.set)
