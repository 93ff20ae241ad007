"""What holds now, as a subscriber that joined this moment would learn it."""

import sys
from typing import Any

import msgspec

from rtdecode.service import Service, Status
from streams.codec import decode_output
from streams.messages import Notice, Quality, Session, State, Strategy


class Standing(msgspec.Struct, kw_only=True):
    session: Session | None
    state: State | None
    quality: Quality | None
    strategy: Strategy | None
    alarms: list[Notice]
    service: Status


def standing(service: Service) -> Standing:
    log, session = service.hub.log, service.session
    outputs = [
        decode_output(frame)
        for _, frame in log.read(log.cursor(), sys.maxsize)
        if not frame.startswith(b'{"type":"steps"')  # the many, and of no use here
    ]
    latest: dict[type, Any] = {type(output): output for output in outputs}
    return Standing(
        session=session,
        state=latest.get(State) if session and session.phase in ("running", "ended") else None,
        quality=latest.get(Quality),
        strategy=latest.get(Strategy),
        alarms=[output for output in outputs if isinstance(output, Notice)],
        service=service.status(),
    )
