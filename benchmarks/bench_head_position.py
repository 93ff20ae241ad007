"""Decoding accuracy when the test run's head lies elsewhere. The data are synthetic."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import rtdecode
from benchmarks.measure import Result
from replay.bids import write_run
from rtdecode.simulation.bold import TR, Brain, Population
from rtdecode.simulation.head import render_run
from rtdecode.simulation.player import Player

TRAINING_RUNS, TEST_RUNS, GAMES = 4, 20, 2
STAGES = ("live", "smoothed", "offline")
OFFSETS = {
    "sideways, with yaw": (10, 0, 0, 0, 0, 8),
    "forward, with roll": (0, 10, 0, 0, 8, 0),
    "down, with pitch": (0, 0, -10, 8, 0, 0),
    "on all axes": (5.8, -5.8, 5.8, 4.6, -4.6, 4.6),
}
STILL = (0,) * 6


class Participant:
    """A run's behaviour, signal and motion depend on its number, and not on the offset."""

    def __init__(self, folder: Path) -> None:
        rng = np.random.default_rng(0)
        self._folder, self._player = folder, Player.draw(rng)
        self._brain = Brain(Population(rng), rng)
        for number in range(1, TRAINING_RUNS + 1):
            self._scan("training", number, STILL)
        self._model = rtdecode.fit(folder / "training", "memory-game", jobs=1)

    def _scan(self, name: str, number: int, offset: Sequence[float]) -> tuple[Path, list[str]]:
        rng = np.random.default_rng(number)
        events = self._player.play(GAMES, rng)
        signal = self._brain.signal(events, rng)
        data, affine = render_run(signal, rng, person_seed=0, offset=offset)
        bold = write_run(self._folder / name, "01", "memory", number, data, affine, TR, events)
        return bold, list(events.label or ())

    def hits(self, offset: Sequence[float], runs: int = TEST_RUNS) -> np.ndarray:
        """Whether each step is right at each stage, in runs that training never saw."""
        hits = []
        for number in TRAINING_RUNS + 1 + np.arange(runs):
            bold, labels = self._scan("test", int(number), offset)
            for step, label in zip(rtdecode.decode(bold, self._model), labels, strict=True):
                hits.append([getattr(step, stage) == label for stage in STAGES])
            shutil.rmtree(self._folder / "test")
        return np.array(hits, dtype=float)


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        person = Participant(Path(folder))
        still = person.hits(STILL)
        for stage, percent in zip(STAGES, 100 * still.mean(axis=0), strict=True):
            yield Result(f"head as trained, {stage}, {len(still)} steps", percent, unit="%")
        for name, offset in OFFSETS.items():
            losses = 100 * (still - person.hits(offset)).mean(axis=0)
            for stage, lost in zip(STAGES, losses, strict=True):
                label = f"10 mm and 8° {name}, {stage}: accuracy lost"
                yield Result(label, lost, 2, "allowed", 1, "points")
