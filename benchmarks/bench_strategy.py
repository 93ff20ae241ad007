"""Fitting, selecting and tracking strategies. All learners are synthetic.

Both sides fit the same 6 people on one core. STRATEGY_PEOPLE=24 gives the whole cohort.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import strategy_baseline
from benchmarks.measure import Result, median_seconds, peak_mb, run_command
from benchmarks.strategy_accuracy import LEARNERS
from rtdecode import Client, strategy
from rtdecode.service import ServiceSettings, running
from rtdecode.strategy.fitting import fit_person
from rtdecode.strategy.trials import Trials


def run() -> Iterator[Result]:
    yield from against_the_paper(int(os.environ.get("STRATEGY_PEOPLE", "6")))
    yield from long_sessions()
    yield from selection()
    yield from tracker()
    yield from over_a_socket()
    yield from commands()


def learner(trials: int) -> Trials:
    return strategy.simulate(subjects=1, trials=trials).people["1"]


def against_the_paper(count: int, seed: int = 0) -> Iterator[Result]:
    """R, S and SR learners in turn, with 950 trials each."""
    people = [
        strategy.simulate(LEARNERS[n % 3], subjects=1, seed=1000 * seed + n).people["1"]
        for n in range(count)
    ]
    fit_person(learner(20))
    ours = theirs = 0.0
    gaps = []
    for trials in people:
        start = time.process_time()
        fits = fit_person(trials)
        middle = time.process_time()
        least = strategy_baseline.fit_all(trials)
        ours, theirs = ours + middle - start, theirs + time.process_time() - middle
        gaps += [fit.nll - least[fit.model.name] for fit in fits]
    yield Result(f"fit 34 models to {count} people, CPU", ours, theirs, "NumPy and SciPy", 20)
    better = sum(gap < -0.01 for gap in gaps)
    name = f"largest NLL above the peer's ({better} of {len(gaps)} are over 0.01 below it)"
    yield Result(name, max(gaps), 0.01, "allowed", 1, unit="nats")


def long_sessions() -> Iterator[Result]:
    for length in (950, 9500):
        trials = learner(length)
        seconds = median_seconds(lambda trials=trials: fit_person(trials), repeats=3)
        peak = peak_mb(lambda trials=trials: fit_person(trials))
        yield Result(f"fit 34 models to {length:,} trials", seconds, peak_mb=peak)


def selection() -> Iterator[Result]:
    from groupBMC.groupBMC import GroupBMC

    for people in (24, 240):
        evidence = np.random.default_rng(0).normal(0, 5, (people, 34))
        ours = median_seconds(lambda e=evidence: strategy.select_models(e).protected_exceedance)
        peer = median_seconds(lambda e=evidence: GroupBMC(e.T, np.full(34, 0.25)).get_result(), 3)
        yield Result(f"select among 34 models for {people} people", ours, peer, "groupbmc", 2)


def tracker() -> Iterator[Result]:
    follower, seconds = strategy.StrategyTracker(), []
    for message in learner(10_010).messages():
        start = time.process_time()
        follower.update(message)
        seconds.append(time.process_time() - start)
    for trial in (10, 10_000):
        yield Result(
            f"live update around trial {trial:,}", np.median(seconds[trial - 9 : trial + 10])
        )
    yield Result("slowest live update after the first", max(seconds[1:]))


def over_a_socket() -> Iterator[Result]:
    seconds = []
    with (
        running(None, ServiceSettings(port=0, record=None)) as service,
        Client(service.address) as client,
    ):
        for trial in learner(200).messages():
            start = time.perf_counter()
            client.choice(trial.options, trial.choice, trial.outcome, trial.features)
            while client.receive(60)["type"] != "strategy":
                pass
            seconds.append(time.perf_counter() - start)
    yield Result("choice to belief over a socket, median", np.median(seconds))


def commands() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "choices.tsv"
        for people in (24, 240):
            name = f"strategy simulate, {people} people"
            yield run_command(name, "strategy", "simulate", table, "--subjects", people)
            name = f"strategy fit, {people} people, all cores"
            yield run_command(name, "strategy", "fit", table, "--out", folder)
