"""Decision strategies: does a learner track rewards, what they see, or both?

Names load on first use, so that the live service pays only for the tracker.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtdecode.strategy.analysis import fit
    from rtdecode.strategy.live import StrategyTracker
    from rtdecode.strategy.selection import select_models
    from rtdecode.strategy.simulation import simulate
    from rtdecode.strategy.table import read_choices

__all__ = ["StrategyTracker", "fit", "read_choices", "select_models", "simulate"]

_HOMES = {
    "StrategyTracker": "live",
    "fit": "analysis",
    "read_choices": "table",
    "select_models": "selection",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
