"""The likelihood of all 34 models. Parameter vectors are laid out as in `models.py`."""

import numpy as np

from rtdecode.strategy.decision import choice_probabilities
from rtdecode.strategy.derivatives import against_choice, differentiate, evaluate, workspace
from rtdecode.strategy.models import ALPHA_R, ALPHA_S, KAPPA_R, KAPPA_S, StrategyModel
from rtdecode.strategy.reward import reward_memory, reward_trace
from rtdecode.strategy.sensory import chaser_trace, sensory_memory, sensory_trace
from rtdecode.strategy.trials import Trials
from streams.errors import InputError


def sensory_traces(model: StrategyModel, trials: Trials, rates: np.ndarray) -> np.ndarray:
    if not model.needs_features:
        return _indifferent(trials, rates)
    if trials.features is None:
        raise InputError(f"{model.name} needs a feature for each option.")
    if model.chaser:
        return chaser_trace(trials.features).repeat(len(rates), axis=0)
    return sensory_trace(trials.features, rates, sensory_memory(len(rates), len(trials.options)))


def reward_traces(model: StrategyModel, trials: Trials, rates: np.ndarray) -> np.ndarray:
    if not model.reward:
        return _indifferent(trials, rates)
    memory = reward_memory(len(rates), len(trials.options))
    return reward_trace(trials.choices, trials.outcomes, rates, memory)


def _indifferent(trials: Trials, rates: np.ndarray) -> np.ndarray:
    return np.zeros((len(rates), 2, len(trials.options), len(trials.choices) + 1))


class Likelihood:
    """One model at one parameter vector, on one person's answered trials."""

    def __init__(self, model: StrategyModel, parameters: np.ndarray, trials: Trials) -> None:
        self.model = model
        self.parameters = model.restrict(np.asarray(parameters, dtype=float))
        self.trials = trials = trials.answered()
        self._sensory = sensory_traces(model, trials, self.parameters[[ALPHA_S]])[0, ..., :-1]
        self._reward = reward_traces(model, trials, self.parameters[[ALPHA_R]])[0, ..., :-1]
        self._work = workspace(trials.choices, len(trials.options))
        self._work.design[[KAPPA_S, ALPHA_S]] = against_choice(self._sensory, trials.choices)
        self._work.design[[KAPPA_R, ALPHA_R]] = against_choice(self._reward, trials.choices)
        self.nll: float = evaluate(self._work, self.parameters)

    def gradient(self) -> np.ndarray:
        """Of the NLL, in the free parameters. `StrategyModel.slots` gives their order."""
        slots = self.model.slots(len(self.trials.options))
        size = slots.max() + 1
        gradient = np.empty(size)
        differentiate(self._work, self.parameters, slots, gradient, np.empty((size, size)))
        return gradient

    def probabilities(self) -> np.ndarray:
        """[trials, options], each row from earlier trials only."""
        return choice_probabilities(self._sensory[0], self._reward[0], self.parameters[:, None]).T

    def accuracy(self) -> float:
        """How often the likeliest option was chosen. Tied options share the credit."""
        probabilities = self.probabilities().T
        best = probabilities >= probabilities.max(axis=0) - 1e-9
        chosen = best[self.trials.choices, np.arange(best.shape[1])]
        return float(np.mean(chosen / best.sum(axis=0)))
