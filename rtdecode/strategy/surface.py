"""One person's likelihood, made cheap to search.

The modules cost far more than the decision, and depend on nothing but a learning rate. So they
are worked out once on a grid of rates, and every start of every model interpolates that grid.
A *point* is a parameter vector with each rate given as its position on the grid's scale.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtdecode.strategy.derivatives import (
    CURVATURE_R,
    CURVATURE_S,
    Workspace,
    against_choice,
    evaluate,
    kernel,
    workspace,
)
from rtdecode.strategy.likelihood import reward_traces, sensory_traces
from rtdecode.strategy.models import ALPHA_R, ALPHA_S, MAX_RATE, StrategyModel, bounds
from rtdecode.strategy.trials import Trials

RATE_ENTRIES = [ALPHA_S, ALPHA_R]
_NODE_SPACING = 0.28
_TRIALS_AT_ONCE = 20_000


class Surface(NamedTuple):
    """Tables are [nodes, value and slope, rivals, trials], evenly spaced between the bounds."""

    sensory: np.ndarray
    reward: np.ndarray
    bounds: np.ndarray
    work: Workspace


class RateScale:
    """Log odds of a rate, stretched less below 1 / trials, where rates all act alike."""

    def __init__(self, n_trials: int) -> None:
        self._offset = 2 / (n_trials + 10)

    def position(self, rate: np.ndarray) -> np.ndarray:
        return np.log((rate + self._offset) / (1 - rate))

    def rate(self, position: np.ndarray) -> np.ndarray:
        odds = np.exp(position)
        return np.clip(((odds - self._offset) / (1 + odds)).round(14), 0, MAX_RATE)

    def slope(self, rate: np.ndarray) -> np.ndarray:
        return (rate + self._offset) * (1 - rate) / (1 + self._offset)


def build_surface(model: StrategyModel, trials: Trials, scale: RateScale) -> Surface:
    """It also serves every model that `model` contains."""
    limits = bounds(len(trials.options))
    limits[:, RATE_ENTRIES] = scale.position(limits[:, RATE_ENTRIES])
    low, high = limits[:, ALPHA_S]

    def table(traces: Callable[..., np.ndarray], varies: bool) -> np.ndarray:
        count = math.ceil((high - low) / _NODE_SPACING) + 1 if varies else 2
        rates = scale.rate(np.linspace(low, high, count))
        values = np.empty((count, 2, len(trials.options) - 1, len(trials.choices)))
        stride = max(1, _TRIALS_AT_ONCE // len(trials.choices))
        for at in range(0, count, stride):
            some = slice(at, at + stride)
            values[some] = against_choice(traces(model, trials, rates[some]), trials.choices)
        values[:, 1] *= scale.slope(rates)[:, None, None]
        return values

    return Surface(
        table(sensory_traces, model.sensory),
        table(reward_traces, model.reward),
        limits,
        workspace(trials.choices, len(trials.options)),
    )


@kernel
def _interpolate(surface: Surface, rate: int, position: float) -> None:
    """Fills one module's design rows with a cubic Hermite spline and its two derivatives."""
    table = surface.sensory if rate == ALPHA_S else surface.reward
    design = surface.work.design
    curvature = len(design) + (CURVATURE_S if rate == ALPHA_S else CURVATURE_R)
    low, high = surface.bounds[0, rate], surface.bounds[1, rate]
    width = (high - low) / (len(table) - 1)
    node = max(0, min(int((position - low) / width), len(table) - 2))
    x, per = position - low - node * width, 1 / width
    for j in range(table.shape[2]):
        for t in range(table.shape[3]):
            start, slope, end_slope = (
                table[node, 0, j, t],
                table[node, 1, j, t],
                table[node + 1, 1, j, t],
            )
            secant = (table[node + 1, 0, j, t] - start) * per
            square = (3 * secant - 2 * slope - end_slope) * per
            cube = (slope + end_slope - 2 * secant) * per * per
            design[rate + 1, j, t] = start + x * (slope + x * (square + x * cube))
            design[rate, j, t] = slope + x * (2 * square + 3 * x * cube)
            design[curvature, j, t] = 2 * square + 6 * x * cube


@kernel
def height(surface: Surface, point: np.ndarray, slots: np.ndarray) -> float:
    """The interpolated NLL."""
    for rate in (ALPHA_S, ALPHA_R):
        if slots[rate] >= 0 or point[rate + 1] != 0:
            _interpolate(surface, rate, point[rate])
    return evaluate(surface.work, point)


@kernel
def hit_rates(surface: Surface, points: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """For each point, the mean probability of the choices made, leaving lapses aside."""
    rates = np.empty(len(points))
    for k in range(len(points)):
        height(surface, points[k], slots)
        rates[k] = surface.work.chosen.mean()
    return rates
