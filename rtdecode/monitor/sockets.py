"""The open WebSockets: how many there may be, and closing them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from aiohttp import WSCloseCode, web

MAX_SOCKETS = 64
PING_SECONDS = 20.0
CLOSE_SECONDS = 0.5

Writer = Callable[[web.WebSocketResponse], Coroutine[Any, Any, None]]


class Sockets:
    def __init__(self) -> None:
        self._open: set[web.WebSocketResponse] = set()

    @contextlib.asynccontextmanager
    async def accept(
        self, request: web.Request, max_bytes: int, write: Writer
    ) -> AsyncIterator[web.WebSocketResponse]:
        """`write` runs in a task of its own, so that a peer that stops reading holds up nobody."""
        if len(self._open) >= MAX_SOCKETS:
            raise web.HTTPTooManyRequests(text=f"{MAX_SOCKETS} WebSockets are open already.")
        socket = web.WebSocketResponse(
            max_msg_size=max_bytes, compress=False, heartbeat=PING_SECONDS, timeout=CLOSE_SECONDS
        )
        await socket.prepare(request)
        self._open.add(socket)
        writing = asyncio.create_task(_until_closed(write, socket))
        try:
            yield socket
        finally:
            self._open.remove(socket)
            writing.cancel()

    async def close(self, _: web.Application) -> None:
        closing = [socket.close(code=WSCloseCode.GOING_AWAY, drain=False) for socket in self._open]
        await asyncio.gather(*closing)


async def _until_closed(write: Writer, socket: web.WebSocketResponse) -> None:
    with contextlib.suppress(ConnectionError):
        await write(socket)
