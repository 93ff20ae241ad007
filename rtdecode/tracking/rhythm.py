"""Notices a lost or extra click, after which steps look like other places in the turn."""

import numpy as np

from rtdecode.arrays import Floats

# Nats by which a shifted reading must have come to fit better, and the most that one step can add.
THRESHOLD, MOST_PER_STEP = 10.0, 2.5


class Rhythm:
    """A cumulative-sum test for each possible shift."""

    def __init__(self, slot_frequency: Floats) -> None:
        self._frequency = slot_frequency.reshape(len(slot_frequency), -1)
        self._lead = np.zeros(len(slot_frequency))

    def is_broken_by(self, joint: Floats) -> bool:
        """Takes the next turn's likelihoods (steps, contexts, categories)."""
        length = len(self._lead)
        fit = np.log(joint.reshape(len(joint), -1) @ self._frequency.T)
        slots = np.arange(len(joint))[:, None]
        shifted = fit[slots, (slots + np.arange(length)) % length]
        gains = np.clip(shifted - shifted[:, :1], -MOST_PER_STEP, MOST_PER_STEP)
        self._lead = np.maximum(0.0, self._lead + gains.sum(axis=0))
        return bool(self._lead.max() > THRESHOLD)
