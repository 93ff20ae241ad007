"""The decision module: from the two modules' log scores to choice probabilities.

`utility` and `with_lapse` take arrays here, and scalars in the kernel of `derivatives.py`.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from rtdecode.strategy.models import BIAS, KAPPA_R, KAPPA_S, LAPSE


@register_jitable
def utility(sensory: Any, kappa_s: Any, reward: Any, kappa_r: Any) -> Any:
    return kappa_s * sensory + kappa_r * reward


@register_jitable
def with_lapse(share: Any, lapse: Any, n_options: int) -> Any:
    return (1 - lapse) * share + lapse / n_options


def choice_probabilities(
    sensory: np.ndarray, reward: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """[options, K] from log scores [options, K] and parameters [P, K] or [P, 1]."""
    shares = utility(sensory, parameters[KAPPA_S], reward, parameters[KAPPA_R])
    shares[1:] += parameters[BIAS:]
    shares -= shares.max(axis=0)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=0)
    return with_lapse(shares, parameters[LAPSE], len(shares))


def bias_probabilities(parameters: np.ndarray) -> np.ndarray:
    """π, from one parameter vector."""
    weights = np.exp(np.append(0, parameters[BIAS:]))
    return weights / weights.sum()
