"""Starting points that suit the scale of one person's scores. None is random."""

import numpy as np
from scipy.special import entr

from rtdecode.strategy.models import BIAS, KAPPA_R, KAPPA_S, LAPSE, StrategyModel
from rtdecode.strategy.spread import spread_points
from rtdecode.strategy.surface import RATE_ENTRIES, Surface, hit_rates

_STOCK = 1024
_FRESH_PER_ROUND = 4
_RULES_SCREENED, _RULES_KEPT = 32, 3
_WITHIN_REACH = 12.0  # nats
_HIGHEST_POSITION = 3.5  # A rate of 0.97.


class Starts:
    def __init__(self, surface: Surface) -> None:
        low, high = surface.bounds
        self._surface, self._low = surface, low
        self._weights = [KAPPA_S, KAPPA_R, *range(BIAS, len(low))]
        self._used = 0
        unit = spread_points(_STOCK, len(low) + 1)
        self._sharpness = np.exp(4 * unit[:, -1:] - 0.5)
        self._points = points = 2 * unit[:, :-1] - 1
        points[:, BIAS:] *= 0.5
        points[:, LAPSE] = 0.03 + 0.8 * unit[:, LAPSE]
        for rate, table in zip(RATE_ENTRIES, (surface.sensory, surface.reward), strict=True):
            # Minima often lie at a rate of 0, so some starts do too.
            points[:, rate] = np.interp(unit[:, rate], [0.13, 1], [low[rate], _HIGHEST_POSITION])
            spreads = np.array([np.abs(node[0]).mean() for node in table]) + 1e-9
            nodes = np.linspace(low[rate], high[rate], len(table))
            points[:, rate + 1] /= np.interp(points[:, rate], nodes, spreads)

    def fresh(self, model: StrategyModel) -> np.ndarray:
        rows = self._take(_FRESH_PER_ROUND)
        points = self._points[rows]
        if model.can_be_sharp:
            points[:, self._weights] *= self._sharpness[rows]
        return points

    def around(self, model: StrategyModel, best: np.ndarray) -> np.ndarray:
        """The best point with one of its two modules redrawn, or made sharper."""
        row, points = self._take(1)[0], []
        if model.sensory and model.reward and not model.matched_rates:
            for rate in RATE_ENTRIES:
                points.append(best.copy())
                points[-1][rate : rate + 2] = self._points[row, rate : rate + 2] * (1, 0.3)
        if model.can_be_sharp:
            points.append(best.copy())
            points[-1][self._weights] *= 2 * self._sharpness[row]
            points[-1][LAPSE] += 0.3 * (1 - best[LAPSE])
        return np.array(points)

    def at_ends(self, model: StrategyModel, best: np.ndarray) -> np.ndarray:
        """The best point with each rate at 0, and near 1. The basins there can be narrow."""
        points = []
        uses = model.sensory, model.reward and not model.matched_rates
        for rate in np.compress(uses, RATE_ENTRIES):
            for position in (self._low[rate], _HIGHEST_POSITION):
                points.append(best.copy())
                points[-1][rate : rate + 2] = position, 0
        return np.array(points)

    def strict_rules(self, model: StrategyModel, to_beat: float) -> np.ndarray:
        """All-or-nothing rules whose every error is a lapse. No gentle start leads to these.

        Such a rule's NLL follows from its hit rate, so many are screened and few are kept.
        """
        if not (model.can_be_sharp or (model.lapse and model.bias)):
            return np.empty(0)
        n_rivals, n_trials = self._surface.work.shares.shape
        points = self._points[self._take(_RULES_SCREENED)]
        points[:, self._weights] *= 25
        points = model.restrict(points.clip(*self._surface.bounds))
        hits = hit_rates(self._surface, points, model.slots(n_rivals + 1))
        hits = hits.clip(1.05 / (n_rivals + 1), 0.99)
        points[:, LAPSE] = (1 - hits) * (n_rivals + 1) / n_rivals
        nll = n_trials * (entr(hits) + n_rivals * entr((1 - hits) / n_rivals))
        best = nll.argsort()[:_RULES_KEPT]
        return points[best[nll[best] < to_beat + _WITHIN_REACH]]

    def _take(self, count: int) -> np.ndarray:
        self._used += count
        return np.arange(self._used - count, self._used) % _STOCK
