"""Fills numba's cache from another process, so that a first use need not wait for the compiler."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context


@contextmanager
def compiling_meanwhile() -> Iterator[None]:
    """A kernel that is needed before it is cached is compiled here, as usual."""
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    compiled = pool.submit(_compile)
    pool.shutdown(wait=False)  # An idle worker would answer Ctrl-C with a traceback.
    yield
    compiled.result()


def _compile() -> None:
    import numpy as np

    from rtdecode.evidence.noise import whiten
    from rtdecode.inference import Graph, forward_backward, viterbi
    from rtdecode.strategy import live

    graph, evidence = Graph.dense(np.ones(1), np.ones((1, 1))), np.zeros((2, 1))
    viterbi(graph, evidence)
    whiten(evidence, np.ones(2), np.zeros(3))
    forward_backward(graph, evidence)
    live.warm_up()
