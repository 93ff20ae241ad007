"""The service's side of the protocol, over any transport that carries frames in order."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from streams.codec import Buffer, attach_data, encode, parse_header
from streams.errors import InputError
from streams.messages import PROTOCOL_VERSION, AnyInput, Cause, Input, Notice, ServiceInput
from streams.output_log import Cursor, OutputLog
from streams.rate import Rate
from streams.sequencer import Entry, Sequencer
from streams.transport import Ack, Envelope, Error, Hello, Welcome

MAX_CLIENTS = 256
MAX_INPUTS_PER_SECOND = 10_000
MAX_UNCONFIRMED = 512  # outputs sent to a subscriber that its hellos have not confirmed
FORGET_SECONDS = 10.0
SERVICE = "service"  # no client's sender name may start with this

_MESSAGES = msgspec.json.Decoder(AnyInput | Hello)
_ENVELOPES = msgspec.json.Decoder(Envelope)


@dataclass(eq=False)
class Peer:
    """One connection. `send` must not wait, and returns False if it could not take the frame."""

    send: Callable[[bytes], bool]
    name: str = ""
    heard: float = 0.0
    cursor: Cursor | None = None
    unconfirmed: deque[int] = field(default_factory=deque)
    rate: Rate = field(default_factory=lambda: Rate(MAX_INPUTS_PER_SECOND, MAX_INPUTS_PER_SECOND))


@dataclass
class _Route:
    """Where a sender's acks go. It hears of `handled` once it has been sent `needs_output`."""

    peer: Peer
    handled: int = 0
    needs_output: int = 0


