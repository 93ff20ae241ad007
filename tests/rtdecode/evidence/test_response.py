"""The response model's shortcuts against the same Gaussian written out in full."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from rtdecode.evidence.base import Spans
from rtdecode.evidence.noise import UNKNOWN_BASELINE
from rtdecode.evidence.response import ResponseModel
from rtdecode.evidence.scans import Scans
from rtdecode.evidence.shapes import binned_design, collapse, gamma_shape, step_responses

SHAPE = gamma_shape(5.0, 2.2, 0.15)


def random_spans(rng, n):
    edges = 3 + np.cumsum(rng.uniform(0.5, 6, n + 1))
    return Spans(edges[:-1], edges[1:], rng.dirichlet(np.ones(3), n))


def test_the_binned_design_equals_the_sum_of_step_responses():
    spans, times = random_spans(np.random.default_rng(0), 12), np.arange(50) * 1.5
    spans.end[4] = spans.onset[4]
    direct = step_responses(times, spans.onset, spans.end, SHAPE) @ spans.prior
    np.testing.assert_allclose(binned_design(times, spans) @ collapse(SHAPE, 3), direct, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_is_judged_with_its_neighbours_integrated_out(seed):
    rng = np.random.default_rng(seed)
    spans, means, (ar, rho, drift) = random_spans(rng, 6), rng.normal(0, 2, (3, 2)), (2, 0.6, 0.05)
    model = ResponseModel(3, np.eye(2), means, SHAPE, np.array([ar, rho, drift]), 0.3)
    t, weights = np.arange(26), np.ones(26)
    weights[[7, 15]] = 0
    signal, kept = rng.normal(0, 1, (26, 2)), weights > 0
    found = model.judge(Scans.whole_run(signal, weights, 1.5, False), 26, spans, slice(2, 4))

    def noise(t):
        return np.eye(len(t)) + ar * rho ** abs(t[:, None] - t) + drift * np.minimum.outer(t, t)

    innovation = np.linalg.cholesky(noise(np.arange(300)))[-1, -1] ** 2
    responses = step_responses((t[kept] + 0.5) * 1.5, spans.onset, spans.end, SHAPE)
    for step, judged in zip((2, 3), found.log_likelihood, strict=True):
        expected = np.zeros(3)
        for category in range(3):
            prior = spans.prior.copy()
            prior[step] = np.eye(3)[category]
            mean = prior @ means
            for d, variance in enumerate((prior @ means**2 - mean**2 + 0.3).T):
                covariance = (noise(t[kept]) + UNKNOWN_BASELINE) / innovation
                covariance += responses * variance @ responses.T
                miss = signal[kept, d] - responses @ mean[:, d]
                expected[category] += multivariate_normal(cov=covariance).logpdf(miss)
        np.testing.assert_allclose(judged - judged[0], expected - expected[0], atol=1e-3)


def test_the_scans_held_are_bounded_and_are_the_latest():
    scans = Scans(1, 1.0, percent=True, capacity=8)
    for index in range(100):
        scans.add(np.array([100.0 + index]), 1.0)
    rows = scans.rows(0, 100)
    assert 4 <= rows.stop - rows.start <= 8
    np.testing.assert_allclose(scans.change[rows, 0], scans.times(rows) - 0.5)
    np.testing.assert_allclose(scans.centred[rows, 0], scans.change[rows, 0] / 2)
