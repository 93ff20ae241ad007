"""Paces messages by absolute deadlines."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from replay.timeline import Timed
from streams.messages import Input, Volume

LONGEST_IDLE = 0.1


@dataclass
class Played:
    """`latest` is the most seconds by which a paced message missed its deadline."""

    messages: int = 0
    volumes: int = 0
    seconds: float = 0.0
    latest: float = 0.0


def play(
    messages: Iterable[Timed],
    send: Callable[[Input], object],
    *,
    speed: float = 1.0,
    start: float = 0.0,
    idle: Callable[[float], object] = time.sleep,
    clock: Callable[[], float] = time.perf_counter,
) -> Played:
    """Sends each message at its deadline. Those due before `start` go at once.

    Deadlines count from one moment, so a slow message never delays the later ones. `idle` may
    return early.
    """
    played, began, zero = Played(), clock(), None
    for due, message in messages:
        if speed and due >= start:
            zero = clock() if zero is None else zero
            deadline = zero + (due - start) / speed
            while (left := deadline - clock()) > 0:
                idle(min(left, LONGEST_IDLE))
            played.latest = max(played.latest, -left)
        send(message)
        played.messages += 1
        played.volumes += isinstance(message, Volume)
    played.seconds = clock() - began
    return played
