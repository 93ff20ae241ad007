"""Fixed-lag decoding: a checkpoint, from which the few uncommitted turns are rerun."""

from typing import NamedTuple

import numpy as np

from rtdecode.arrays import Floats, Ints, log
from rtdecode.inference.algorithms import (
    NoLegalPath,
    forward,
    forward_backward,
    path_scores,
    viterbi,
)
from rtdecode.inference.graph import Graph


class Commit(NamedTuple):
    edge: int
    resynchronised: bool


class Window:
    """Holds only the checkpoint, so neither time nor memory grows with the episode.

    Every `evidence` argument covers the uncommitted turns, and may differ from call to call.
    Commits follow the best path by `path_graph`'s edge weights, which default to the graph's.
    """

    def __init__(self, graph: Graph, path_graph: Graph | None = None) -> None:
        self.graph, self.path_graph = graph, path_graph or graph
        self.belief = graph.start
        self._committed_scores = log(graph.start)

    def posteriors(self, evidence: Floats, *, finished: bool = False) -> Floats:
        return forward_backward(self.graph, evidence, self.belief, finished=finished)

    def commit(
        self, evidence: Floats, path_evidence: Floats | None = None, *, finished: bool = False
    ) -> Commit:
        """Commits the oldest turn to the best continuation of what is already committed.

        The filter absorbs that turn's evidence, and is never pruned by the choice.
        """
        gains = evidence if path_evidence is None else path_evidence
        resynchronised = False
        try:
            edge = self._best_edge(gains, self._committed_scores, finished)
        except NoLegalPath:
            resynchronised = True
            self._committed_scores = np.where(self.belief < 0, self.belief, log(abs(self.belief)))
            edge = self._best_edge(gains, self._committed_scores, finished)
        only_chosen = np.full((1, gains.shape[1]), -np.inf)
        only_chosen[0, self.graph.operator[edge]] = 0.0
        scores = path_scores(self.path_graph, only_chosen, self._committed_scores)[1]
        self._committed_scores = scores - scores.max()
        self.belief = forward(self.graph, evidence[:1], self.belief).beliefs[1]
        return Commit(edge, resynchronised)

    def _best_edge(self, gains: Floats, scores: Floats, finished: bool) -> int:
        try:
            return int(viterbi(self.path_graph, gains, scores, finished=finished).edges[0])
        except NoLegalPath:
            if not finished:
                raise
            # What was committed cannot finish in time, but can still be continued legally.
            return self._best_edge(gains, scores, finished=False)


def fixed_lag_viterbi(graph: Graph, evidence: Floats, lag: int) -> Ints:
    """The edge committed for each turn, having seen `lag` turns beyond it."""
    window, n = Window(graph), len(evidence)
    commits = [
        window.commit(evidence[t : t + lag + 1], finished=t + lag + 1 >= n) for t in range(n)
    ]
    return np.array([commit.edge for commit in commits])
