"""What lost volumes and clicks cost, on each person's last run of the synthetic cohort."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import rtdecode
from benchmarks.measure import Result
from replay.bids import find_runs
from replay.faults import Faults, disturb
from replay.timeline import Timed, run_messages
from rtdecode.decoding import decoded_steps
from rtdecode.engine import Engine, drive
from rtdecode.model import Model
from streams.messages import Click

COHORT = Path(__file__).resolve().parents[2] / "shared" / "data" / "memory-cohort"
STAGES = ("live", "smoothed", "offline")
SEEDS = 3


def labels(model: Model, messages: Iterable[Timed]) -> np.ndarray:
    """[step, stage]"""
    steps = decoded_steps(drive(Engine(model), (message for _, message in messages)))
    return np.array([[getattr(step, stage) for stage in STAGES] for step in steps])


def run() -> Iterator[Result]:
    if not COHORT.is_dir():
        print(f"Skipped: {COHORT} is missing.")
        return
    runs = find_runs(COHORT)
    held_out = {found.subject: found for found in runs}.values()
    model = rtdecode.fit([r.bold_path for r in runs if r not in held_out], "memory-game")
    random = np.random.default_rng(0)
    whole, lossy, changed, harmed = [], [], [], []
    for test in held_out:
        events, messages = test.events(True), list(run_messages(test))
        truth, undisturbed = np.array(events.label)[:, None], labels(model, messages)
        whole.append(undisturbed == truth)
        clicks = [timed for timed in messages if isinstance(timed[1], Click)]
        later = np.count_nonzero(events.episode)
        for _ in range(SEEDS):
            faults = Faults(loss=0.05, seed=int(random.integers(2**32)))
            lossy.append(labels(model, disturb(messages, faults)) == truth)
            lost = clicks[random.integers(len(events) - later)]
            without = labels(model, (timed for timed in messages if timed is not lost))
            changed.append(without[-later:] != undisturbed[-later:])
            harmed.append(whole[-1][-later:].astype(int) - (without[-later:] == truth[-later:]))
    before, after, moved, cost = (
        100 * np.vstack(rows).mean(0) for rows in (whole, lossy, changed, harmed)
    )
    for column, stage in enumerate(STAGES):
        name = f"{stage}: accuracy lost with 5% of the volumes, from {before[column]:.1f}%"
        yield Result(name, before[column] - after[column], 2, "allowed", 1, unit="points")
        name = f"{stage}: next episode's labels changed by one lost click"
        yield Result(name, moved[column], unit="%")
        yield Result(f"{stage}: accuracy lost in that episode", cost[column], unit="points")
