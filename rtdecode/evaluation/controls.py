"""Spoiled copies of runs, which show that accuracy comes from the scans and their labels."""

from dataclasses import replace

import numpy as np

from rtdecode.training.data import LabelledRun


def with_shuffled_labels(run: LabelledRun, rng: np.random.Generator) -> LabelledRun:
    """Shuffles among the steps that have the same place in a turn."""
    order = np.arange(len(run.slot))
    for slot in np.unique(run.slot):
        order[run.slot == slot] = rng.permutation(order[run.slot == slot])
    return replace(run, category=run.category[order], looks=run.looks[order])


def with_noise(run: LabelledRun, rng: np.random.Generator) -> LabelledRun:
    """White noise with each region's own mean and spread."""
    good = run.regions[run.weights == run.weights.max()]
    return replace(run, regions=rng.normal(good.mean(axis=0), good.std(axis=0), run.regions.shape))
