"""Writes a synthetic memory-game data set."""

from pathlib import Path

import numpy as np

from replay.bids import write_run
from rtdecode.parallel import parallel_map
from rtdecode.simulation.bold import N_REGIONS, TR, Brain, Population
from rtdecode.simulation.player import Player
from streams.errors import InputError

REGION_GRID = (15, 23, 1)
MAX_COUNT = 10_000


def write_cohort(
    out: Path, subjects: int, runs: int, games: int, seed: int, whole_brain: bool
) -> list[Path]:
    """Returns the BOLD files. A person's data do not depend on how many others there are."""
    if not all(1 <= count <= MAX_COUNT for count in (subjects, runs, games)) or seed < 0:
        raise InputError(
            f"Subjects, runs and games each go from 1 to {MAX_COUNT:,}, and the seed from 0."
        )
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty. Choose a new folder.")
    calls = [
        (out, seed, p, r, games, whole_brain)
        for p in range(1, subjects + 1)
        for r in range(1, runs + 1)
    ]
    # The first run also starts the data set, so no two workers write its description.
    first = _write_run(*calls[0])
    small = not whole_brain and len(calls) < 200
    rest = parallel_map(_write_run, calls[1:], "Simulating", serial=small, threads=whole_brain)
    return [first, *rest]


def _write_run(out: Path, seed: int, person: int, run: int, games: int, whole_brain: bool) -> Path:
    population = Population(np.random.default_rng([seed, 0, 0]))
    own, rng = (np.random.default_rng([seed, person, stream]) for stream in (0, run))
    player, brain = Player.draw(own), Brain(population, own)
    events = player.play(games, rng)
    signal = brain.signal(events, rng)
    if whole_brain:
        from rtdecode.simulation.head import render_run

        data, affine = render_run(signal, rng, person_seed=int(own.integers(2**31)))
    else:
        levels = own.uniform(600, 1100, N_REGIONS)
        data = (levels * (1 + signal / 100)).T.reshape(*REGION_GRID, -1).astype(np.float32)
        affine = np.eye(4)
    about: dict[str, object] = {
        "TaskDescription": "Synthetic memory games, made by rtdecode simulate"
    }
    return write_run(out, f"{person:02}", "memory", run, data, affine, TR, events, about)
