"""Seeded faults for rehearsal: what a slow scanner and a poor network do to a run's messages."""

import heapq
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from replay.timeline import Timed
from streams.errors import InputError
from streams.messages import (
    AnyInput,
    Choice,
    Click,
    EpisodeEnd,
    EpisodeStart,
    Input,
    RunEnd,
    StepEnd,
    Trigger,
    Volume,
)

MAX_DELAY = 60.0
MAX_OVERTAKING = 4
_FROM_TASK = (Trigger, EpisodeStart, Click, StepEnd, EpisodeEnd, RunEnd, Choice)


@dataclass(frozen=True)
class Faults:
    """`delay` is the most that a message is late, in seconds. The others are chances per message.

    `loss` is that of a volume, and `click_loss` that of a click, never being sent.
    """

    delay: float = 0
    loss: float = 0
    click_loss: float = 0
    duplicate: float = 0
    reorder: float = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.delay <= MAX_DELAY:
            raise InputError(f"--delay is {self.delay}. Give seconds from 0 to {MAX_DELAY:g}.")
        for name in ("loss", "click_loss", "duplicate", "reorder"):
            if not 0 <= (chance := getattr(self, name)) <= 1:
                option = name.replace("_", "-")
                raise InputError(f"--{option} is {chance}. Give a fraction, such as 0.05 for 5%.")

    def __bool__(self) -> bool:
        return self != Faults(seed=self.seed)


def disturb(messages: Iterable[Timed], faults: Faults) -> Iterator[Timed]:
    """Faults at the source. Volumes may overtake each other, and the task's messages may not.

    Nothing passes a message that starts a run or controls the service.
    """
    draw = random.Random(faults.seed).random
    late: list[tuple[float, int, Timed]] = []
    order = itertools.count()
    task_due = latest = 0.0

    def hold(due: float, message: AnyInput) -> None:
        heapq.heappush(late, (due, next(order), (due, message)))

    def release(until: float) -> Iterator[Timed]:
        nonlocal latest
        while late and late[0][0] <= until:
            latest, _, timed = heapq.heappop(late)
            yield timed

    for due, message in messages:
        yield from release(due)
        if isinstance(message, Volume):
            if draw() >= faults.loss:
                behind_next = 1.5 * (message.tr or 1) * (draw() < faults.reorder)
                for _ in range(1 + (draw() < faults.duplicate)):
                    hold(due + faults.delay * draw() + behind_next, message)
        elif isinstance(message, _FROM_TASK):
            if not isinstance(message, Click) or draw() >= faults.click_loss:
                task_due = max(task_due, due + faults.delay * draw())
                hold(task_due, message)
        else:
            yield from release(math.inf)
            yield max(due, latest), message
    yield from release(math.inf)


class Wire:
    """Faults on the way: numbers each message, then sends some twice or behind the next few."""

    def __init__(self, put: Callable[[Input, int], object], faults: Faults) -> None:
        self._put, self._faults = put, faults
        self._random = random.Random(f"wire {faults.seed}")
        self._numbered = 0
        self._held: list[tuple[int, int, Input]] = []

    def send(self, message: Input) -> int:
        self._numbered = seq = self._numbered + 1
        for _ in range(1 + (self._random.random() < self._faults.duplicate)):
            if self._random.random() < self._faults.reorder:
                self._held.append((seq + self._random.randint(1, MAX_OVERTAKING), seq, message))
            else:
                self._put(message, seq)
        self.release(seq)
        return seq

    def release(self, until: float = math.inf) -> None:
        for turn, seq, message in self._held:
            if turn <= until:
                self._put(message, seq)
        self._held = [held for held in self._held if held[0] > until]
