"""Transition probabilities: the task's own, corrected by what people were seen to do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from rtdecode.arrays import Floats
from rtdecode.training.data import LabelledRun, Setup
from rtdecode.training.sums import Sums
from streams.errors import InputError

# Candidates for how many observations the task's own probabilities are worth.
STRENGTHS = np.geomspace(0.5, 500, 10)


@dataclass
class MoveSums(Sums):
    """How often each edge was taken, and how often the task's probabilities expected it."""

    taken: Floats
    expected: Floats
    n_turns: float
    n_episodes: float

    @property
    def mean_turns(self) -> float:
        return self.n_turns / max(self.n_episodes, 1.0)


def task_probabilities(setup: Setup, mean_turns: float) -> Floats:
    states, uniform = setup.states, setup.config.transitions.uniform
    own = states.normalised(setup.task.edge_weights(states, mean_turns))
    return (1 - uniform) * own + uniform * states.normalised(np.ones(len(own)))


def move_sums(setup: Setup, runs: Sequence[LabelledRun]) -> MoveSums:
    states = setup.states
    taken, lengths, finished = np.zeros(len(states.source)), [], []
    for run in runs:
        # An unlabelled step hides its own turn's edge, and where the next turn starts from.
        turn = np.cumsum(run.slot == 0)
        hidden = turn[run.category < 0]
        known = ~np.isin(turn, np.concatenate([hidden, hidden + 1]))
        np.add.at(taken, run.edge[known & (run.slot == states.operator_length - 1)], 1)
        for steps in run.episodes():
            lengths.append(np.count_nonzero(run.slot[steps] == 0))
            finished.append(states.final[states.target[run.edge[steps][-1]]])
    counted = np.array(lengths)[finished] if any(finished) else np.array(lengths)
    visits = np.bincount(states.source, taken)[states.source]
    expected = visits * task_probabilities(setup, counted.mean())
    if len(barred := np.flatnonzero((taken > 0) & (expected == 0))):
        names = ", ".join(
            states.categories[c] for c in states.operators[states.operator[barred[0]]]
        )
        raise InputError(
            f"Subject {runs[0].subject} took [{names}] in the state "
            f'"{states.descriptions[states.source[barred[0]]]}", where its weight is 0. '
            "Give it a weight, or set transitions.uniform above 0."
        )
    return MoveSums(taken, expected, counted.sum(), len(counted))


def fit_transitions(setup: Setup, mean_turns: float, seen: MoveSums) -> Floats:
    """Corrects each operator's odds everywhere, and then each edge's where data allow."""
    states, probabilities = setup.states, task_probabilities(setup, mean_turns)
    if not setup.config.transitions.learn:
        return probabilities
    by_operator = (np.bincount(states.operator, sums) * 1.0 for sums in (seen.taken, seen.expected))
    operator_odds = _ratios(*by_operator)[states.operator]
    visits = np.bincount(states.source, seen.taken)[states.source]
    expected = visits * states.normalised(seen.expected * operator_odds)
    return states.normalised(probabilities * operator_odds * _ratios(seen.taken, expected))


def _ratios(taken: Floats, expected: Floats) -> Floats:
    """Observed over expected, shrunk to 1 by the gamma prior that fits the counts best."""
    seen = expected > 0
    n, rate, k = taken[seen], expected[seen], STRENGTHS[:, None]
    fit = k * np.log(k) - gammaln(k) + gammaln(n + k) - (n + k) * np.log(rate + k)
    strength = STRENGTHS[fit.sum(axis=1).argmax()]
    return (taken + strength) / (expected + strength)
