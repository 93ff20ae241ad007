"""Parameter vectors under the names that users read and type."""

from collections.abc import Mapping, Sequence

import numpy as np

from rtdecode.strategy.decision import bias_probabilities
from rtdecode.strategy.models import (
    ALPHA_R,
    ALPHA_S,
    BIAS,
    PARAMETERS,
    StrategyModel,
    bounds,
)
from streams.errors import InputError


def parameter_names(options: Sequence[str]) -> list[str]:
    return [*PARAMETERS, *(f"bias_{option}" for option in options)]


def named_values(
    model: StrategyModel, parameters: np.ndarray, options: Sequence[str]
) -> dict[str, float]:
    """Biases are probabilities. The rate of a module that the model leaves out is NaN."""
    values = np.append(parameters[:BIAS], bias_probabilities(parameters))
    values[[ALPHA_S, ALPHA_R]] += np.where([model.sensory, model.reward], 0, np.nan)
    return dict(zip(parameter_names(options), values.tolist(), strict=True))


def with_values(
    model: StrategyModel,
    parameters: np.ndarray,
    options: Sequence[str],
    values: Mapping[str, float],
) -> np.ndarray:
    """`parameters` with some replaced. Options given no bias share what the others leave."""
    names, slots = parameter_names(options), model.slots(len(options))
    is_free = [*(slots[:BIAS] >= 0), *[model.bias] * len(options)]
    free = [name for name, flag in zip(names, is_free, strict=True) if flag]
    for name in values:
        if name not in free:
            raise InputError(f"{model.name} has no parameter {name!r}. It has {', '.join(free)}.")
    if model.matched_rates and len({values[n] for n in ("alpha_s", "alpha_r") if n in values}) > 1:
        raise InputError(f"{model.name} has one learning rate. Set only alpha_s.")
    changed = parameters.copy()
    for name, slot, (low, high) in zip(PARAMETERS, slots, bounds(len(options)).T, strict=False):
        if name in values:
            if not low <= values[name] <= high:
                raise InputError(f"{name} is {values[name]:g}. It must be {low:g} to {high:g}.")
            changed[slots == slot] = values[name]
    if any(name in values for name in names[BIAS:]):
        biases = np.array([values.get(name, 0.0) for name in names[BIAS:]])
        unset = np.array([name not in values for name in names[BIAS:]])
        biases[unset] = (1 - biases.sum()) / max(unset.sum(), 1)
        if not (biases.min() > 0 and abs(biases.sum() - 1) < 0.011):
            raise InputError("Biases are probabilities: each must be above 0, and their sum 1.")
        changed[BIAS:] = np.log(biases[1:] / biases[0])
    return changed