class Hub:
    """Passes each input to `release` once and in order, and feeds subscribers from `log`."""

    def __init__(
        self, log: OutputLog, release: Callable[[Entry], None], acked: Mapping[str, int]
    ) -> None:
        self.log = log
        self.sequencer = Sequencer(release, acked)
        self.peers: dict[object, Peer] = {}
        self._routes: dict[str, _Route] = {}
        self._owed: set[str] = set()
        self._notices = Rate(per_second=1, burst=20)

    def receive(self, key: object, send: Callable[[bytes], bool], frames: Sequence[Buffer]) -> None:
        """Takes one message from the connection known by `key`. Call `flush` after a few."""
        peer = self.peers.get(key)
        if peer is None:
            if len(self.peers) >= MAX_CLIENTS:
                text = f"The service has its limit of {MAX_CLIENTS} clients."
                send(msgspec.json.encode(Error(code="busy", text=text)))
                return
            peer = self.peers[key] = Peer(send)
        peer.heard = time.monotonic()
        try:
            message = parse_header(frames[0], _MESSAGES)
            if isinstance(message, Hello):
                self._greet(peer, message)
            else:
                self._offer(peer, client_entry(attach_data(message, frames)))
        except InputError as error:
            self._refuse(peer, frames[0], str(error))

    def acknowledge(self, entry: Entry, stored: bool) -> None:
        sender = self.sequencer.senders[entry.sender]
        sender.acked, sender.stored = entry.seq, stored
        self._owed.add(entry.sender)

    def finish(self, entry: Entry, refusal: str | None) -> None:
        """Call once the outputs that `entry` caused are in the log."""
        self.sequencer.finish(entry)
        if route := self._routes.get(entry.sender):
            route.needs_output = self.log.last
            self._owed.add(entry.sender)
            if refusal is not None:
                error = Error(code="refused", text=refusal, sender=entry.sender, seq=entry.seq)
                self._reply(route.peer, error)

    def flush(self) -> None:
        """Sends each subscriber what it has room for, then the acks that are owed."""
        for peer in list(self.peers.values()):
            if peer.cursor is not None and peer.cursor.after < self.log.last:
                room = MAX_UNCONFIRMED - len(peer.unconfirmed)
                for seq, frame in self.log.read(peer.cursor, room):
                    if not self._send(peer, frame):
                        break
                    peer.unconfirmed.append(seq)
        owed, self._owed = self._owed, set()
        for name in owed:
            self._send_ack(name)

    def tick(self) -> None:
        """Call a few times a second, to give up gaps and forget silent peers."""
        now = time.monotonic()
        self.sequencer.expire(now)
        self.peers = {key: p for key, p in self.peers.items() if now - p.heard < FORGET_SECONDS}
        senders = self.sequencer.senders
        self._routes = {name: route for name, route in self._routes.items() if name in senders}

    def _greet(self, peer: Peer, hello: Hello) -> None:
        if hello.protocol != PROTOCOL_VERSION:
            text = f"This service speaks protocol {PROTOCOL_VERSION}, not {hello.protocol}."
            self._reply(peer, Error(code="protocol", text=text))
            return
        peer.name = hello.name
        if hello.subscribe and peer.cursor is None:
            peer.cursor = self.log.cursor(hello.stream, hello.after, hello.history)
        if hello.stream == self.log.stream:
            while peer.unconfirmed and peer.unconfirmed[0] <= hello.after:
                peer.unconfirmed.popleft()
        after = peer.cursor.after if peer.cursor else 0
        self._reply(peer, Welcome(stream=self.log.stream, after=after, session=self.log.session))
        if _is_client(hello.sender):
            self.sequencer.skip_to(hello.sender, hello.acked, peer.heard)
            self._route(hello.sender, peer)
            self._owed.add(hello.sender)

    def _offer(self, peer: Peer, entry: Entry) -> None:
        if not (peer.rate.allows() and self.sequencer.offer(entry, peer.heard)):
            text = "The service has too many inputs waiting. Send this one again."
            self._reply(peer, Error(code="busy", text=text, sender=entry.sender, seq=entry.seq))
            return
        self._route(entry.sender, peer)
        if entry.seq <= self.sequencer.senders[entry.sender].acked:
            self._owed.add(entry.sender)

    def _refuse(self, peer: Peer, header: Buffer, text: str) -> None:
        try:
            envelope = parse_header(header, _ENVELOPES)
        except InputError:
            envelope = Envelope("", 0)
        cause = Cause(envelope.sender, envelope.seq)
        self._reply(peer, Error(code="refused", text=text, sender=cause.sender, seq=cause.seq))
        if _is_client(cause.sender) and (cause.seq == 1 or cause.sender in self.sequencer.senders):
            notice = Notice(level="warning", code="refused", text=text, cause=cause)
            self._offer(peer, Entry(*cause, notice=notice if self._notices.allows() else None))

    def _route(self, name: str, peer: Peer) -> None:
        if name in self.sequencer.senders:
            self._routes.setdefault(name, _Route(peer, needs_output=self.log.last)).peer = peer

    def _send_ack(self, name: str) -> None:
        route, sender = self._routes.get(name), self.sequencer.senders.get(name)
        if route is None or sender is None:
            return
        if route.peer.cursor is None or route.peer.cursor.after >= route.needs_output:
            route.handled = sender.handled
        ack = Ack(sender=name, seq=sender.acked, handled=route.handled, stored=sender.stored)
        self._reply(route.peer, ack)

    def _reply(self, peer: Peer, message: msgspec.Struct) -> None:
        self._send(peer, msgspec.json.encode(message))

    def _send(self, peer: Peer, frame: bytes) -> bool:
        if peer.send(frame):
            return True
        # Its next hello says where it really is, so that it misses nothing.
        peer.cursor = None
        peer.unconfirmed.clear()
        return False


def client_entry(message: Input) -> Entry:
    """The entry of an input from a client, which may not pass as the service."""
    if not _is_client(message.sender) or message.seq < 1:
        raise InputError(
            f'An input needs a "seq" from 1, and a "sender" that does not start with "{SERVICE}".'
        )
    if isinstance(message, ServiceInput) and message.origin is None:
        raise InputError(f"Only the service makes {message.__struct_config__.tag} inputs.")
    return new_entry(message)


def new_entry(message: Input) -> Entry:
    """Encoded afresh, so that no field outside the protocol reaches the recording."""
    return Entry(message.sender, message.seq, message, encode(message), time.time())


def _is_client(sender: str) -> bool:
    return bool(sender) and not sender.startswith(SERVICE)
