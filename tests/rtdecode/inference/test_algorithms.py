"""Every algorithm against an enumeration of all paths, and against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from scipy.special import logsumexp

from rtdecode.arrays import log
from rtdecode.inference import (
    Graph,
    NoLegalPath,
    Window,
    fixed_lag_viterbi,
    forward,
    forward_backward,
    viterbi,
)


def random_problem(seed):
    """Has parallel edges and zero transitions, and for odd seeds gaps of thousands of nats."""
    rng = np.random.default_rng(seed)
    n_states, n_operators, n_edges = rng.integers(2, 5), rng.integers(2, 5), rng.integers(6, 12)
    source, target = rng.integers(n_states, size=(2, n_edges))
    source[1], target[1] = source[0], target[0]
    probability = rng.random(n_edges) * (rng.random(n_edges) > 0.2)
    start = rng.dirichlet(np.ones(n_states)) * (np.arange(n_states) != 1)
    operator, final = rng.integers(n_operators, size=n_edges), rng.random(n_states) > 0.3
    evidence = rng.normal(0, 2, (rng.integers(1, 6), n_operators))
    evidence += (seed % 2) * 1000.0 * rng.integers(-1, 2, evidence.shape)
    if seed % 5 == 0:  # Dense graphs take other loops.
        transitions = rng.random((n_operators,) * 2) * (rng.random((n_operators,) * 2) > 0.2)
        return Graph.dense(rng.dirichlet(np.ones(n_operators)), transitions), evidence
    return Graph(source, target, operator, probability, start, final), evidence


def all_paths(graph, evidence, finished=False):
    """(edges, log probability) of every path that is possible."""
    paths = [((), state, score) for state, score in enumerate(log(graph.start))]
    for row in evidence:
        paths = [
            ((*edges, e), graph.target[e], score + np.log(p) + row[graph.operator[e]])
            for edges, state, score in paths
            for e, p in enumerate(graph.probability)
            if graph.source[e] == state and p > 0 and score > -np.inf
        ]
    return [(edges, score) for edges, state, score in paths if graph.final[state] or not finished]


def shares(paths, key, n):
    scores = np.array([score for _, score in paths])
    return np.bincount([key(edges) for edges, _ in paths], np.exp(scores - logsumexp(scores)), n)


@pytest.mark.parametrize("seed", range(200))
def test_each_algorithm_equals_enumeration(seed):
    graph, evidence = random_problem(seed)
    if paths := all_paths(graph, evidence):
        filtered = forward(graph, evidence)
        assert filtered.log_likelihood == pytest.approx(logsumexp([s for _, s in paths]), abs=1e-8)
        for t, found in enumerate(filtered.state_probabilities):
            prefixes = all_paths(graph, evidence[: t + 1])
            expected = shares(prefixes, lambda edges: graph.target[edges[-1]], graph.n_states)
            np.testing.assert_allclose(found, expected, atol=1e-10)
    else:
        with pytest.raises(NoLegalPath):
            forward(graph, evidence)
    for finished in (False, True):
        if not (paths := all_paths(graph, evidence, finished)):
            for algorithm in (forward_backward, viterbi):
                with pytest.raises(NoLegalPath):
                    algorithm(graph, evidence, finished=finished)
            continue
        for t, found in enumerate(forward_backward(graph, evidence, finished=finished)):
            expected = shares(paths, lambda edges, t=t: graph.operator[edges[t]], len(found))
            np.testing.assert_allclose(found, expected, atol=1e-10)
        best, top = viterbi(graph, evidence, finished=finished), max(s for _, s in paths)
        assert best.log_probability == pytest.approx(top, abs=1e-8)
        assert dict(paths)[tuple(best.edges)] == pytest.approx(top, abs=1e-8)


@pytest.mark.parametrize("seed", range(100))
@pytest.mark.parametrize("lag", [0, 1, 2])
def test_fixed_lag_commits_the_best_continuation_of_its_earlier_labels(seed, lag):
    graph, evidence = random_problem(seed)
    graph.final[:] = True
    if not all_paths(graph, evidence):
        with pytest.raises(NoLegalPath):
            fixed_lag_viterbi(graph, evidence, lag)
        return
    committed = graph.operator[fixed_lag_viterbi(graph, evidence, lag)].tolist()
    for t in range(len(evidence)):
        paths = all_paths(graph, evidence[: t + lag + 1])
        kept = [(e, s) for e, s in paths if graph.operator[list(e[:t])].tolist() == committed[:t]]
        if not kept:
            break  # A dead end, which has its own test.
        chosen = [score for edges, score in kept if graph.operator[edges[t]] == committed[t]]
        assert max(chosen) == pytest.approx(max(score for _, score in kept), abs=1e-8)


@pytest.mark.parametrize("seed", [s for s in range(100) if all_paths(*random_problem(s), True)])
def test_fixed_lag_with_a_full_window_is_viterbi(seed):
    graph, evidence = random_problem(seed)
    edges = fixed_lag_viterbi(graph, evidence, len(evidence))
    score = dict(all_paths(graph, evidence, finished=True))[tuple(edges)]
    assert score == pytest.approx(viterbi(graph, evidence).log_probability, abs=1e-8)


def two_lanes():
    """Operator 0 leads to a dead end, and operator 1 to a loop."""
    source, target, operator = np.array([[0, 0, 2], [1, 2, 2], [0, 1, 1]])
    return Graph(source, target, operator, np.array([0.5, 0.5, 1]), np.eye(3)[0], np.ones(3, bool))


def test_a_state_that_trails_by_thousands_of_nats_can_still_win():
    filtered = forward(two_lanes(), np.array([[0.0, -5000.0], [0.0, -1000.0]]))
    np.testing.assert_array_equal(filtered.state_probabilities, [[0, 1, 0], [0, 0, 1]])
    assert filtered.log_likelihood == pytest.approx(-6000 + np.log(0.5))


def test_a_commit_never_prunes_the_filter_and_a_dead_end_resynchronises():
    window = Window(two_lanes())
    assert window.commit(np.array([[3.0, 0.0]])) == (0, False)
    assert window.belief[2] > 0
    assert window.commit(np.zeros((1, 2))) == (2, True)


class GivenEvidence(BaseHMM):
    def _compute_log_likelihood(self, X):
        return X


@pytest.mark.parametrize("n", [2, 8, 40])
def test_dense_models_agree_with_hmmlearn(n):
    rng = np.random.default_rng(n)
    peer, evidence = GivenEvidence(n), rng.normal(0, 3, (300, n))
    peer.startprob_, peer.transmat_ = rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(n), n)
    graph = Graph.dense(peer.startprob_, peer.transmat_)
    log_likelihood, posteriors = peer.score_samples(evidence)
    log_probability, states = peer.decode(evidence)
    assert forward(graph, evidence).log_likelihood == pytest.approx(log_likelihood)
    np.testing.assert_allclose(forward_backward(graph, evidence), posteriors, atol=1e-9)
    assert viterbi(graph, evidence).log_probability == pytest.approx(log_probability)
    np.testing.assert_array_equal(graph.target[viterbi(graph, evidence).edges], states)
    np.testing.assert_array_equal(graph.target[fixed_lag_viterbi(graph, evidence, 300)], states)
