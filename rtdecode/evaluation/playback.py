"""Plays held-out data to the engine, as a task and a scanner would, and notes what it says."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from replay.events import Events
from replay.timeline import run_messages
from rtdecode.engine import Engine
from rtdecode.evidence.scans import scans_through
from rtdecode.evidence.shapes import KNOTS
from rtdecode.model import Model
from rtdecode.preprocess import Scan
from rtdecode.training.data import LabelledRun
from streams.errors import InputError
from streams.messages import Notice, State, Steps, Volume

STAGES = ("provisional", "live", "smoothed", "offline")


class Answer(NamedTuple):
    """One label that the engine gave. `delay` is in seconds from the step's onset."""

    stage: str
    step: int
    category: str
    confidence: float
    state: str
    delay: float


@dataclass
class _Stored:
    """Part of a labelled run, without its labels. A "volume" is its weight, then its regions."""

    run: LabelledRun
    steps: slice
    n_volumes: int
    has_events: bool = True
    has_labels: bool = False
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))

    def __post_init__(self) -> None:
        self.subject, self.name, self.tr = self.run.subject, self.run.name, self.run.tr
        self.shape = (self.run.regions.shape[1] + 1, 1, 1)

    def volumes(self) -> Iterator[np.ndarray]:
        rows = np.column_stack([self.run.weights, self.run.regions])
        return iter(rows[: self.n_volumes, :, None, None])

    def events(self, labels: bool) -> Events:
        onset, end = self.run.onset[self.steps], self.run.end[self.steps]
        return Events(onset, end - onset, None, self.run.episode[self.steps])


class _AlreadyReduced:
    """Stands in for preprocessing, which is causal and so was done once for all the folds."""

    needs_alignment, problem, missing_regions = False, None, 0

    def __init__(self, *_: Any) -> None:
        pass

    def process(self, volume: np.ndarray) -> Scan:
        return Scan(volume[1:, 0, 0], None, None, 0.0, False, float(volume[0, 0, 0]))


class Playback:
    def __init__(self, model: Model) -> None:
        model.digest = ""  # Spares writing out a model that is never stored.
        self._engine = Engine(model, _AlreadyReduced)
        self._clicks = not model.config.scan_paced
        self._needs_context = "response" in model.imaging.models

    def play(self, run: LabelledRun, steps: slice) -> list[Answer]:
        """The provisional belief is noted at each volume."""
        n_volumes = len(run.weights)
        if steps.stop < len(run.onset):
            n_volumes = min(n_volumes, scans_through(run.end[steps][-1] + KNOTS[-1], run.tr))
        # Responses to the episode before linger, and a live decoder would know its clicks.
        before = [e.start for e in run.episodes() if e.stop == steps.start and self._needs_context]
        scored_from, steps = steps.start, slice(min([steps.start, *before]), steps.stop)
        answers, scored_onset = [], run.onset[scored_from]
        for now, message in run_messages(_Stored(run, steps, n_volumes), events=self._clicks):
            is_scored = isinstance(message, Volume) and now >= scored_onset
            for output in self._engine.handle(message, state=is_scored):
                if isinstance(output, State):
                    if output.category is not None:
                        assert output.step is not None
                        assert output.onset is not None
                        said = output.category, output.confidence, output.state, now - output.onset
                        answers.append(Answer("provisional", steps.start + output.step, *said))
                elif isinstance(output, Steps):
                    answers += [
                        Answer(
                            output.stage,
                            steps.start + s.index,
                            s.category,
                            s.confidence,
                            s.state,
                            now - s.onset,
                        )
                        for s in output.steps
                    ]
                elif isinstance(output, Notice) and output.code == "refused":
                    raise InputError(f"{run.name}: {output.text}")
        return [answer for answer in answers if answer.step >= scored_from]
