"""The messages that keep a connection going. The engine never sees them."""

from typing import Literal

from msgspec import Struct

from streams.messages import PROTOCOL_VERSION, Count, Name, Session


class Hello(Struct, kw_only=True, tag_field="type", tag="hello"):
    """A client's heartbeat. It has read up to output `after` of `stream`, and seen ack `acked`."""

    protocol: int = PROTOCOL_VERSION
    name: Name = ""
    sender: Name = ""
    acked: Count = 0
    subscribe: bool = False
    history: bool = False
    stream: Name = ""
    after: Count = 0


class Welcome(Struct, kw_only=True, tag_field="type", tag="welcome"):
    """Answers a hello. The outputs that follow belong to `stream` and come after `after`."""

    protocol: int = PROTOCOL_VERSION
    stream: str
    after: int
    session: Session | None


class Ack(Struct, kw_only=True, tag_field="type", tag="ack"):
    """Inputs up to `seq` need no resending, and those up to `handled` have been decoded."""

    sender: str
    seq: int
    handled: int
    stored: bool


class Error(Struct, kw_only=True, tag_field="type", tag="error"):
    """A `refused` input is settled for good. After `busy` it must be sent again."""

    code: Literal["refused", "busy", "protocol"]
    text: str
    sender: str = ""
    seq: int = 0


class Envelope(Struct):
    """What can be saved from a malformed input, so that its number is not waited for."""

    sender: Name
    seq: Count
