"""Forward filtering plus Viterbi, against HMM libraries. Those all use dense matrices."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from hmmlearn.base import BaseHMM
from scipy import sparse

from benchmarks.measure import Result, median_seconds
from rtdecode.arrays import Floats, log
from rtdecode.inference import Graph, forward, viterbi
from rtdecode.tasks import Move, Task
from rtdecode.tasks.memory_game import MemoryGame
from rtdecode.tasks.space import unroll

TURNS = 17  # The paper's mean game.


class GivenEvidence(BaseHMM):
    def _compute_log_likelihood(self, X: Floats) -> Floats:
        return X


class Ring(Task):
    """A large task, whose states are nearly all possible after a few turns."""

    start = 0

    def __init__(self, n_states: int) -> None:
        self._n_states = n_states

    def moves(self, state: int) -> Iterator[Move]:
        return (Move((f"c{k:02}",), (15 * state + k) % self._n_states) for k in range(15))


def ours(graph: Graph, evidence: Floats) -> float:
    return forward(graph, evidence).log_likelihood + viterbi(graph, evidence).log_probability


class SparseNumpy:
    """The same edge lists with scipy.sparse for the sums and `reduceat` for the maxima."""

    def __init__(self, graph: Graph) -> None:
        self.graph, order = graph, graph.target.argsort(kind="stable")
        self.source, self.operator = graph.source[order], graph.operator[order]
        self.p, self.log_p = graph.probability[order], log(graph.probability[order])
        self.first = graph.target[order].searchsorted(np.arange(graph.n_states + 1))
        self.entered = np.flatnonzero(np.diff(self.first))
        self.matrix = sparse.csr_array((self.p, self.source, self.first), (graph.n_states,) * 2)

    def __call__(self, evidence: Floats) -> float:
        belief, scores, total = self.graph.start, [log(self.graph.start)], 0.0
        starts = self.first[self.entered]
        for row in evidence:
            self.matrix.data = self.p * np.exp(row).take(self.operator)
            belief = self.matrix @ belief
            total += np.log(mass := belief.sum())
            belief /= mass
            best = np.full(len(belief), -np.inf)
            into = scores[-1].take(self.source) + self.log_p + row.take(self.operator)
            best[self.entered] = np.maximum.reduceat(into, starts)
            scores.append(best)
        return total + scores[-1][self.graph.final].max()


def dense_peers(start: Floats, transitions: Floats, evidence: Floats) -> dict[str, float]:
    """Seconds for the whole sequence. librosa has no forward filter, so it runs Viterbi alone."""
    import jax
    import librosa
    from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode

    peer = hmmlearn_model(start, transitions, "scaling")
    both = jax.jit(lambda *a: (hmm_filter(*a).marginal_loglik, hmm_posterior_mode(*a)))
    arrays = [jax.numpy.asarray(array) for array in (start, transitions, evidence)]
    likelihoods = np.exp(evidence - evidence.max()).T
    calls = {
        "hmmlearn": lambda: (peer.score(evidence), peer.decode(evidence)),
        "dynamax": lambda: jax.block_until_ready(both(*arrays)),
        "librosa": lambda: librosa.sequence.viterbi(likelihoods, transitions, p_init=start),
    }
    return {name: median_seconds(call, repeats=5) for name, call in calls.items()}


def hmmlearn_model(start: Floats, transitions: Floats, implementation: str) -> GivenEvidence:
    model = GivenEvidence(len(start), implementation=implementation)
    model.startprob_, model.transmat_ = start, transitions
    return model


def edge_list_results(name: str, task: Task, with_dense_peers: bool) -> Iterator[Result]:
    rng, space = np.random.default_rng(0), unroll(task)[0]
    graph = space.unweighted.with_probabilities(
        space.normalised(rng.uniform(1, 9, len(space.source)))
    )
    evidence, numpy_version = rng.normal(0, 3, (TURNS, len(space.operators))), SparseNumpy(graph)
    assert np.isclose(ours(graph, evidence), numpy_version(evidence))
    seconds = median_seconds(lambda: ours(graph, evidence), 15, 10) / TURNS
    peer = median_seconds(lambda: numpy_version(evidence), 15, 3) / TURNS
    yield Result(f"one update, {name}", seconds, peer, "NumPy and scipy.sparse", 2)
    if with_dense_peers:
        dense = np.diag(graph.final * 1.0)
        np.add.at(dense, (graph.source, graph.target), graph.probability)
        peers = dense_peers(graph.start, dense, rng.normal(0, 3, (TURNS, graph.n_states)))
        for peer_name, whole in peers.items():
            yield Result(f"one update, {name}", seconds, whole / TURNS, f"{peer_name}, dense", 100)


def dense_results(n: int, length: int, target: float) -> Iterator[Result]:
    rng = np.random.default_rng(n)
    start, transitions = rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(n), n)
    graph, evidence = Graph.dense(start, transitions), rng.normal(0, 3, (length, n))
    peers = [hmmlearn_model(start, transitions, kind) for kind in ("scaling", "log")]
    for name, algorithm, method in (("forward", forward, "score"), ("Viterbi", viterbi, "decode")):
        seconds = median_seconds(partial(algorithm, graph, evidence), 15)
        peer = min(median_seconds(partial(getattr(p, method), evidence), 5) for p in peers)
        yield Result(
            f"dense {name}, {n} states × {length:,} steps", seconds, peer, "hmmlearn", target
        )


def run() -> Iterator[Result]:
    for n, length, target in ((8, 1000, 1), (8, 100_000, 1), (200, 1000, 2)):
        yield from dense_results(n, length, target)
    yield from edge_list_results("20,000 states", Ring(20_000), with_dense_peers=False)
    yield from edge_list_results("1,875 states", MemoryGame(), with_dense_peers=True)
