"""Kills the service 100 times at random points of replays. Fails if anything is lost."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result
from tests.support.crashes import replay_through_kills
from tests.support.service import rehearsal

KILLS_PER_REPLAY = 10


def run(kills: int = 100) -> Iterator[Result]:
    started = time.perf_counter()
    for seed in range(kills // KILLS_PER_REPLAY):
        with tempfile.TemporaryDirectory() as folder:
            replay_through_kills(Path(folder), rehearsal(), KILLS_PER_REPLAY, seed)
    name = f"{kills} kills with no lost input, gap or changed label"
    yield Result(name, time.perf_counter() - started)
