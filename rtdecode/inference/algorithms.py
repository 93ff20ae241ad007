"""Forward filter, forward-backward and Viterbi.

`evidence` has shape (T, operators) and holds the log-likelihood of each operator at each turn.
"""

from typing import NamedTuple

import numpy as np

from rtdecode.arrays import Floats, Ints, log, softmax
from rtdecode.inference import kernels
from rtdecode.inference.graph import Adjacency, Graph


class NoLegalPath(ValueError):
    """Every path through the graph has probability zero."""


class Filtered(NamedTuple):
    beliefs: Floats  # (T + 1, states), from the start on; `kernels` describes the encoding
    log_likelihood: float

    @property
    def state_probabilities(self) -> Floats:
        """P(state after turn t | evidence up to t), shape (T, states)."""
        return np.maximum(self.beliefs[1:], 0.0)


class BestPath(NamedTuple):
    edges: Ints  # (T,)
    log_probability: float


def forward(graph: Graph, evidence: Floats, belief: Floats | None = None) -> Filtered:
    """Filters from `belief`, or from the graph's start."""
    beliefs = np.empty((len(evidence) + 1, graph.n_states))
    beliefs[0] = graph.start if belief is None else belief
    log_likelihood = _sum_paths(graph, graph.outgoing, graph.incoming, evidence, beliefs)
    return Filtered(beliefs, log_likelihood)


def forward_backward(
    graph: Graph, evidence: Floats, belief: Floats | None = None, *, finished: bool = True
) -> Floats:
    """P(operator at turn t | all evidence), shape (T, operators).

    A `finished` path must stop in a final state.
    """
    before = forward(graph, evidence[:-1], belief).beliefs
    after = np.empty_like(before)
    after[0] = graph.final if finished else 1.0
    _sum_paths(graph, graph.incoming, graph.outgoing, evidence[:0:-1], after)
    logs = np.empty(evidence.shape)
    kernels.operator_shares(graph.outgoing, before, _packed(after[::-1]), logs)
    logs += evidence
    if logs[0].max() == -np.inf:
        raise NoLegalPath
    return softmax(logs)


def next_operator(graph: Graph, belief: Floats, n_operators: int) -> Floats:
    """log P(operator of the next turn), up to a constant, shape (operators,)."""
    logs = np.empty((1, n_operators))
    kernels.operator_shares(graph.outgoing, belief[None], np.ones((1, graph.n_states)), logs)
    return logs[0]


def path_scores(graph: Graph, evidence: Floats, scores: Floats | None = None) -> Floats:
    """The best path's log score into each state, shape (T + 1, states)."""
    table = np.empty((len(evidence) + 1, graph.n_states))
    table[0] = log(graph.start) if scores is None else scores
    kernels.best_scores(graph.outgoing, graph.incoming, _packed(evidence), table)
    return table


def viterbi(
    graph: Graph, evidence: Floats, scores: Floats | None = None, *, finished: bool = True
) -> BestPath:
    """The most probable path, from the graph's start or from states with the given log scores."""
    table = path_scores(graph, evidence, scores)
    ends = np.where(graph.final, table[-1], -np.inf) if finished else table[-1]
    state = int(ends.argmax())
    if ends[state] == -np.inf:
        raise NoLegalPath
    path = np.empty(len(evidence), np.int64)
    kernels.trace_back(graph.incoming, _packed(evidence), table, state, path)
    return BestPath(graph.incoming_order[path], float(ends[state]))


def _sum_paths(
    graph: Graph, ahead: Adjacency, behind: Adjacency, evidence: Floats, beliefs: Floats
) -> float:
    evidence, factors = _packed(evidence), np.empty(evidence.shape)
    total = kernels.shift_rows(evidence, factors)
    if total > -np.inf:
        np.exp(factors, out=factors)  # NumPy's exponential is vectorised, and numba's is not.
        least = graph.least_probability
        total += kernels.sum_paths(ahead, behind, least, evidence, factors, beliefs)
    if total == -np.inf:
        raise NoLegalPath
    return total


def _packed(array: Floats) -> Floats:
    # One memory layout means one compilation of each kernel.
    return np.ascontiguousarray(array, np.float64)
