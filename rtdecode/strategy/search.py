"""The multi-start search for each model's best point.

A model that fits badly, or has a lapse, often has many local minima. So each model keeps drawing
starts until several agree, and hands each new best point to the models next to it in the family.
"""

import functools

import numpy as np

from rtdecode.strategy.models import StrategyModel
from rtdecode.strategy.newton import descend
from rtdecode.strategy.starts import Starts
from rtdecode.strategy.surface import Surface

_SAME_MINIMUM = 0.003
_MAX_ROUNDS = 16
_AGREEING = 4
_AGREEING_IF_RUGGED = 8


@functools.cache
def _neighbours(models: tuple[StrategyModel, ...]) -> dict[StrategyModel, list[StrategyModel]]:
    """Pairs in which one model contains the other, with no third between them."""
    inside = np.array([[a != b and a.contains(b) for b in models] for a in models])
    direct = inside & ~(inside @ inside)
    return {
        model: [models[k] for k in np.flatnonzero(row)]
        for model, row in zip(models, direct | direct.T, strict=True)
    }


class _Candidate:
    """One model's progress."""

    def __init__(self, model: StrategyModel, surface: Surface, starts: Starts) -> None:
        self.model, self.surface, self.starts = model, surface, starts
        self.nll = np.inf
        self.point = np.zeros(surface.bounds.shape[1])
        self.offers: dict[StrategyModel, np.ndarray] = {}
        self.minima = np.empty(0)
        self.rounds = 0

    @property
    def settled(self) -> bool:
        needed = _AGREEING_IF_RUGGED if self.model.can_be_sharp else _AGREEING
        agreeing = int(np.count_nonzero(self.minima < self.nll + _SAME_MINIMUM))
        return self.rounds == _MAX_ROUNDS or agreeing >= needed

    def advance(self) -> bool:
        """Runs one round of descents, and says whether it found a new minimum."""
        before = self.nll
        if self.offers:
            self._try(np.array(list(self.offers.values())))
            self.offers = {}
        if not self.settled:
            self.minima = np.append(self.minima, self._try(self.starts.fresh(self.model)))
            self._try(self.starts.around(self.model, self.point))
            self._try(self.starts.strict_rules(self.model, self.nll))
            if self.rounds == 0:
                self._try(self.starts.at_ends(self.model, self.point))
            self.rounds += 1
        return self.nll < before - _SAME_MINIMUM

    def _try(self, points: np.ndarray) -> np.ndarray:
        if not len(points):
            return points
        points = self.model.restrict(points.clip(*self.surface.bounds))
        slots = self.model.slots(len(self.surface.work.shares) + 1)
        values = descend(self.surface, points, slots, self.nll)
        if values.min() < self.nll:
            self.nll, self.point = values.min(), points[values.argmin()]
        return values


def search(surface: Surface, models: list[StrategyModel]) -> dict[StrategyModel, np.ndarray]:
    starts, neighbours = Starts(surface), _neighbours(tuple(models))
    simplest_first = sorted(models, key=lambda model: model.n_parameters(2))
    candidates = {model: _Candidate(model, surface, starts) for model in simplest_first}
    while busy := [one for one in candidates.values() if one.offers or not one.settled]:
        for candidate in busy:
            if candidate.advance():
                model = candidate.model
                for neighbour in neighbours[model]:
                    candidates[neighbour].offers[model] = model.embed(candidate.point)
    return {model: candidate.point for model, candidate in candidates.items()}
