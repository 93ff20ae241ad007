"""The web server's routes, and the checks that every request passes first."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from rtdecode.monitor.access import Access
from rtdecode.monitor.feed import Feed
from rtdecode.monitor.gateway import MAX_MESSAGE_BYTES, Gateway
from rtdecode.monitor.sockets import Sockets
from rtdecode.service import Service
from streams.errors import InputError

STATIC = Path(__file__).with_name("static")
# Named here, as Windows' registry often gives scripts a type that browsers will not run.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
OWN_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
PAGE_POLICY = "frame-ancestors 'none'"
SHUTDOWN_SECONDS = 0.5


@contextlib.asynccontextmanager
async def serving(
    service: Service, access: Access, listener: socket.socket, page: Path | None
) -> AsyncIterator[None]:
    files = {f"/{path.name}": _file(path, OWN_POLICY) for path in STATIC.iterdir()}
    files["/"] = files.pop("/monitor.html")
    if page is not None:
        files["/page"] = _file(page, PAGE_POLICY)
    sockets = Sockets()
    gateway, feed = Gateway(service, sockets), Feed(service, sockets)
    app = web.Application(
        middlewares=[_guard(access, public=set(files))], client_max_size=MAX_MESSAGE_BYTES
    )
    app.add_routes(
        [
            *(web.get(path, handler) for path, handler in files.items()),
            web.post("/inputs", gateway.inputs),
            web.get("/state", gateway.state),
            web.get("/outputs", gateway.outputs),
            web.get("/socket", gateway.socket),
            web.get("/feed", feed.socket),
        ]
    )
    app.on_response_prepare.append(_headers(access))
    app.on_shutdown.append(sockets.close)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=access.tls).start()
        yield
    finally:
        feed.stop()
        await runner.cleanup()


def _guard(access: Access, public: set[str]) -> Middleware:
    """`public` paths are the pages' own files, which hold no data and need no token."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not access.knows_host(host):
            return _error(403, "The service does not go by that name. Use the address it printed.")
        if origin is not None and not access.trusts_origin(origin, host):
            return _error(403, "Pages from that site may not connect. See --allow-origin.")
        if request.method == "OPTIONS":
            allowed = {"Access-Control-Allow-Headers": "Authorization, Content-Type"}
            return web.Response(status=204, headers=allowed | {"Access-Control-Max-Age": "600"})
        bearer = request.headers.get("Authorization", "").partition(" ")[2].strip()
        offered = request.query.get("token", bearer)
        if request.path not in public and not access.is_token(offered):
            return _error(
                401, "The token is missing or wrong. It is in the address that `serve` printed."
            )
        try:
            return await handler(request)
        except InputError as error:
            return _error(400, str(error))
        except web.HTTPClientError as error:
            return _error(error.status, error.text or error.reason)

    return guard


def _error(status: int, text: str) -> web.Response:
    return web.json_response({"type": "error", "code": "refused", "text": text}, status=status)


def _headers(access: Access) -> Callable[[web.Request, web.StreamResponse], Awaitable[None]]:
    async def add(request: web.Request, response: web.StreamResponse) -> None:
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        if (origin := request.headers.get("Origin", "")) in access.origins:
            response.headers["Access-Control-Allow-Origin"] = origin

    return add


def _file(path: Path, policy: str) -> Handler:
    async def get(_: web.Request) -> web.Response:
        return web.Response(
            body=await asyncio.to_thread(path.read_bytes),
            content_type=CONTENT_TYPES.get(path.suffix, "text/html"),
            charset="utf-8",
            headers={"Content-Security-Policy": policy},
        )

    return get
