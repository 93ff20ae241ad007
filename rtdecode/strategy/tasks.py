"""The two experiments of Abzug, Sommer and Beck (2019)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

_EASY_RATIOS = (0.7, 0.8, 1.2, 1.3)
_HARD_RATIOS = (0.96, 0.98, 1.0, 1.02, 1.04)
# Our assumptions: the left target's size in pixels, and the noise in judging a ratio.
_SIZE_MEAN, _SIZE_DEVIATION, _RATIO_NOISE = 35.0, 3.5, 0.08

_WIDTH_MEANS = np.array([10.41, 6.88, 3.97])
_WIDTH_DEVIATIONS = np.array([3.00, 2.53, 2.37])
_AIM_DEVIATION = 6.0


class Schedule(NamedTuple):
    """Each is [trials, options]. Rank 0 is the easiest option of its block."""

    ranks: np.ndarray
    features: np.ndarray
    success_chances: np.ndarray


class Experiment(NamedTuple):
    options: tuple[str, ...]
    usual_trials: int
    schedule: Callable[[int, np.random.Generator], Schedule]


def _discrimination(n_trials: int, rng: np.random.Generator) -> Schedule:
    """Easy and hard swap every 30 to 60 trials. Brightness is already scaled to pixels."""
    lengths = rng.integers(30, 61, n_trials // 30 + 1)
    blocks = np.repeat(np.arange(len(lengths)), lengths)[:n_trials]
    ranks = (blocks[:, None] + rng.permutation(2)) % 2
    easy = rng.random(ranks.shape) < np.where(ranks == 0, 0.9, 0.1)
    ratios = np.where(
        easy, rng.choice(_EASY_RATIOS, ranks.shape), rng.choice(_HARD_RATIOS, ranks.shape)
    )
    contrasts = np.abs(ratios - 1)
    left = rng.normal(_SIZE_MEAN, _SIZE_DEVIATION, ranks.shape)
    return Schedule(ranks, left * contrasts, ndtr(contrasts / _RATIO_NOISE))


def _shooting(n_trials: int, rng: np.random.Generator) -> Schedule:
    """Every 6 to 9 trials, medium may swap with easy or with hard. Features are in degrees."""
    lengths = rng.integers(6, 10, n_trials // 6 + 1)
    swaps = np.array([[1, 0, 2], [0, 2, 1], [0, 1, 2]])
    blocks = [rng.permutation(3)]
    for swap in rng.choice(swaps, len(lengths) - 1, p=[0.4, 0.4, 0.2]):
        blocks.append(swap[blocks[-1]])
    ranks = np.repeat(blocks, lengths, axis=0)[:n_trials]
    means, deviations = _WIDTH_MEANS[ranks], _WIDTH_DEVIATIONS[ranks]
    widths = rng.gamma((means / deviations) ** 2, deviations**2 / means)
    return Schedule(ranks, widths, 2 * ndtr(widths / 2 / _AIM_DEVIATION) - 1)


EXPERIMENTS = {
    1: Experiment(("brightness", "size"), 465, _discrimination),
    2: Experiment(("blue", "green", "red"), 950, _shooting),
}
