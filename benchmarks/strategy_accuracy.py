"""The accuracy figures in docs/strategy.md. All learners are synthetic.

python -m benchmarks.strategy_accuracy recovery|confusion|live|session [--people N] [--seed N]
"""

import argparse
import functools
from collections import Counter

import numpy as np

from rtdecode import strategy
from rtdecode.strategy.likelihood import Likelihood
from rtdecode.strategy.models import FACTORS, MODELS, PARAMETERS
from rtdecode.strategy.simulation import Simulation
from streams.messages import Strategy

LEARNERS = ("SPK-R-NB-L", "SPK-S-NB-L", "SPK-SR-NB-L")
_SENSORY, _REWARD = {"alpha_s": 0.5, "kappa_s": 1.0}, {"alpha_r": 0.1, "kappa_r": 4.0}
FIXED_LEARNERS = {
    "SPK-R-NB-NL": _REWARD,
    "SPK-S-NB-NL": _SENSORY,
    "SPK-SR-NB-NL": _SENSORY | _REWARD,
}


def recovery(people: int = 24, seed: int = 1) -> None:
    """Does the generating source win in a cohort, and do the parameters come back?"""
    for name in (*LEARNERS, "SPK-SR-B-L"):
        simulation = strategy.simulate(name, subjects=people, seed=seed)
        analysis = strategy.fit(simulation.people)
        standing = analysis.factors["source"][simulation.model.levels["source"]]
        print(f"{name}: exceedance of its source {standing.exceedance:.6f}")
        at = analysis.models.index(simulation.model)
        fitted = np.array([fits[at].parameters for fits in analysis.fits.values()])
        true = np.array(list(simulation.parameters.values()))
        for entry, label in enumerate((*PARAMETERS, "log bias 2", "log bias 3")):
            if simulation.model.slots(3)[entry] >= 0:
                error = np.median(np.abs(fitted[:, entry] - true[:, entry]))
                r = np.corrcoef(fitted[:, entry], true[:, entry])[0, 1]
                print(f"  {label:11} median error {error:.3f}, r {r:.2f}")


def confusion(people: int = 20, seed: int = 1) -> None:
    """Which model has the lowest BIC for one person, by the model that made the choices?"""
    for experiment in (1, 2):
        print(f"Experiment {experiment}")
        winners = {}
        for number, model in enumerate(MODELS):
            simulation = strategy.simulate(
                model.name, experiment=experiment, subjects=people, seed=100 * seed + number
            )
            lowest = strategy.fit(simulation.people).values("bic").argmin(axis=1)
            winners[model] = [MODELS[at] for at in lowest]
            print(f"  {model.name:14}", _shares([winner.name for winner in winners[model]]))
        right = np.mean([winner == model for model in MODELS for winner in winners[model]])
        print(f"  The generating model wins for {right:.0%}")
        for factor, levels in FACTORS.items():
            for level in levels:
                named = [
                    winner.levels.get(factor, "control")
                    for model in MODELS
                    for winner in winners[model]
                    if model.levels.get(factor) == level
                ]
                print(f"  {factor} {level}:", _shares(named))


def live(people: int = 100, seed: int = 1) -> None:
    """What does the tracker say after 300 trials, and what do its predictions lose?"""
    for label, cohorts in _cohorts(people, 300, seed).items():
        for simulation in cohorts:
            beliefs, losses = track(simulation)
            sources = [likeliest(belief.factors["source"]) for belief in beliefs]
            print(
                f"{label} {simulation.model.name}: {_shares(sources)}; loses "
                f"{_mean(losses)} nats a trial, {_mean(losses[:, 200:])} in trials 201 to 300"
            )


def session(people: int = 20, seed: int = 1) -> None:
    """What do the tracker's predictions lose over a whole session of 950 trials?"""
    for label, cohorts in _cohorts(people, 950, seed).items():
        for simulation in cohorts:
            beliefs, losses = track(simulation)
            print(f"{label} {simulation.model.name}: loses {_mean(losses)} nats a trial")
            for factor in FACTORS:
                print(" ", _shares([likeliest(belief.factors[factor]) for belief in beliefs]))


def _cohorts(people: int, trials: int, seed: int) -> dict[str, list[Simulation]]:
    make = functools.partial(strategy.simulate, subjects=people, trials=trials, seed=seed)
    return {
        "Fixed": [make(name, parameters=values) for name, values in FIXED_LEARNERS.items()],
        "Drawn": [make(name) for name in LEARNERS],
    }


def track(simulation: Simulation) -> tuple[list[Strategy], np.ndarray]:
    """Each learner's last belief, and the log loss to the generating model [people, trials]."""
    last, losses = [], []
    for subject, trials in simulation.people.items():
        tracker = strategy.StrategyTracker()
        beliefs = [tracker.update(message) for message in trials.messages()]
        predicted = [1 / len(trials.options)] + [
            belief.next_choice[trials.options[choice]]
            for belief, choice in zip(beliefs, trials.choices[1:], strict=False)
        ]
        truth = Likelihood(simulation.model, simulation.parameters[subject], trials)
        losses.append(
            np.log(truth.probabilities()[range(len(beliefs)), trials.choices] / predicted)
        )
        last.append(beliefs[-1])
    return last, np.array(losses)


def likeliest(levels: dict[str, float]) -> str:
    return max(levels, key=levels.__getitem__)


def _mean(losses: np.ndarray) -> str:
    return f"{losses.mean():.4f} ± {losses.mean(axis=1).std() / len(losses) ** 0.5:.4f}"


def _shares(names: list[str]) -> str:
    return ", ".join(f"{name} {n / len(names):.0%}" for name, n in Counter(names).most_common())


if __name__ == "__main__":
    studies = {study.__name__: study for study in (recovery, confusion, live, session)}
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--people", type=int)
    parser.add_argument("--seed", type=int)
    arguments = vars(parser.parse_args())
    studies[arguments.pop("study")](**arguments)
