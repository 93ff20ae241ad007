"""simulate, fit, decode and evaluate on synthetic cohorts of 18 and 180 people."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import rtdecode
from benchmarks.measure import Result, median_seconds, peak_mb, run_command, scaled
from replay.bids import find_runs, write_run
from replay.events import Events
from rtdecode.config import load_config
from rtdecode.training.data import load
from rtdecode.training.lda import episode_cases

TIMED_REFITS = 3
RING = """
from rtdecode import Move, Task

class Ring(Task):
    start = 0

    def moves(self, state):
        return (Move((f"c{k}",), (15 * state + k) %% %d) for k in range(15))
"""


def refitting_seconds(folder: Path, solver: str) -> float:
    """scikit-learn's LDA for every game, as the paper trains it. A few are timed, and scaled up."""
    runs = load(find_runs(folder), load_config("memory-game-paper"))[1]
    games = []
    for run in runs:
        for steps in run.episodes():
            signal, counts, _ = episode_cases(run, steps, 3)
            scans, categories = (
                np.repeat(i.ravel(), counts.astype(int).ravel()) for i in np.indices(counts.shape)
            )
            games.append((run.subject, signal[scans], categories))
    n_others, start = len({run.subject for run in runs}) - 1, time.perf_counter()
    for held_out in games[:: len(games) // TIMED_REFITS][:TIMED_REFITS]:
        copies = [
            g
            for g in games
            if g is not held_out
            for _ in range(n_others if g[0] == held_out[0] else 1)
        ]
        x, y = (np.concatenate([game[column] for game in copies]) for column in (1, 2))
        LinearDiscriminantAnalysis(solver).fit(x, y).predict_log_proba(held_out[1])
    return (time.perf_counter() - start) / TIMED_REFITS * len(games)


def cohort_results(folder: Path, people: int) -> Iterator[Result]:
    bids, model, size = folder / f"bids-{people}", folder / "model", f"{people} people"
    yield run_command(
        f"simulate, {size}",
        "simulate",
        bids,
        "--subjects",
        people,
        "--runs",
        7,
        "--regions",
        "--seed",
        11,
    )
    yield run_command(
        f"fit for someone new, {size}", "fit", bids, "--config", "memory-game", "--out", model
    )
    yield run_command(
        f"fit for one person, {size}",
        "fit",
        bids,
        "--config",
        "memory-game",
        "--subject",
        "01",
        "--out",
        model,
    )
    yield run_command(
        f"evaluate memory-game-paper, {size}",
        "evaluate",
        bids,
        "--config",
        "memory-game-paper",
        "--json",
    )


def decode_results(folder: Path) -> Iterator[Result]:
    for kind, whole_brain in (("regions", False), ("64×64×26", True)):
        training = rtdecode.simulate(folder / f"{kind}-training", 1, 12, whole_brain=whole_brain)
        yield run_command(
            f"fit, 4 runs of {kind}",
            "fit",
            *training,
            "--config",
            "memory-game",
            "--out",
            folder / "model",
        )
        model, results = rtdecode.Model.load(folder / "model"), []
        for games in (2, 20):
            (bold,) = rtdecode.simulate(
                folder / f"{kind}-{games}", 1, 12, runs=1, games=games, whole_brain=whole_brain
            )
            scans = find_runs(bold.parent)[0].n_volumes
            name = f"{scans:,} scans of {kind}"

            def decode(bold: Path = bold, model: rtdecode.Model = model) -> None:
                rtdecode.decode(bold, model)

            results.append(
                (
                    scans,
                    Result(
                        f"decode in Python, {name}",
                        median_seconds(decode, 3),
                        peak_mb=peak_mb(decode),
                    ),
                )
            )
            yield run_command(
                f"decode command, {name}",
                "decode",
                bold,
                "--model",
                folder / "model",
                "--out",
                folder / "out.tsv",
            )
        yield results[0][1]
        yield scaled(results[1][1], results[0][1], round(results[1][0] / results[0][0], 1))


def large_task_results(folder: Path, n_states: int) -> Iterator[Result]:
    rng, bids = np.random.default_rng(0), folder / f"ring-{n_states}"
    patterns = rng.normal(0, 5, (15, 200))
    for run in range(1, 6):
        categories = rng.integers(15, size=120)
        signal = rng.normal(1000, 10, (370, 200))
        signal[6:366] += patterns[categories].repeat(3, axis=0)
        events = Events(
            8.0 + 6 * np.arange(120),
            np.full(120, 6.0),
            [f"c{c}" for c in categories],
            np.arange(120) // 30,
        )
        bold = write_run(
            bids, "01", "ring", run, signal.T.reshape(20, 10, 1, -1), np.eye(4), 2.0, events
        )
    (folder / "ring.py").write_text(RING % n_states)
    task = f"task.python={(folder / 'ring.py').as_posix()}:Ring"
    yield run_command(
        f"fit, {n_states:,} states", "fit", bids, "--set", task, "--out", folder / "model"
    )
    yield run_command(
        f"decode 370 scans, {n_states:,} states",
        "decode",
        bold,
        "--model",
        folder / "model",
        "--out",
        folder / "out.tsv",
    )


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from decode_results(folder)
        usual = list(large_task_results(folder, 2000))
        yield from usual
        yield from (
            scaled(*pair, 10)
            for pair in zip(large_task_results(folder, 20_000), usual, strict=True)
        )
        yield from (usual := list(cohort_results(folder, 18)))
        for solver in ("svd", "lsqr"):
            peer = refitting_seconds(folder / "bids-18", solver)
            yield Result(
                usual[-1].name, usual[-1].ours, peer, f"refitting scikit-learn's LDA ({solver})", 10
            )
        yield run_command(
            "evaluate memory-game, 18 people",
            "evaluate",
            folder / "bids-18",
            "--config",
            "memory-game",
            "--json",
        )
        yield from (
            scaled(*pair, 10) for pair in zip(cohort_results(folder, 180), usual, strict=True)
        )
