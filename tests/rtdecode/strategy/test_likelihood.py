import math

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr

from rtdecode.strategy.derivatives import differentiate
from rtdecode.strategy.likelihood import Likelihood
from rtdecode.strategy.models import MODELS, bounds, model_named
from rtdecode.strategy.sensory import sensory_memory, sensory_trace
from rtdecode.strategy.surface import RateScale, build_surface, height
from rtdecode.strategy.trials import MISSED, Trials
from tests.support.strategy import random_parameters, random_trials, slow_probabilities


def two_options(choices, outcomes, features=None):
    features = None if features is None else np.array(features, dtype=float)
    return Trials(("a", "b"), np.array(choices), np.array(outcomes), features)


def test_reward_module_step_by_step():
    # At a rate of 0 the counts are whole, and ψ(n + 1) = ψ(n) + 1/n.
    trials = two_options([0, 1, 0, 0], [1, 0, 0, 1])
    log_r = [
        (-1, -1),  # Beta(1, 1) twice: ψ(1) − ψ(2)
        (-1 / 2, -1),  # a succeeded: ψ(2) − ψ(3)
        (-1 / 2, -1 - 1 / 2),  # b failed: ψ(1) − ψ(3)
        (-1 / 2 - 1 / 3, -1 - 1 / 2),  # a failed: ψ(2) − ψ(4)
    ]
    of_a = [1 / (1 + math.exp(2 * (b - a))) for a, b in log_r]
    found = Likelihood(model_named("SPK-R-NB-NL"), [0, 0, 0, 2, 0, 0], trials)
    assert found.probabilities()[:, 0] == pytest.approx(of_a)
    assert found.nll == pytest.approx(-math.log(of_a[0] * (1 - of_a[1]) * of_a[2] * of_a[3]))
    assert found.accuracy() == (0.5 + 0 + 1 + 1) / 4


def test_sensory_and_decision_modules_step_by_step():
    trials = two_options([0, 1, 0, 0], [1, 1, 1, 1], [(3, 1), (6, 1), (1.5, 8), (0, 0)])
    # Trial 2: one value each, so no variance yet.
    # Trial 3: a's mean is (3/2 + 6) / (3/2) = 5, with residuals 0 and 1. b's is 1, with 0 and 0.
    # Trial 4: a's is (3/4 + 3 + 1.5) / (7/4) = 3, residual −1.5. b's is 5, residual 3.
    beats = [0.5, 0.5, ndtr(4 / math.sqrt(1 / 2)), ndtr(-2 / math.sqrt((1 + 2.25 + 9) / 3))]
    q = np.array([p**2 / (p**2 + 3 * (1 - p) ** 2) for p in beats])  # π = (1/4, 3/4)
    of_a = 0.8 * q + 0.1
    found = Likelihood(model_named("SPK-S-B-L"), [0.5, 2, 0, 0, 0.2, math.log(3)], trials)
    assert found.probabilities()[:, 0] == pytest.approx(of_a)
    assert found.nll == pytest.approx(-math.log(of_a[0] * (1 - of_a[1]) * of_a[2] * of_a[3]))


def test_chaser_follows_the_last_largest_feature_and_splits_ties():
    trials = two_options([0, 0, 1, 1], [1, 1, 1, 1], [(2, 1), (1, 1), (0, 5), (9, 0)])
    found = Likelihood(model_named("SensoryChaser"), [0, 0, 0, 0, 0.2, 0], trials)
    assert found.probabilities()[:, 0] == pytest.approx([0.5, 0.9, 0.5, 0.1])


@pytest.mark.parametrize("n_options", [2, 3, 4, 5])
def test_every_model_matches_its_equations(n_options):
    trials, parameters = random_trials(n_options, 9), random_parameters(n_options, n_options)
    assert len({model.name for model in MODELS}) == 34
    for model in MODELS:
        expected = slow_probabilities(model.name, parameters, trials)
        found = Likelihood(model, parameters, trials)
        np.testing.assert_allclose(found.probabilities(), expected, rtol=1e-9, err_msg=model.name)
        assert found.nll == pytest.approx(-np.log(expected[range(9), trials.choices]).sum())


@pytest.mark.parametrize("n_options", [2, 3, 4, 5])
def test_gradients_match_finite_differences(n_options):
    trials = random_trials(n_options, 80)
    for seed, model in enumerate(MODELS):
        at, slots = random_parameters(n_options, seed), model.slots(n_options)
        steps = 1e-6 * (slots == np.arange(slots.max() + 1)[:, None])
        expected = [
            (Likelihood(model, at + step, trials).nll - Likelihood(model, at - step, trials).nll)
            / 2e-6
            for step in steps
        ]
        found = Likelihood(model, at, trials).gradient()
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, err_msg=model.name)


