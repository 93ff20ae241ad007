"""Maximum-likelihood fits of every model to one person."""

import math
from typing import NamedTuple

import numpy as np

from rtdecode.strategy.likelihood import Likelihood
from rtdecode.strategy.models import StrategyModel, applicable_models
from rtdecode.strategy.search import search
from rtdecode.strategy.surface import RATE_ENTRIES, RateScale, build_surface
from rtdecode.strategy.trials import Trials


class Fit(NamedTuple):
    model: StrategyModel
    parameters: np.ndarray
    nll: float
    bic: float
    accuracy: float


def fit_person(trials: Trials) -> list[Fit]:
    """One fit for each model that applies. Every figure comes from the exact likelihood."""
    trials = trials.answered()
    models = applicable_models(trials.features is not None)
    scale = RateScale(len(trials.choices))
    points: dict[StrategyModel, np.ndarray] = {}
    for chaser in (False, True):
        if family := [model for model in models if model.chaser == chaser]:
            points |= search(build_surface(family[0], trials, scale), family)
    fits: dict[StrategyModel, Fit] = {}
    for model in reversed(models):
        parameters = points[model].copy()
        parameters[RATE_ENTRIES] = scale.rate(parameters[RATE_ENTRIES])
        fits[model] = _score(model, parameters, trials)
    # Rounding and interpolation must never leave a model behind one that it contains.
    for model in models:
        best = min((fits[m] for m in models if model.contains(m)), key=lambda fit: fit.nll)
        parameters = model.restrict(best.model.embed(best.parameters))
        bic = _bic(model, best.nll, trials)
        fits[model] = Fit(model, parameters, best.nll, bic, best.accuracy)
    return [fits[model] for model in models]


def _score(model: StrategyModel, parameters: np.ndarray, trials: Trials) -> Fit:
    likelihood = Likelihood(model, parameters, trials)
    bic = _bic(model, likelihood.nll, trials)
    return Fit(model, likelihood.parameters, likelihood.nll, bic, likelihood.accuracy())


def _bic(model: StrategyModel, nll: float, trials: Trials) -> float:
    return 2 * nll + model.n_parameters(len(trials.options)) * math.log(len(trials.choices))
