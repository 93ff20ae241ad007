"""The live tracker's prior: a fixed, evenly spread set of parameter vectors for each model."""

import functools
from typing import NamedTuple

import numpy as np

from rtdecode.strategy.models import (
    ALPHA_R,
    ALPHA_S,
    BIAS,
    KAPPA_R,
    KAPPA_S,
    LAPSE,
    StrategyModel,
    applicable_models,
)

# Equally likely learning rates, 0.016 to 0.84. Sharing them lets one memory serve many hypotheses.
RATES = 1 / (1 + np.exp(-np.linspace(-4.1, 1.65, 24)))
_MOST_PER_MODEL = 8192
_NEGATIVE_KAPPA = 0.1


class Hypotheses(NamedTuple):
    """Model m owns columns edges[m] to edges[m + 1]. Sensory row len(RATES) is the chaser's."""

    models: list[StrategyModel]
    edges: np.ndarray
    parameters: np.ndarray
    sensory_rows: np.ndarray
    reward_rows: np.ndarray
    log_prior: np.ndarray


def spread_points(count: int, dimensions: int) -> np.ndarray:
    """A Kronecker sequence [count, dimensions] in the open unit cube: even, and never random."""
    root = 2.0
    for _ in range(64):
        root = (1 + root) ** (1 / (dimensions + 1))
    steps = root ** -np.arange(1.0, dimensions + 1)
    return (0.5 + np.outer(np.arange(1, count + 1), steps)) % 1


def _logistic(quantiles: np.ndarray) -> np.ndarray:
    return np.log(quantiles / (1 - quantiles))


def _kappa(quantiles: np.ndarray, median: float) -> np.ndarray:
    signed = quantiles - _NEGATIVE_KAPPA
    within_sign = signed / np.where(signed < 0, -_NEGATIVE_KAPPA, 1 - _NEGATIVE_KAPPA)
    return np.sign(signed) * median * np.exp(0.5 * _logistic(within_sign))


def _draw(model: StrategyModel, n_options: int) -> np.ndarray:
    dimensions = model.n_parameters(n_options)
    count = min(_MOST_PER_MODEL, 16 * 4**dimensions)
    quantiles = spread_points(count, dimensions)[:, model.slots(n_options)]
    drawn = np.empty_like(quantiles)
    for rate in (ALPHA_S, ALPHA_R):
        drawn[:, rate] = RATES[(quantiles[:, rate] * len(RATES)).astype(int)]
    # Log reward scores differ less between options than sensory ones, so need more weight.
    drawn[:, KAPPA_S] = _kappa(quantiles[:, KAPPA_S], median=1.5)
    drawn[:, KAPPA_R] = _kappa(quantiles[:, KAPPA_R], median=4.0)
    drawn[:, LAPSE] = 1 - (1 - quantiles[:, LAPSE]) ** (1 / (1 if model.chaser else 5))
    drawn[:, BIAS:] = 0.4 * _logistic(quantiles[:, BIAS:])
    return model.restrict(drawn)


@functools.cache
def hypotheses(n_options: int, has_features: bool) -> Hypotheses:
    models = applicable_models(has_features)
    drawn = [_draw(model, n_options) for model in models]
    counts = np.array([len(vectors) for vectors in drawn])
    parameters = np.concatenate(drawn).T.copy()
    sensory_rows, reward_rows = np.searchsorted(RATES, parameters[[ALPHA_S, ALPHA_R]])
    sensory_rows[np.repeat([model.chaser for model in models], counts)] = len(RATES)
    edges = np.append(0, np.cumsum(counts))
    log_prior = np.repeat(-np.log(counts), counts)
    return Hypotheses(models, edges, parameters, sensory_rows, reward_rows, log_prior)
