"""A hidden Markov model's graph, laid out for the kernels."""

import copy
import math
from typing import Any

import numpy as np

from rtdecode.arrays import Bools, Floats, Ints, log

# (first edge of each state, far state, operator, p, log p, layout)
Adjacency = tuple[Any, Any, Any, Floats, Floats, int]

# Dense graphs have regular edge lists, which the kernels read without looking each edge up. In a
# fan, far states and operators count up together. In a short funnel, far states count up from 0
# under one operator.
SCATTERED, FAN, FUNNEL = range(3)
LONGEST_FUNNEL = 16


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
        self.outgoing_order, self._outgoing, self._layout_out = self._index(source, target)
        self.incoming_order, self._incoming, self._layout_in = self._index(target, source)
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

    def _index(self, near: Ints, far: Ints) -> tuple[Ints, tuple[Any, Any, Any], int]:
        order = np.lexsort((self.operator, far, near))
        near, far, operator = near[order], far[order], self.operator[order]
        first = np.searchsorted(near, np.arange(self.n_states + 1))
        place, head = np.arange(len(near)) - first[near], first[near]
        layout = SCATTERED
        if (far == far[head] + place).all() and (operator == operator[head] + place).all():
            layout = FAN
        elif ((far == place) & (operator == operator[head]) & (place < LONGEST_FUNNEL)).all():
            layout = FUNNEL
        arrays = first.astype(np.uint32), far.astype(np.uint32), operator.astype(np.uint32)
        return order, arrays, layout

    def _weigh(self, probability: Floats) -> None:
        self.probability = probability
        log_p = log(probability)
        out, into = self.outgoing_order, self.incoming_order
        self.outgoing: Adjacency = (*self._outgoing, probability[out], log_p[out], self._layout_out)
        self.incoming: Adjacency = (
            *self._incoming,
            probability[into],
            log_p[into],
            self._layout_in,
        )
        self.least_probability = float(probability.min(where=probability > 0, initial=1.0))
