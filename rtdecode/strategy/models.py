"""The 34 models, each a restriction of one parameter vector."""

import difflib
import functools
import itertools
from typing import NamedTuple

import numpy as np

from streams.errors import InputError

MIN_OPTIONS, MAX_OPTIONS = 2, 5

# A parameter vector holds these, then the log bias of each later option over the first.
PARAMETERS = ("alpha_s", "kappa_s", "alpha_r", "kappa_r", "lapse")
ALPHA_S, KAPPA_S, ALPHA_R, KAPPA_R, LAPSE, BIAS = range(6)

# At a rate of exactly 1 the sensory variance vanishes, and the module stops preferring anything.
MAX_RATE = 0.999
MAX_KAPPA = 50.0
MAX_LOG_BIAS = 15.0

FACTORS = {
    "decision": ("SPK", "PPM"),
    "source": ("SR", "S", "R", "SRM"),
    "bias": ("B", "NB"),
    "lapse": ("L", "NL"),
}


class StrategyModel(NamedTuple):
    name: str
    sensory: bool = False
    reward: bool = False
    matched_rates: bool = False
    free_kappa: bool = False
    bias: bool = False
    lapse: bool = False
    chaser: bool = False

    @property
    def levels(self) -> dict[str, str]:
        """Its level of each factor. The two control models have none."""
        return dict(zip(FACTORS, self.name.split("-"), strict=True)) if "-" in self.name else {}

    @property
    def needs_features(self) -> bool:
        return self.sensory or self.chaser

    @property
    def can_be_sharp(self) -> bool:
        """A lapse excuses the errors of a near-certain rule, which makes the likelihood rugged."""
        return self.lapse and self.free_kappa

    @functools.cache  # noqa: B019 (models last as long as the process)
    def slots(self, n_options: int) -> np.ndarray:
        """For each entry of the parameter vector, which free parameter sets it, or -1."""
        free = np.array(
            [
                self.sensory,
                self.sensory and self.free_kappa,
                self.reward and not self.matched_rates,
                self.reward and self.free_kappa,
                self.lapse,
                *[self.bias] * (n_options - 1),
            ]
        )
        slots = np.where(free, np.cumsum(free) - 1, -1)
        if self.matched_rates:
            slots[ALPHA_R] = slots[ALPHA_S]
        return slots

    def free_entries(self, n_options: int) -> list[int]:
        """For each free parameter, the first entry of the parameter vector that it sets."""
        slots = self.slots(n_options).tolist()
        return [slots.index(slot) for slot in range(max(slots) + 1)]

    def n_parameters(self, n_options: int) -> int:
        return len(self.free_entries(n_options))

    def restrict(self, parameters: np.ndarray) -> np.ndarray:
        """Parameter vectors [..., P] with this model's constants and tied rates put in."""
        constants = np.zeros(parameters.shape[-1])
        constants[[KAPPA_S, KAPPA_R]] = self.needs_features, self.reward
        restricted = np.where(self.slots(len(constants) - BIAS + 1) >= 0, parameters, constants)
        if self.matched_rates:
            restricted[..., ALPHA_R] = restricted[..., ALPHA_S]
        return restricted

    def embed(self, parameters: np.ndarray) -> np.ndarray:
        """The same learner, written so that any model containing this one keeps it."""
        embedded = parameters.copy()
        if self.sensory != self.reward:
            embedded[[ALPHA_S, ALPHA_R]] = parameters[ALPHA_S if self.sensory else ALPHA_R]
        return embedded

    def contains(self, other: "StrategyModel") -> bool:
        """Whether some setting of this model's parameters gives each setting of `other`."""
        same_modules = (self.sensory, self.reward) == (other.sensory, other.reward)
        needs_two_rates = other.sensory and other.reward and not other.matched_rates
        return (
            self.chaser == other.chaser
            and self.sensory >= other.sensory
            and self.reward >= other.reward
            and self.bias >= other.bias
            and self.lapse >= other.lapse
            and (self.free_kappa or (same_modules and not other.free_kappa))
            and not (self.matched_rates and needs_two_rates)
        )


BIAS_ONLY = StrategyModel("BiasOnly", bias=True)
MODELS = (
    *(
        StrategyModel(
            f"{decision}-{source}-{bias}-{lapse}",
            sensory="S" in source,
            reward="R" in source,
            matched_rates=source == "SRM",
            free_kappa=decision == "SPK",
            bias=bias == "B",
            lapse=lapse == "L",
        )
        for decision, source, bias, lapse in itertools.product(*FACTORS.values())
    ),
    BIAS_ONLY,
    StrategyModel("SensoryChaser", lapse=True, chaser=True),
)


def applicable_models(has_features: bool) -> list[StrategyModel]:
    return [model for model in MODELS if has_features or not model.needs_features]


def model_named(name: str) -> StrategyModel:
    by_name = {model.name.upper(): model for model in MODELS}
    if name.upper() not in by_name:
        nearest = difflib.get_close_matches(name.upper(), by_name, n=1, cutoff=0)[0]
        raise InputError(f"There is no model {name!r}. Did you mean {by_name[nearest].name}?")
    return by_name[name.upper()]


def factor_members(models: list[StrategyModel]) -> dict[str, dict[str, list[int]]]:
    """Factor -> level -> positions in `models`. A factor left with one level decides nothing."""
    members: dict[str, dict[str, list[int]]] = {}
    for position, model in enumerate(models):
        for factor, level in model.levels.items():
            members.setdefault(factor, {}).setdefault(level, []).append(position)
    return {factor: levels for factor, levels in members.items() if len(levels) > 1}


def bounds(n_options: int) -> np.ndarray:
    """The least and greatest value of each parameter, as [2, P]."""
    rate, kappa = (0, MAX_RATE), (-MAX_KAPPA, MAX_KAPPA)
    biases = [(-MAX_LOG_BIAS, MAX_LOG_BIAS)] * (n_options - 1)
    return np.array([rate, kappa, rate, kappa, (0, 1), *biases]).T.copy()
