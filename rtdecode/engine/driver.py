"""Drives the engine where there is no clock."""

from collections.abc import Iterable, Iterator
from itertools import chain

from rtdecode.engine.core import Engine
from streams.messages import AnyInput, AnyOutput


def drive(engine: Engine, inputs: Iterable[AnyInput], states: bool = True) -> Iterator[AnyOutput]:
    """Handles stored inputs with no waiting: jobs run at once, and time-outs fire at the end."""
    for message in chain(inputs, _time_outs(engine)):
        yield from engine.handle(message, states)
        if job := engine.job():
            yield from engine.handle(job.run(), states)


def _time_outs(engine: Engine) -> Iterator[AnyInput]:
    while timer := engine.timer():
        yield timer.message