@pytest.mark.parametrize("name", ["SPK-SR-B-L", "SPK-SRM-B-L", "PPM-SR-B-NL"])
def test_the_searched_surface_has_the_right_height_and_hessian(name):
    model, trials, scale = model_named(name), random_trials(3, 80), RateScale(80)
    surface, slots = build_surface(model, trials, scale), model.slots(3)
    parameters = model.restrict(random_parameters(3))
    point = parameters.copy()
    point[[0, 2]] = scale.position(point[[0, 2]])
    size = model.n_parameters(3)

    def derivatives(at):
        gradient, hessian = np.empty(size), np.empty((size, size))
        value = height(surface, at, slots)
        differentiate(surface.work, at, slots, gradient, hessian)
        return value, gradient, hessian

    value, _, hessian = derivatives(point)
    assert value == pytest.approx(Likelihood(model, parameters, trials).nll, abs=0.005)
    steps = 1e-6 * (slots == np.arange(size)[:, None])
    expected = [(derivatives(point + h)[1] - derivatives(point - h)[1]) / 2e-6 for h in steps]
    np.testing.assert_allclose(hessian, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("gap", [1, 14, 16, 1e4])
def test_far_tails_are_exact(gap):
    features = np.array([[gap, 0], [gap + math.sqrt(2), 0]])
    trace = sensory_trace(features, np.zeros(1), sensory_memory(1, 2))
    z = (gap + math.sqrt(2) / 2) / 0.5
    assert trace[0, 0, :, -1] == pytest.approx(log_ndtr([z, -z]), rel=1e-11, abs=1e-15)


def test_the_corners_of_the_bounds_are_finite():
    trials, rng = random_trials(3, 200), np.random.default_rng(0)
    for model in MODELS:
        for _ in range(4):
            found = Likelihood(model, np.choose(rng.integers(2, size=7), bounds(3)), trials)
            assert np.isfinite([found.nll, *found.gradient(), found.accuracy()]).all()


def test_an_impossible_choice_costs_its_full_log_odds():
    trials = two_options([0, 0, 1], [1, 1, 1], [(100, 0), (100 + math.sqrt(2), 0), (0, 0)])
    found = Likelihood(model_named("PPM-S-NB-NL"), np.zeros(6), trials)
    assert found.nll == pytest.approx(2 * math.log(2) - log_ndtr(-200 - math.sqrt(2)))


def test_a_prediction_uses_only_earlier_trials():
    trials, other = random_trials(3, 30), random_trials(3, 30, seed=1)
    spliced = [np.concatenate([a[:20], b[20:]]) for a, b in zip(trials[1:], other[1:], strict=True)]
    first, second = (
        Likelihood(MODELS[0], random_parameters(3), one).probabilities()
        for one in (trials, Trials(trials.options, *spliced))
    )
    assert np.array_equal(first[:21], second[:21])
    assert not np.allclose(first[21], second[21])


def test_a_missed_trial_is_as_if_it_never_happened():
    trials, at = random_trials(3, 30), [0, 7, 7]
    gapped = Trials(
        trials.options,
        np.insert(trials.choices, at, MISSED),
        np.insert(trials.outcomes, at, np.nan),
        np.insert(trials.features, at, 99, axis=0),
    )
    parameters = random_parameters(3)
    assert (
        Likelihood(MODELS[0], parameters, gapped).nll
        == Likelihood(MODELS[0], parameters, trials).nll
    )


def test_parameter_counts_are_the_papers():
    counts = {
        "SPK-SR-B-L": 6,
        "SPK-S-B-NL": 3,
        "PPM-SRM-NB-NL": 1,
        "BiasOnly": 1,
        "SensoryChaser": 1,
    }
    assert {name: model_named(name).n_parameters(2) for name in counts} == counts
    assert model_named("SPK-SR-B-L").n_parameters(3) == 7


def test_one_model_contains_another_exactly_when_it_can_imitate_it():
    trials, parameters = random_trials(3, 20), random_parameters(3)
    for inner in MODELS:
        original = Likelihood(inner, parameters, trials)
        for outer in MODELS:
            imitation = Likelihood(outer, inner.embed(original.parameters), trials)
            assert outer.contains(inner) == (abs(imitation.nll - original.nll) < 1e-9)
