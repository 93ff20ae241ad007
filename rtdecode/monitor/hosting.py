"""Runs the web server beside a service, on the service's event loop."""

import asyncio
import contextlib
import errno
import importlib
import logging
import socket
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from rtdecode.monitor.access import Access, access_for
from rtdecode.monitor.settings import DEFAULT_WEB_PORT, WebSettings
from streams.errors import InputError

if TYPE_CHECKING:
    from rtdecode.service import Service

log = logging.getLogger(__name__)


class Monitor:
    """A companion of a service. While that runs, `url` opens the monitor in a browser.

    `address` is the server's, without the `token`.
    """

    def __init__(self, settings: WebSettings | None = None) -> None:
        self.settings = settings or WebSettings()
        self.address = self.token = ""

    @property
    def url(self) -> str:
        return self.link("/")

    def link(self, path: str) -> str:
        return f"{self.address}{path}#token={quote(self.token, safe='')}"

    @contextlib.asynccontextmanager
    async def __call__(self, service: "Service") -> AsyncIterator[None]:
        host, page = service.settings.host, self.settings.page
        if page is not None and not page.is_file():
            raise InputError(f"--page takes an HTML file, and there is none at {page}.")
        access = access_for(host, service.settings.keys, self.settings)
        with listen(host, self.settings.port) as listener:
            self.address, self.token = f"{access.scheme}://{_shown(listener)}", access.token
            stop = asyncio.Event()
            serving = asyncio.create_task(self._serve(service, access, listener, stop))
            try:
                yield
            finally:
                stop.set()
                await serving

    async def _serve(
        self, service: "Service", access: Access, listener: socket.socket, stop: asyncio.Event
    ) -> None:
        try:
            # aiohttp is slow to import. Decoding starts meanwhile, and browsers wait at the socket.
            app = await asyncio.to_thread(importlib.import_module, "rtdecode.monitor.app")
            async with app.serving(service, access, listener, self.settings.page):
                await stop.wait()
        except Exception:
            log.exception("The web server has failed. Decoding and recording go on.")


def listen(host: str, port: int | None, option: str = "--web-port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(
            (host, DEFAULT_WEB_PORT if port is None else port), family=family
        )
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(
                f"Cannot listen on {host} ({error.strerror}). "
                "--host takes an IP address of this computer."
            ) from None
    if port is not None:
        raise InputError(
            f"Port {port} is taken, perhaps by an earlier `rtdecode serve`. "
            f"Stop that, or choose another {option}."
        )
    log.warning("Port %d is taken, so the monitor and web tutors use another.", DEFAULT_WEB_PORT)
    return listen(host, 0)


def _shown(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname().lower()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
