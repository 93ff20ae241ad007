"""The protocol's messages over HTTP and WebSocket. `docs/tutors.md` is the reference."""

import asyncio
import contextlib
from typing import Annotated
from urllib.parse import parse_qs

import msgspec
from aiohttp import WSMsgType, web

from rtdecode.monitor.sockets import Sockets
from rtdecode.monitor.standing import standing
from rtdecode.service import Receipt, Service
from streams.client import MAX_DATA_BYTES, MAX_HEADER_BYTES
from streams.codec import Buffer, attach_data, parse_header
from streams.errors import InputError
from streams.hub import MAX_UNCONFIRMED
from streams.messages import AnyInput, Count, Name, ServiceInput
from streams.transport import Hello

MAX_MESSAGE_BYTES = MAX_HEADER_BYTES + MAX_DATA_BYTES
MAX_FORM_BYTES = 4 * MAX_HEADER_BYTES  # percent signs can triple the text
MAX_BATCH = 256
MAX_OUTPUTS = 500
MAX_WAIT_SECONDS = 30

_BATCHES = msgspec.json.Decoder(Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_BATCH)])
_MESSAGES = msgspec.json.Decoder(AnyInput | Hello)


class _Place(msgspec.Struct):
    stream: Name = ""
    after: Count = 0
    history: bool = False
    wait: Annotated[float, msgspec.Meta(ge=0, le=MAX_WAIT_SECONDS)] = 0.0


class Gateway:
    def __init__(self, service: Service, sockets: Sockets) -> None:
        self._service, self._sockets = service, sockets

    async def inputs(self, request: web.Request) -> web.Response:
        """Answers once every input has been decoded, with the state that they led to."""
        receipts = [await self._take(frames) for frames in await _messages(request)]
        now = msgspec.structs.asdict(standing(self._service))
        return _json({"receipts": [receipt for receipt in receipts if receipt], **now})

    async def state(self, _: web.Request) -> web.Response:
        return _json(standing(self._service))

    async def outputs(self, request: web.Request) -> web.Response:
        try:
            place = msgspec.convert(dict(request.query), _Place, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"Malformed query: {error}.") from None
        log = self._service.hub.log
        cursor = log.cursor(place.stream, place.after, place.history)
        if cursor.after == log.last:
            await news(self._service, place.wait)
        found = [msgspec.Raw(frame) for _, frame in log.read(cursor, MAX_OUTPUTS)]
        return _json({"stream": log.stream, "after": cursor.after, "outputs": found})

    async def socket(self, request: web.Request) -> web.WebSocketResponse:
        waiting: asyncio.Queue[bytes] = asyncio.Queue(8 * MAX_UNCONFIRMED)
        key = object()

        def send(frame: bytes) -> bool:
            if waiting.full():
                return False
            waiting.put_nowait(frame)
            return True

        async def write(socket: web.WebSocketResponse) -> None:
            while True:
                await socket.send_str((await waiting.get()).decode())

        async with self._sockets.accept(request, MAX_MESSAGE_BYTES, write) as socket:
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    self._service.receive(key, send, [message.data.encode()])
                elif message.type is WSMsgType.BINARY:
                    self._service.receive(key, send, _frames(message.data))
                await asyncio.sleep(0)  # a burst must not keep the loop from volumes
        return socket

    async def _take(self, frames: list[Buffer]) -> Receipt | None:
        service = self._service
        try:
            message = parse_header(frames[0], _MESSAGES)
            if isinstance(message, Hello):
                service.receive(("http", message.sender), _no_reply, frames)
                return None
            if isinstance(message, ServiceInput) and not message.sender:
                raise InputError("Only the service makes such inputs.")
            return await service.submit(attach_data(message, frames))
        except InputError as error:
            # The hub tells the operator, and uses up the input's number so that none waits for it.
            service.receive("http", _no_reply, frames)
            return Receipt("", 0, stored=False, refusal=str(error))


async def news(service: Service, seconds: float) -> None:
    """Waits for the next output, for at most `seconds`."""
    log = service.hub.log
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await anext(service.subscribe(stream=log.stream, after=log.last))


async def _messages(request: web.Request) -> list[list[Buffer]]:
    if request.content_type == "application/octet-stream":
        return [_frames(await request.read())]
    body = (await request.clone(client_max_size=MAX_FORM_BYTES).read()).strip()
    # Octave can only post forms, and curl calls any text a form.
    if not body.startswith((b"{", b"[")):
        fields = parse_qs(body.decode(errors="replace"))
        if "json" not in fields:
            raise InputError(
                'Post an input as JSON, a list of them, or a form with a field "json".'
            )
        body = fields["json"][0].strip().encode()
    if body.startswith(b"["):
        return [[bytes(item)] for item in parse_header(body, _BATCHES)]
    return [[body]]


def _frames(message: bytes) -> list[Buffer]:
    """A binary message is its JSON header on one line, then its data."""
    end = message.find(b"\n", 0, MAX_HEADER_BYTES + 1)
    return [message] if end < 0 else [message[:end], memoryview(message)[end + 1 :]]


def _no_reply(_: bytes) -> bool:
    return False


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
