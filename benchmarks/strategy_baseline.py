"""The paper's fitting procedure in NumPy and SciPy: 8 random starts, finite differences.

It shares the models' definitions and bounds with rtdecode, and none of its arithmetic. Nothing
loops over trials, and a module is recomputed only when its own learning rate changes.
"""

import functools
import itertools

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import digamma, log_ndtr

from rtdecode.strategy.models import MODELS, StrategyModel, bounds
from rtdecode.strategy.trials import Trials

STARTS = 8


class Person:
    def __init__(self, trials: Trials) -> None:
        trials = trials.answered()
        self.n, self.t = len(trials.options), len(trials.choices)
        self.chosen = trials.choices * self.t + np.arange(self.t)
        picked = np.eye(self.n)[trials.choices].T
        self.counts = np.stack([picked * trials.outcomes, picked])
        self.sensory = functools.lru_cache(4)(self._sensory)
        self.reward = functools.lru_cache(4)(self._reward)
        if trials.features is not None:
            # Starting each row at 0 keeps the variance of a constant feature exactly 0.
            self.origin = trials.features[0][:, None]
            self.series = np.vstack([trials.features.T - self.origin, np.ones(self.t)])[:, :-1]
            self.pairs = np.triu_indices(self.n, 1)
            self.orders = np.array(list(itertools.permutations(range(self.n))))
            self.chaser = np.zeros((self.n, self.t))
            self.chaser[:, 1:] = -1e4 * (trials.features.max(axis=1) > trials.features.T)[:, :-1]

    def _sensory(self, rate: float) -> np.ndarray:
        sums = lfilter([1], [1, rate - 1], self.series)
        means = sums[:-1] / sums[-1]
        variances = np.cumsum((self.series[:-1] - means) ** 2, axis=1) / np.arange(1, self.t)
        means += self.origin
        i, j = self.pairs
        spread = np.sqrt(variances[i] + variances[j])
        z = np.zeros((len(i), self.t))
        np.divide(means[i] - means[j], spread, out=z[:, 1:], where=spread > 0)
        beats = np.empty((self.n, self.n, self.t))
        beats[i, j], beats[j, i] = log_ndtr(z), log_ndtr(-z)
        chains = beats[self.orders[:, :-1], self.orders[:, 1:]].sum(axis=1)
        chains = chains.reshape(self.n, -1, self.t)
        top = chains.max(axis=1)
        return top + np.log(np.exp(chains - top[:, None]).sum(axis=1))

    def _reward(self, rate: float) -> np.ndarray:
        successes, tries = lfilter([0, 1], [1, rate - 1], self.counts)
        return digamma(1 + successes) - digamma(2 + tries)

    def nll(self, model: StrategyModel, parameters: np.ndarray) -> float:
        alpha_s, kappa_s, alpha_r, kappa_r, lapse = parameters[:5].tolist()
        utility = np.zeros((self.n, self.t))
        if model.needs_features:
            utility += self.chaser if model.chaser else kappa_s * self.sensory(alpha_s)
        if model.reward:
            utility += kappa_r * self.reward(alpha_r)
        if model.bias:
            utility[1:] += parameters[5:, None]
        utility -= utility.max(axis=0)
        weights = np.exp(utility)
        totals = weights.sum(axis=0)
        if lapse == 0:
            return float(np.log(totals).sum() - utility.take(self.chosen).sum())
        shares = weights.take(self.chosen) / totals
        return float(-np.log((1 - lapse) * shares + lapse / self.n).sum())

    def fit(self, model: StrategyModel, rng: np.random.Generator) -> float:
        slots = model.slots(self.n)
        free = slots >= 0
        first = model.free_entries(self.n)
        constants = model.restrict(np.zeros(len(slots)))
        rate, kappa = (0, 0.9), (-1, 5)
        starts = np.array([rate, kappa, rate, kappa, (0, 0.5), *[(-1, 1)] * (self.n - 1)])[first]
        return min(
            minimize(
                lambda x: self.nll(model, np.where(free, x[slots], constants)),
                rng.uniform(*starts.T),
                method="L-BFGS-B",
                bounds=bounds(self.n).T[first],
                options={"gtol": 1e-5},
            ).fun
            for _ in range(STARTS)
        )


def fit_all(trials: Trials, seed: int = 0) -> dict[str, float]:
    """The least NLL found for each model that applies."""
    person, rng = Person(trials), np.random.default_rng(seed)
    models = [model for model in MODELS if trials.features is not None or not model.needs_features]
    return {model.name: person.fit(model, rng) for model in models}
