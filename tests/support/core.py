"""A small synthetic cohort, its models, and ways to drive the engine with it."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import rtdecode
from replay.bids import open_run, write_run
from replay.events import Events
from replay.timeline import run_messages
from rtdecode.engine import Engine, drive
from streams.messages import Notice, Steps


@cache
def cohort():
    """Four people with three runs each, as region series."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return folder, rtdecode.simulate(folder, 4, seed=5, runs=3, whole_brain=False, jobs=1)


@cache
def model(config="memory-game", subject="01"):
    """Has not seen `held_out()`. With no subject, it has not seen that person at all."""
    bolds = cohort()[1]
    return rtdecode.fit(bolds[1:] if subject else bolds[3:], config, subject, jobs=1)


def held_out(number=0):
    return open_run(cohort()[1][number])


def messages(run=None):
    return [message for _, message in run_messages(run or held_out())]


def play(inputs, with_model=None):
    return list(drive(Engine(with_model or model()), inputs))


def steps(outputs, stage="smoothed"):
    return [s for o in outputs if isinstance(o, Steps) and o.stage == stage for s in o.steps]


def labels(outputs, stage="smoothed"):
    return [step.category for step in steps(outputs, stage)]


def notices(outputs):
    return [(output.level, output.code) for output in outputs if isinstance(output, Notice)]


def write_task(
    folder, episodes_of_run, n_runs=4, people=1, delay=2, strength=0.6, duration=4.0, seed=0
):
    """Runs at TR 2 s in which each category adds a pattern to 30 voxels, `delay` scans late."""
    rng, patterns, paths = np.random.default_rng(seed), {}, []
    for run in range(1, n_runs + 1):
        episodes = episodes_of_run(rng)
        names = [name for episode in episodes for name in episode]
        onset = 10.0 + 8.0 * np.arange(len(names))
        signal = rng.normal(0, 0.5, (int(onset[-1] / 2) + 12, 30))
        for start, name in zip(onset, names, strict=True):
            first = int(start / 2) + delay
            signal[first : first + 2] += patterns.setdefault(name, rng.normal(0, strength, 30))
        numbers = np.repeat(np.arange(len(episodes)), [len(episode) for episode in episodes])
        events = Events(onset, np.full(len(names), duration), names, numbers)
        data = (1000 + 10 * signal).T.reshape(6, 5, 1, -1).astype(np.float32)
        paths.append(
            write_run(folder, f"0{run % people + 1}", "test", run, data, np.eye(4), 2.0, events)
        )
    return paths
