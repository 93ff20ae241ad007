"""A particle filter over every model's parameters (Liu and West 2001).

It keeps no past trials. A particle's *latent* coordinates have independent standard logistic
priors, and `_parameters` turns them into a parameter vector.
"""

import math

import numpy as np

from rtdecode.strategy.decision import choice_probabilities
from rtdecode.strategy.models import (
    ALPHA_R,
    ALPHA_S,
    BIAS,
    KAPPA_R,
    KAPPA_S,
    LAPSE,
    MAX_KAPPA,
    StrategyModel,
)
from rtdecode.strategy.spread import spread_points

# Particles round their learning rates to these, 0.003 to 0.98, so that they can share memories.
_RATE_SPACING = 0.15
RATES = 1 / (1 + np.exp(1 - _RATE_SPACING * np.arange(-32, 33)))

_MOST_PER_MODEL = 2048
_RENEW_BELOW = 0.3  # Effective share of a model's particles.
_SHRINK = 0.9
_NEGATIVE_KAPPA = 0.05
_NEGLIGIBLE = 1e-100  # The least weight or probability. It keeps their products normal numbers.


def _noise(count: int, dimensions: int, skip: int = 0) -> np.ndarray:
    quantiles = spread_points(count, dimensions, skip).T
    return np.log(quantiles / (1 - quantiles))


def _kappa(latent: np.ndarray, median: float) -> np.ndarray:
    """Its size is log-logistic, and its sign seldom negative."""
    odds = np.exp(latent)
    zero = _NEGATIVE_KAPPA / (1 - _NEGATIVE_KAPPA)
    size = np.where(odds > zero, odds - zero, zero / odds - 1) ** 0.35
    return np.sign(odds - zero) * np.minimum(median * size, MAX_KAPPA)


def _parameters(model: StrategyModel, latent: np.ndarray) -> np.ndarray:
    latent = latent.clip(-50, 50)
    vectors = 0.4 * latent
    for rate in (ALPHA_S, ALPHA_R):
        nearest = np.rint(len(RATES) // 2 + latent[rate] / _RATE_SPACING).astype(int)
        vectors[rate] = RATES.take(nearest, mode="clip")
    # Log reward scores differ less between options than sensory ones, so need more weight.
    vectors[KAPPA_S] = _kappa(latent[KAPPA_S], median=1.5)
    vectors[KAPPA_R] = _kappa(latent[KAPPA_R], median=4.0)
    vectors[LAPSE] = 1 - (1 + np.exp(latent[LAPSE])) ** (-1 if model.chaser else -1 / 5)
    return model.restrict(vectors.T).T


class Particles:
    """Each model owns a span of columns, whose weights sum to 1, and a log posterior mass."""

    def __init__(self, models: list[StrategyModel], n_options: int) -> None:
        self.models = models
        sizes = [model.n_parameters(n_options) for model in models]
        self._counts = np.array([min(_MOST_PER_MODEL, 64 * 2**size) for size in sizes])
        self._firsts = self._counts.cumsum() - self._counts
        self._spans = [slice(a, a + n) for a, n in zip(self._firsts, self._counts, strict=True)]
        self._free = [model.free_entries(n_options) for model in models]
        self.weights = np.repeat(1 / self._counts, self._counts)
        # Sensory, reward and both start equally likely, so SR and SRM share the mass of both.
        self.log_mass = np.log([0.5 if m.sensory and m.reward else 1.0 for m in models])
        self.latent = np.zeros((BIAS + n_options - 1, len(self.weights)), dtype=np.float32)
        for free, span, count in zip(self._free, self._spans, self._counts, strict=True):
            self.latent[free, span] = _noise(count, len(free))
        self._vectors = np.empty(self.latent.shape)
        self._rows = np.empty((2, len(self.weights)), dtype=int)
        self.refresh()

    def refresh(self) -> None:
        """Call this after setting `latent`."""
        for k in range(len(self.models)):
            self._convert(k)

    def predict(self, sensory: np.ndarray, reward: np.ndarray) -> np.ndarray:
        """[options, particles] from log scores [options, rates], with the chaser's last."""
        return choice_probabilities(
            sensory.take(self._rows[0], axis=1), reward.take(self._rows[1], axis=1), self._vectors
        )

    def average(self, values: np.ndarray) -> np.ndarray:
        """The posterior mean of values [..., particles] within each model."""
        return np.add.reduceat(values * self.weights, self._firsts, axis=-1)

    def observe(self, likelihoods: np.ndarray, trial: int) -> None:
        likelihoods = np.maximum(likelihoods, _NEGLIGIBLE)
        evidence = self.average(likelihoods)
        self.log_mass += np.log(evidence)
        self.weights *= likelihoods / np.repeat(evidence, self._counts)
        np.maximum(self.weights, _NEGLIGIBLE, out=self.weights)
        effective = 1 / self.average(self.weights)
        for k in np.flatnonzero(effective < _RENEW_BELOW * self._counts).tolist():
            self._renew(k, effective[k], trial)

    def _renew(self, k: int, effective: float, trial: int) -> None:
        """Resamples one model's particles and scatters them, keeping their mean and covariance."""
        free, span, count = self._free[k], self._spans[k], int(self._counts[k])
        old, weights = self.latent[free, span].astype(float), self.weights[span]
        mean = (old * weights).sum(axis=1, keepdims=True)
        offsets = old - mean
        # The second term stops one surprising trial from collapsing the cloud to a point.
        covariance = (offsets * (weights + 1 / (count * effective))) @ offsets.T
        root = np.linalg.cholesky(covariance + 1e-8 * np.eye(len(free)))
        parents = weights.cumsum()[:-1].searchsorted((np.arange(count) + 0.5) / count)
        noise = _noise(count, len(free), skip=trial * count) * math.sqrt(3) / math.pi
        scatter = math.sqrt(1 - _SHRINK**2) * root @ noise
        self.latent[free, span] = mean + _SHRINK * offsets[:, parents] + scatter
        weights[:] = 1 / count
        self._convert(k)

    def _convert(self, k: int) -> None:
        model, span = self.models[k], self._spans[k]
        vectors = self._vectors[:, span] = _parameters(model, self.latent[:, span].astype(float))
        self._rows[:, span] = RATES.searchsorted(vectors[[ALPHA_S, ALPHA_R]])
        if model.chaser:
            self._rows[0, span] = len(RATES)
