"""Tracks one learner's strategy trial by trial, at a constant cost."""

from collections.abc import Mapping

import msgspec
import numpy as np

from rtdecode.strategy.models import MAX_OPTIONS, MIN_OPTIONS, applicable_models, factor_members
from rtdecode.strategy.particles import RATES, Particles
from rtdecode.strategy.reward import reward_memory, reward_trace
from rtdecode.strategy.sensory import MAX_FEATURE, chaser_trace, sensory_memory, sensory_trace
from streams.errors import InputError
from streams.messages import Choice, Strategy


class _Posterior:
    """The belief about one learner, for one set of options."""

    def __init__(self, options: list[str], has_features: bool) -> None:
        self.options = options
        self.has_features = has_features
        self.particles = Particles(applicable_models(has_features), len(options))
        self.factors = factor_members(self.particles.models)
        self.answered = np.array(0)
        self.sensory_memory = sensory_memory(len(RATES), len(options))
        self.reward_memory = reward_memory(len(RATES), len(options))
        self.sensory = np.zeros((len(options), len(RATES) + 1))
        self.reward = np.zeros((len(options), len(RATES)))
        self.predict()

    def arrays(self) -> dict[str, np.ndarray]:
        """All that changes, by reference."""
        own = "answered", "sensory_memory", "reward_memory", "sensory", "reward"
        filtered = "latent", "weights", "log_mass"
        return {name: getattr(self, name) for name in own} | {
            name: getattr(self.particles, name) for name in filtered
        }

    def predict(self) -> None:
        self.predictions = self.particles.predict(self.sensory, self.reward)

    def observe(self, choice: str, outcome: float, features: dict[str, float] | None) -> None:
        chosen = self.options.index(choice)
        self.answered += 1
        self.particles.observe(self.predictions[chosen], int(self.answered))
        trial = np.array([chosen]), np.array([outcome], dtype=float)
        self.reward = reward_trace(*trial, RATES, self.reward_memory)[:, 0, :, -1].T
        if features:
            shown = np.array([[features[option] for option in self.options]], dtype=float)
            traces = sensory_trace(shown, RATES, self.sensory_memory), chaser_trace(shown)
            self.sensory = np.concatenate(traces)[:, 0, :, -1].T
        self.predict()

    def summary(self, trial: int) -> Strategy:
        log_mass = self.particles.log_mass
        by_model = self.particles.average(self.predictions)
        chances = (by_model * np.exp(log_mass - log_mass.max())).sum(axis=1)
        return Strategy(
            trial=trial,
            next_choice=dict(zip(self.options, (chances / chances.sum()).tolist(), strict=True)),
            models=_shares({m.name: log_mass[k] for k, m in enumerate(self.particles.models)}),
            factors={
                factor: _shares(
                    {name: np.logaddexp.reduce(log_mass[at]) for name, at in levels.items()}
                )
                for factor, levels in self.factors.items()
            },
        )


def _shares(log_masses: dict[str, float]) -> dict[str, float]:
    masses = np.exp(np.array(list(log_masses.values())) - max(log_masses.values()))
    return dict(zip(log_masses, (masses / masses.sum()).tolist(), strict=True))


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
            arrays |= {name: array.copy() for name, array in posterior.arrays().items()}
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
    for name, array in posterior.arrays().items():
        array[...] = arrays[name].reshape(array.shape)
    posterior.particles.refresh()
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
