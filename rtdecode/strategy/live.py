"""Tracks one learner's strategy trial by trial, at a constant cost."""

from collections.abc import Mapping

import msgspec
import numpy as np

from rtdecode.strategy.decision import choice_probabilities
from rtdecode.strategy.hypotheses import RATES, hypotheses
from rtdecode.strategy.models import MAX_OPTIONS, MIN_OPTIONS, factor_members
from rtdecode.strategy.reward import reward_memory, reward_trace
from rtdecode.strategy.sensory import MAX_FEATURE, chaser_trace, sensory_memory, sensory_trace
from streams.errors import InputError
from streams.messages import Choice, Strategy

_TINY = np.finfo(float).tiny


class _Posterior:
    """Bayes' rule over every hypothesis, for one set of options."""

    ARRAYS = ("log_weights", "sensory_memory", "reward_memory", "sensory", "reward")

    def __init__(self, options: list[str], has_features: bool) -> None:
        self.options = options
        self.has_features = has_features
        self.space = hypotheses(len(options), has_features)
        self.factors = factor_members(self.space.models)
        self.log_weights = self.space.log_prior.copy()
        self.sensory_memory = sensory_memory(len(RATES), len(options))
        self.reward_memory = reward_memory(len(RATES), len(options))
        self.sensory = np.zeros((len(options), len(RATES) + 1))
        self.reward = np.zeros((len(options), len(RATES)))
        self.predict()

    def predict(self) -> None:
        self.predictions = choice_probabilities(
            self.sensory.take(self.space.sensory_rows, axis=1),
            self.reward.take(self.space.reward_rows, axis=1),
            self.space.parameters,
        )

    def observe(self, choice: str, outcome: float, features: dict[str, float] | None) -> None:
        chosen = self.options.index(choice)
        # A probability that underflowed costs 708 nats, which keeps every weight finite.
        self.log_weights += np.log(np.maximum(self.predictions[chosen], _TINY))
        self.log_weights -= self.log_weights.max()
        trial = np.array([chosen]), np.array([outcome], dtype=float)
        self.reward = reward_trace(*trial, RATES, self.reward_memory)[:, 0, :, -1].T
        if features:
            shown = np.array([[features[option] for option in self.options]], dtype=float)
            traces = sensory_trace(shown, RATES, self.sensory_memory), chaser_trace(shown)
            self.sensory = np.concatenate(traces)[:, 0, :, -1].T
        self.predict()

    def summary(self, trial: int) -> Strategy:
        # Weights under e^-300 count as e^-300: subnormal numbers would slow late updates.
        weights = np.exp(np.maximum(self.log_weights, -300))
        masses = np.add.reduceat(weights, self.space.edges[:-1])
        return Strategy(
            trial=trial,
            next_choice=_shares(self.options, np.einsum("ik,k->i", self.predictions, weights)),
            models=_shares([model.name for model in self.space.models], masses),
            factors={
                factor: _shares(
                    list(levels), np.array([masses[at].sum() for at in levels.values()])
                )
                for factor, levels in self.factors.items()
            },
        )


def _shares(names: list[str], masses: np.ndarray) -> dict[str, float]:
    return dict(zip(names, (masses / masses.sum()).tolist(), strict=True))


class StrategyTracker:
    """The first answered trial fixes the options, and whether trials have features."""

    def __init__(self) -> None:
        self._trials = 0
        self._posterior: _Posterior | None = None

    def update(self, choice: Choice) -> Strategy:
        """The belief after this trial. A missed trial is counted and teaches nothing."""
        _check_trial(choice)
        posterior = self._posterior or _Posterior(sorted(choice.options), bool(choice.features))
        _check_same_task(choice, posterior)
        if choice.choice is not None and choice.outcome is not None:
            posterior.observe(choice.choice, choice.outcome, choice.features)
            self._posterior = posterior
        self._trials += 1
        return posterior.summary(self._trials)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"trials": np.array(self._trials)}
        if posterior := self._posterior:
            task = msgspec.json.encode((posterior.options, posterior.has_features))
            arrays["task"] = np.frombuffer(task, dtype=np.uint8)
            arrays |= {name: getattr(posterior, name).copy() for name in posterior.ARRAYS}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "StrategyTracker":
        tracker = cls()
        try:
            tracker._trials = int(arrays["trials"])
            if "task" in arrays:
                tracker._posterior = _restore(arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The saved state of the strategy tracker is damaged: {error}"
            ) from None
        return tracker


def _restore(arrays: Mapping[str, np.ndarray]) -> _Posterior:
    options, has_features = msgspec.json.decode(
        arrays["task"].tobytes(), type=tuple[list[str], bool]
    )
    _check_trial(Choice(options=options))
    posterior = _Posterior(options, has_features)
    for name in posterior.ARRAYS:
        getattr(posterior, name)[:] = arrays[name].reshape(getattr(posterior, name).shape)
    posterior.predict()
    return posterior


def _check_trial(trial: Choice) -> None:
    options = trial.options
    if len(set(options)) != len(options) or not MIN_OPTIONS <= len(options) <= MAX_OPTIONS:
        raise InputError(
            f"A choice needs {MIN_OPTIONS} to {MAX_OPTIONS} different options, not {options}."
        )
    if trial.choice is None:
        return
    if trial.choice not in options:
        raise InputError(f"The choice {trial.choice!r} is not one of the options {options}.")
    if trial.outcome not in (0, 1):
        raise InputError(f"The outcome is {trial.outcome}. Send 1 for a success, 0 for a failure.")
    if trial.features and set(trial.features) != set(options):
        raise InputError(
            f"The features are for {list(trial.features)}. Send one for each of {options}."
        )
    for option, value in (trial.features or {}).items():
        if not abs(value) <= MAX_FEATURE:
            raise InputError(f"The feature of {option!r} is {value}, not within ±{MAX_FEATURE:g}.")


def _check_same_task(trial: Choice, posterior: _Posterior) -> None:
    fix = "Keep to one task, or start a new participant."
    if sorted(trial.options) != posterior.options:
        raise InputError(f"The options were {posterior.options} and are now {trial.options}. {fix}")
    if trial.choice is not None and bool(trial.features) != posterior.has_features:
        had, has = ("", "none") if posterior.has_features else ("no ", "some")
        raise InputError(f"Earlier trials had {had}features and this one has {has}. {fix}")


def warm_up() -> None:
    """Compiles the kernels that `StrategyTracker.update` needs."""
    sensory_trace(np.zeros((1, 2)), RATES, sensory_memory(len(RATES), 2))
    reward_trace(np.zeros(1, dtype=int), np.zeros(1), RATES, reward_memory(len(RATES), 2))
