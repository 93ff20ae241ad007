"""Joins the steps' timing and imaging evidence into evidence for whole operators."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtdecode.arrays import Floats, Ints
from rtdecode.evidence.timing import contexts

# Keeps every likelihood above zero in a double, so evidence alone never makes a path illegal.
WIDEST_GAP = 600.0


@dataclass
class OperatorEvidence:
    """Timing and imaging describe how a step *looks*, which is nearly always its own category.

    Step arrays start at the first step of an operator.
    """

    operators: Ints  # (operators, steps)
    frequency: Floats  # (contexts, categories): how often steps look so, in training
    lookalikes: Floats  # (categories, categories): P(looks like column | is row)

    @cached_property
    def contexts(self) -> Ints:
        return contexts(self.operators)

    @cached_property
    def _cells(self) -> Ints:
        return self.contexts * len(self.lookalikes) + self.operators.T

    @cached_property
    def slot_frequency(self) -> Floats:
        """`frequency`, kept to the contexts of each place in an operator."""
        in_slot = np.eye(len(self.frequency))[self.contexts].max(axis=1)
        frequency = in_slot[:, :, None] * self.frequency
        return frequency / frequency.sum(axis=(1, 2), keepdims=True)

    def slots(self, n_steps: int) -> Ints:
        return np.arange(n_steps) % self.operators.shape[1]

    def looks_before_imaging(self, timing: Floats) -> Floats:
        """P(look | duration), shape (steps, categories)."""
        weights = (timing * self.slot_frequency[self.slots(len(timing))]).sum(axis=1)
        return weights / weights.sum(axis=1, keepdims=True)

    def joint(self, timing: Floats, imaging: Floats) -> Floats:
        """The likelihood of each look in each context, shape (steps, contexts, categories)."""
        relative = np.maximum(imaging - imaging.max(axis=1, keepdims=True), -WIDEST_GAP)
        return timing * np.exp(relative)[:, None]

    def rows(self, joint: Floats) -> Floats:
        """Log-likelihoods (turns, operators). Steps that a last turn still lacks add nothing."""
        n, length = len(joint), self.operators.shape[1]
        by_category = (joint @ self.lookalikes.T).reshape(n, -1)
        per_step = np.zeros((n + -n % length, len(self.operators)))
        np.log(by_category[np.arange(n)[:, None], self._cells[self.slots(n)]], out=per_step[:n])
        return per_step.reshape(-1, length, len(self.operators)).sum(axis=1)

    def looks(self, joint: Floats, posteriors: Floats) -> Floats:
        """P(context, look) of each step, given the posteriors over each turn's operators."""
        length = self.operators.shape[1]
        believed = np.array(
            [
                np.bincount(self._cells[i % length], posteriors[i // length], joint[0].size)
                for i in range(len(joint))
            ]
        )
        per_likelihood = believed.reshape(joint.shape) / (joint @ self.lookalikes.T)
        return per_likelihood @ self.lookalikes * joint
