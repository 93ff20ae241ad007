"""A hidden Markov model's graph, laid out for the kernels."""

import copy
import math
from typing import Any

import numpy as np

from rtdecode.arrays import Bools, Floats, Ints, log

# (first edge of each state, far state, operator, is each state's list consecutive, p, log p)
Adjacency = tuple[Any, Any, Any, Bools, Floats, Floats]


class Graph:
    """Edge e leads from `source[e]` to `target[e]` and emits `operator[e]`.

    Several edges may join two states. `start` is a distribution over states, and `final` marks
    the states in which a finished path may stop.
    """

    def __init__(
        self,
        source: Ints,
        target: Ints,
        operator: Ints,
        probability: Floats,
        start: Floats,
        final: Bools,
    ) -> None:
        self.source, self.target, self.operator = source, target, operator
        self.start, self.final = start, final
        self.n_states = len(start)
        self.outgoing_order, self._outgoing = self._index(source, target)
        self.incoming_order, self._incoming = self._index(target, source)
        self._weigh(probability)

    @classmethod
    def dense(cls, start: Floats, transitions: Floats) -> "Graph":
        """A textbook HMM, whose operator k is a visit to state k. An extra state precedes it."""
        n = len(start)
        source, target = np.divmod(np.arange((n + 1) * n), n)
        probability = np.vstack([transitions, start]).ravel()
        is_extra = np.arange(n + 1) == n
        return cls(source, target, target, probability, is_extra.astype(float), ~is_extra)

    def with_probabilities(self, probability: Floats) -> "Graph":
        graph = copy.copy(self)
        graph._weigh(probability)
        return graph

    def longest_path(self) -> float:
        """The most turns that a path from the start can take. Infinite if it can loop."""
        usable = self.probability > 0
        source, target = self.source[usable], self.target[usable]
        can_go_on, turns = np.ones(self.n_states, bool), 0
        while True:
            further = np.bincount(source, can_go_on[target], self.n_states) > 0
            if not further[self.start > 0].any():
                return turns
            if (further == can_go_on).all():
                return math.inf
            can_go_on, turns = further, turns + 1

    def _index(self, near: Ints, far: Ints) -> tuple[Ints, tuple[Any, Any, Any, Bools]]:
        order = np.lexsort((self.operator, far, near))
        near, far, operator = near[order], far[order], self.operator[order]
        first = np.searchsorted(near, np.arange(self.n_states + 1))
        # Where far states and operators both count up by one, the kernels use vector instructions.
        breaks = (np.diff(near) == 0) & ((np.diff(far) != 1) | (np.diff(operator) != 1))
        consecutive = np.diff(first) >= 4
        consecutive[near[1:][breaks]] = False
        unsigned = [array.astype(np.uint32) for array in (first, far, operator)]
        return order, (unsigned[0], unsigned[1], unsigned[2], consecutive)

    def _weigh(self, probability: Floats) -> None:
        self.probability = probability
        log_p = log(probability)
        out, into = self.outgoing_order, self.incoming_order
        self.outgoing: Adjacency = (*self._outgoing, probability[out], log_p[out])
        self.incoming: Adjacency = (*self._incoming, probability[into], log_p[into])
        self.least_probability = float(probability.min(where=probability > 0, initial=1.0))
