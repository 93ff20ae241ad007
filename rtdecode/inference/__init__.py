"""Hidden Markov inference over edge lists, with evidence on the edges' operators."""

from rtdecode.inference.algorithms import NoLegalPath, forward, forward_backward, viterbi
from rtdecode.inference.graph import Graph
from rtdecode.inference.window import Window, fixed_lag_viterbi

__all__ = [
    "Graph",
    "NoLegalPath",
    "Window",
    "fixed_lag_viterbi",
    "forward",
    "forward_backward",
    "viterbi",
]
