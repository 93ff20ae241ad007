"""Names for array types, and array arithmetic that several packages need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


def log(probabilities: Floats | Bools) -> Floats:
    """The logarithm, with an exact zero as minus infinity."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities, dtype=np.float64)


def softmax(scores: Floats) -> Floats:
    """Over the last axis. SciPy's costs several times as much on rows this short."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}
