"""Synthetic region signals, about as hard to classify as the paper's (53% of single scans)."""

from itertools import pairwise

import numpy as np

from replay.events import Events
from rtdecode.arrays import Floats
from rtdecode.evidence.shapes import gamma_shape, step_responses
from rtdecode.simulation.player import FIXATION_SECONDS

TR = 1.5
N_REGIONS = 345
N_NETWORKS = 16
# Each category's share of five patterns: any card, math, a first visit, a match and a miss.
LOADINGS = {
    "math_first": (1.0, 0.6, 0.35, 0.0, 0.0),
    "math_return": (1.0, 0.6, -0.35, 0.0, 0.0),
    "verbal_first": (1.0, -0.6, 0.35, 0.0, 0.0),
    "verbal_return": (1.0, -0.6, -0.35, 0.0, 0.0),
    "match": (0.0, 0.0, 0.0, 1.3, 0.0),
    "nonmatch": (0.0, 0.0, 0.0, 0.0, 1.3),
}
# Sizes in percent signal change, except the two that are relative to the patterns.
PATTERN_SIZE, REGION_NOISE, NETWORK_NOISE, DRIFT = 0.115, 0.42, 0.07, 0.02
PERSON_DIFFERENCE, STEP_DIFFERENCE = 1.9, 0.25
SPIKE_RATE, SPIKE_SIZE = 0.004, 1.8


class Population:
    """What all simulated people share."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.patterns = rng.normal(0, PATTERN_SIZE, (5, N_REGIONS))
        self.networks = rng.normal(0, NETWORK_NOISE, (N_NETWORKS, N_REGIONS))


class Brain:
    def __init__(self, population: Population, rng: np.random.Generator) -> None:
        own = rng.normal(0, PERSON_DIFFERENCE * PATTERN_SIZE, population.patterns.shape)
        self._patterns, self._networks = population.patterns + own, population.networks
        delay = float(np.clip(rng.normal(5.3, 0.5), 4, 7))
        self._shape = gamma_shape(delay, delay**0.5, undershoot=rng.uniform(0.08, 0.2))

    def signal(self, events: Events, rng: np.random.Generator) -> Floats:
        """Percent change (scans, regions) over a run that ends with a fixation period."""
        end = events.onset + events.duration
        n_scans = int((end[-1] + FIXATION_SECONDS) / TR) + 1
        loadings = np.array([LOADINGS[label] for label in events.label or ()])
        loadings += rng.normal(0, STEP_DIFFERENCE, loadings.shape)
        responses = step_responses((np.arange(n_scans) + 0.5) * TR, events.onset, end, self._shape)
        spikes = SPIKE_SIZE * (rng.random((n_scans, 1)) < SPIKE_RATE)
        return (
            responses @ loadings @ self._patterns
            + REGION_NOISE * _autoregressive(0.4, (n_scans, N_REGIONS), rng)
            + _autoregressive(0.7, (n_scans, N_NETWORKS), rng) @ self._networks
            + rng.normal(0, DRIFT, (n_scans, N_REGIONS)).cumsum(axis=0)
            + spikes * rng.standard_normal((n_scans, N_REGIONS))
        )


def _autoregressive(rho: float, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    # scipy.signal has this filter, but takes longer to import than a run takes to simulate.
    series = np.sqrt(1 - rho**2) * rng.standard_normal(shape)
    for before, row in pairwise(series):
        row += rho * before
    return series
