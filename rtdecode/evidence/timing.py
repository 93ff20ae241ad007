"""Timing evidence: how likely a step's duration is under each category.

A step's *context* is its place in the operator together with the operator's last category. In the
memory game that gives the paper's 18 conditions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtdecode.arrays import Floats, Ints

LOG_SECONDS = np.linspace(np.log(0.01), np.log(3600), 512)
_BIN_EDGES = np.exp((LOG_SECONDS[1:] + LOG_SECONDS[:-1]) / 2)
NARROWEST = 0.05
# The share of steps whose duration says nothing, such as one that an interruption stretched.
STRAY = 0.002


def contexts(operators: Ints) -> Ints:
    """The context of each step of each operator, shape (steps, operators)."""
    keys = np.arange(operators.shape[1])[:, None] * (operators.max() + 1) + operators[:, -1]
    keys[-1] = keys[-1].min()  # The last step's own category already says how the operator ends.
    return np.unique(keys, return_inverse=True)[1].reshape(keys.shape)


def log_seconds(durations: Floats) -> Floats:
    return np.log(np.clip(durations, 0.01, 3600))


def bells(centres: Floats, widths: Floats | float) -> Floats:
    """Normal densities on the grid of log durations, which becomes the first axis."""
    grid = LOG_SECONDS.reshape(-1, *[1] * centres.ndim)
    heights = np.exp(-0.5 * ((grid - centres) / np.maximum(widths, NARROWEST)) ** 2) + 1e-300
    return heights / heights.sum(axis=0)


def effects(n_contexts: int, n_categories: int) -> Floats:
    """Predictors of log duration, (contexts, categories, effects): a level, then additive terms."""
    shape = (n_contexts, n_categories)
    return np.concatenate(
        [
            np.ones((*shape, 1)),
            np.broadcast_to(np.eye(n_contexts)[:, None], (*shape, n_contexts)),
            np.broadcast_to(np.eye(n_categories), (*shape, n_categories)),
        ],
        axis=-1,
    )


@dataclass
class Timing:
    mass: Floats  # (durations, contexts, categories), summing to 1 over durations

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        mass = (1 - STRAY) * self.mass + STRAY / len(self.mass)
        return mass, mass[::-1].cumsum(axis=0)[::-1]

    def likelihoods(self, durations: Floats, last_is_open: bool = False) -> Floats:
        """Shape (steps, contexts, categories). An open step will last at least its duration."""
        mass, survival = self._tables
        bins = _BIN_EDGES.searchsorted(durations)
        result = mass[bins]
        if last_is_open:
            result[-1] = survival[bins[-1]]
        return result


@dataclass
class TimingPrior:
    """What is expected of a person's log-normal effects before their own steps are seen."""

    mean: Floats  # (effects,)
    precision: Floats  # (effects, effects), in units of one step's precision
    widths: Floats  # (categories,)

    def given(self, counts: Floats, totals: Floats) -> Timing:
        """`counts` of steps and `totals` of their log durations are (contexts, categories)."""
        xx, xy = effect_sums(counts, totals)
        design, covariance = effects(*counts.shape), np.linalg.inv(xx + self.precision)
        centres = design @ (covariance @ (xy + self.precision @ self.mean))
        doubt = ((design @ covariance) * design).sum(axis=-1) * np.mean(self.widths**2)
        return Timing(bells(centres, np.sqrt(self.widths**2 + doubt)))


def effect_sums(counts: Floats, totals: Floats) -> tuple[Floats, Floats]:
    design = effects(*counts.shape).reshape(counts.size, -1)
    return (design.T * counts.ravel()) @ design, totals.ravel() @ design
