"""Decodes a stored run through the live engine."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from replay.bids import Run
from replay.tables import write_table
from replay.timeline import run_messages
from rtdecode.engine import Engine, drive
from rtdecode.model import Model
from rtdecode.progress import progress
from streams.errors import InputError
from streams.messages import AnyOutput, Notice, Quality, Step, Steps

log = logging.getLogger(__name__)


class DecodedStep(NamedTuple):
    """`confidence` is the probability of `smoothed`."""

    onset: float
    duration: float
    live: str
    smoothed: str
    offline: str
    confidence: float


def decode_run(run: Run, model: Model) -> list[DecodedStep]:
    timed = run_messages(run, events=not model.config.scan_paced)
    messages = (message for _, message in progress(timed, "Decoding"))
    return decoded_steps(_checked(drive(Engine(model), messages, states=False), run.name))


def decoded_steps(outputs: Iterable[AnyOutput]) -> list[DecodedStep]:
    """One row for each step of a finished run."""
    stages: dict[str, list[Step]] = {"live": [], "smoothed": [], "offline": []}
    for output in outputs:
        if isinstance(output, Steps):
            stages[output.stage] += output.steps
    return [
        DecodedStep(s.onset, s.duration, live.category, s.category, offline.category, s.confidence)
        for live, s, offline in zip(*stages.values(), strict=True)
    ]


def write_decoded(path: Path, steps: Iterable[DecodedStep]) -> None:
    rows = (step._replace(confidence=round(step.confidence, 6)) for step in steps)
    if path.is_file():
        with path.open("rb") as existing:
            if existing.readline(200).split() not in (
                [],
                [f.encode() for f in DecodedStep._fields],
            ):
                raise InputError(
                    f"{path} is not a table from decode, so it is kept. Choose another."
                )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_table(path, DecodedStep._fields, rows)


def _checked(outputs: Iterable[AnyOutput], name: str) -> Iterable[AnyOutput]:
    problem, any_usable = None, False
    for output in outputs:
        if isinstance(output, Quality):
            any_usable |= output.weight > 0
        elif isinstance(output, Notice) and output.level != "cleared":
            if output.code == "refused":
                raise InputError(f"{name}: {output.text}")
            if output.code == "unusable_volumes":
                problem = output.text
            log.warning("%s", output.text)
        yield output
    if problem and not any_usable:
        raise InputError(f"{name}: {problem}")
