import math

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks import strategy_baseline
from benchmarks.strategy_accuracy import LEARNERS
from rtdecode import strategy
from rtdecode.strategy.fitting import fit_person
from rtdecode.strategy.likelihood import Likelihood
from rtdecode.strategy.models import ALPHA_R, ALPHA_S, KAPPA_R, KAPPA_S, bounds
from rtdecode.strategy.trials import Trials
from tests.support.strategy import random_trials


def learner(name="SPK-SR-B-L", **settings):
    return strategy.simulate(name, subjects=1, **settings).people["1"]


AWKWARD = {
    "a learner": lambda: learner(trials=200),
    "guessing among five": lambda: random_trials(5, 60),
    "one trial": lambda: random_trials(3, 1),
    "two trials": lambda: random_trials(2, 2),
    "always the same": lambda: Trials(("a", "b"), np.zeros(40, int), np.ones(40), np.ones((40, 2))),
    "features far apart": lambda: random_trials(2, 50)._replace(
        features=random_trials(2, 50).features * [1e-9, 1e-9] + [1e3, 0]
    ),
    "a perfect chaser": lambda: learner("SensoryChaser", trials=80, parameters={"lapse": 0}),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_fits_are_exact_in_bounds_and_never_behind_a_nested_model(case):
    trials = AWKWARD[case]()
    fits, n = fit_person(trials), len(trials.options)
    assert len(fits) == 34
    low, high = bounds(n)
    for fit in fits:
        exact = Likelihood(fit.model, fit.parameters, trials)
        assert (fit.nll, fit.accuracy) == pytest.approx((exact.nll, exact.accuracy()))
        penalty = fit.model.n_parameters(n) * math.log(len(trials.choices))
        assert fit.bic == pytest.approx(2 * fit.nll + penalty)
        assert np.all((low <= fit.parameters) & (fit.parameters <= high))
        assert all(fit.nll <= other.nll for other in fits if fit.model.contains(other.model))


def test_bias_only_finds_the_share_of_choices():
    trials = random_trials(4, 100)
    shares = np.bincount(trials.choices) / 100
    fit = next(fit for fit in fit_person(trials) if fit.model.name == "BiasOnly")
    assert fit.nll == pytest.approx(-100 * shares @ np.log(shares))
    assert fit.accuracy == shares.max()


def test_descending_the_exact_likelihood_gains_nothing():
    trials = learner()
    for fit in fit_person(trials):
        slots, entries = fit.model.slots(3), fit.model.free_entries(3)

        def objective(free, model=fit.model, slots=slots):
            likelihood = Likelihood(model, free[slots], trials)
            return likelihood.nll, likelihood.gradient()

        polished = minimize(
            objective, fit.parameters[entries], jac=True, bounds=bounds(3).T[entries]
        )
        assert fit.nll < polished.fun + 0.002, fit.model.name


@pytest.mark.parametrize("experiment", [1, 2])
def test_no_fit_is_worse_than_the_papers_procedure(experiment):
    trials = learner("SPK-R-NB-L", experiment=experiment, trials=150)
    theirs = strategy_baseline.fit_all(trials)
    assert [
        fit.model.name for fit in fit_person(trials) if fit.nll > theirs[fit.model.name] + 0.01
    ] == []


def test_finds_a_minimum_at_a_rate_of_zero_that_needs_another_bias():
    trials = learner("SPK-R-NB-L", seed=1000)
    fit = next(fit for fit in fit_person(trials) if fit.model.name == "PPM-SR-B-NL")
    assert fit.nll <= Likelihood(fit.model, [0, 1, 0.1, 1, 0, -0.45, -0.63], trials).nll


@pytest.mark.parametrize("name", LEARNERS)
def test_a_cohort_reveals_its_source_and_parameters(name):
    simulation = strategy.simulate(name, subjects=24, trials=950, seed=7)
    analysis = strategy.fit(simulation.people, jobs=1)
    source = analysis.factors["source"][simulation.model.levels["source"]]
    assert min(source.exceedance, source.protected_exceedance) > 0.99
    at = analysis.models.index(simulation.model)
    fitted = np.array([fits[at].parameters for fits in analysis.fits.values()])
    true = np.array(list(simulation.parameters.values()))
    for entry in (ALPHA_S, KAPPA_S, ALPHA_R, KAPPA_R):
        if simulation.model.slots(3)[entry] >= 0:
            assert np.median(np.abs(fitted[:, entry] / true[:, entry] - 1)) < 0.2
            assert np.corrcoef(fitted[:, entry], true[:, entry])[0, 1] > 0.6
