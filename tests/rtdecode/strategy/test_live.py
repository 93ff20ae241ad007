import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.strategy_accuracy import FIXED_LEARNERS, likeliest, track
from rtdecode import strategy
from rtdecode.strategy import StrategyTracker
from rtdecode.strategy.likelihood import Likelihood
from rtdecode.strategy.models import model_named
from streams.errors import InputError
from streams.messages import Choice
from tests.support.strategy import random_trials


def beliefs(messages, tracker=None):
    tracker = tracker or StrategyTracker()
    return [tracker.update(message) for message in messages]


@pytest.mark.parametrize("name", FIXED_LEARNERS)
def test_names_the_source_after_300_trials(name):
    simulation = strategy.simulate(
        name, subjects=7, trials=300, seed=7, parameters=FIXED_LEARNERS[name]
    )
    last, losses = track(simulation)
    named = [likeliest(belief.factors["source"]) for belief in last]
    assert named.count(simulation.model.levels["source"]) / len(named) >= 0.85
    assert losses[:, 200:].mean() <= 0.02


def test_predicts_a_whole_session_almost_as_well_as_the_generating_model():
    _, losses = track(strategy.simulate("SPK-SR-NB-L", subjects=3, seed=7))
    assert 0 < losses.mean() <= 0.02


def test_posterior_odds_match_integrals_of_the_offline_likelihood():
    trials = strategy.simulate("PPM-R-NB-NL", experiment=1, subjects=1, trials=100).people["1"]
    odds = (quantiles := (np.arange(400) + 0.5) / 400) / (1 - quantiles)
    rates = 1 / (1 + np.e / odds)

    def evidence(name, vectors):
        return np.mean([np.exp(-Likelihood(model_named(name), v, trials).nll) for v in vectors])

    rewarded = evidence("PPM-R-NB-NL", [[0, 0, rate, 0, 0, 0] for rate in rates])
    biased = evidence("BiasOnly", [[0, 0, 0, 0, 0, 0.4 * np.log(o)] for o in odds])
    models = beliefs(trials.messages())[-1].models
    found = models["PPM-R-NB-NL"] / models["BiasOnly"]
    assert np.log(found) == pytest.approx(np.log(rewarded / biased), abs=0.25)


@pytest.mark.parametrize("name", ["BiasOnly", "SensoryChaser"])
def test_recognises_the_controls(name):
    last, _ = track(strategy.simulate(name, subjects=1, trials=200))
    assert likeliest(last[0].models) == name


@pytest.mark.parametrize("n_options", [2, 3, 4, 5])
def test_publishes_probabilities_even_for_absurd_features(n_options):
    trials = random_trials(n_options, 25)
    trials.features[:] *= 1e-12
    trials.features[:, 0] += 1e6 * (np.arange(25) < 20)
    for number, belief in enumerate(beliefs(trials.messages()), start=1):
        assert belief.trial == number
        assert (len(belief.models), len(belief.next_choice)) == (34, n_options)
        for shares in (belief.models, belief.next_choice, *belief.factors.values()):
            assert sum(shares.values()) == pytest.approx(1)


def test_without_features_it_claims_nothing_about_the_source():
    belief = beliefs(random_trials(3, 5)._replace(features=None).messages())[-1]
    assert len(belief.models) == 9
    assert list(belief.factors) == ["decision", "bias", "lapse"]


def test_missed_trials_and_the_order_of_options_change_nothing():
    messages = random_trials(3, 20).messages()
    missed = Choice(options=["c", "a", "b"])
    shuffled = [replace(message, options=missed.options) for message in messages]
    found = beliefs([missed, *shuffled[:9], missed, *shuffled[9:]])[-1]
    assert found == replace(beliefs(messages)[-1], trial=22)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choice": "z"}, "not one of the options"),
        ({"outcome": 5.0}, "Send 1 for a success"),
        ({"outcome": None}, "Send 1 for a success"),
        ({"options": ["a", "a"]}, "different options"),
        ({"options": ["a", "b", "c"], "choice": None}, "start a new participant"),
        ({"features": None}, "Earlier trials had features"),
        ({"features": {"a": 1.0}}, "Send one for each"),
        ({"features": {"a": 1.0, "b": float("nan")}}, "The feature of 'b' is nan"),
    ],
)
def test_a_bad_trial_is_refused_and_changes_nothing(change, message):
    first, second = random_trials(2, 2).messages()
    tracker = StrategyTracker()
    tracker.update(first)
    with pytest.raises(InputError, match=message):
        tracker.update(replace(second, **change))
    assert tracker.update(second) == beliefs([first, second])[-1]


@pytest.mark.parametrize("at", [0, 1, 30])
def test_a_restored_tracker_continues_exactly_and_its_state_never_grows(at):
    messages, tracker = random_trials(3, 45).messages(), StrategyTracker()
    beliefs(messages[:at], tracker)
    saved = tracker.to_arrays()
    expected = beliefs(messages[at:], tracker)
    assert beliefs(messages[at:], StrategyTracker.from_arrays(saved)) == expected
    assert all(array.shape == tracker.to_arrays()[name].shape for name, array in saved.items())


def test_a_damaged_state_is_refused():
    tracker = StrategyTracker()
    beliefs(random_trials(2, 1).messages(), tracker)
    with pytest.raises(InputError, match="damaged"):
        StrategyTracker.from_arrays(tracker.to_arrays() | {"weights": np.ones(3)})


def test_warming_up_compiles_all_that_an_update_needs_and_stays_light():
    script = """
import sys
from rtdecode.strategy import live
live.warm_up()
trial = live.Choice(options=["a", "b"], choice="a", outcome=1, features={"a": 1, "b": 2})
live.StrategyTracker().update(trial)
assert len(live.sensory_trace.signatures) == len(live.reward_trace.signatures) == 1
assert not {"matplotlib", "pandas", "sklearn", "joblib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
