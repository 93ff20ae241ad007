"""A person's activity patterns as a draw from the group's, refined by their own scans."""

from dataclasses import dataclass, replace

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.base import Spans
from rtdecode.evidence.noise import whiten
from rtdecode.evidence.response import ResponseModel, discriminant_directions
from rtdecode.evidence.scans import Scans
from rtdecode.evidence.shapes import binned_design, collapse

# Scans before the new ones, over which the noise filter settles.
SETTLING_SCANS = 20


def posterior_patterns(xx: Floats, xy: Floats, mean: Floats, precision: Floats) -> Floats:
    return np.linalg.solve(xx + precision, xy + precision @ mean)


@dataclass
class PatternPrior:
    """Kept in a group's model, so that it can adapt to a new person."""

    whitener: Floats  # (regions, regions): signals times this have white noise
    mean: Floats  # (categories, regions), whitened
    precision: Floats  # (categories, categories)

    def sums(
        self, noise: Floats, scans: Scans, start: int, stop: int, spans: Spans
    ) -> tuple[Floats, Floats]:
        """What scans [start, stop) add to a binned design's sums."""
        rows = scans.rows(start - SETTLING_SCANS, stop)
        new = slice(scans.rows(start, stop).start - rows.start, None)
        weights = scans.weights[rows]
        design = whiten(binned_design(scans.times(rows), spans), weights, noise)[new]
        signal = whiten(scans.change[rows], weights, noise)[new] @ self.whitener
        return design.T @ design, design.T @ signal

    def adapted(self, group: ResponseModel, shape: Floats, xx: Floats, xy: Floats) -> ResponseModel:
        columns = collapse(shape, len(self.mean))
        patterns = posterior_patterns(
            columns.T @ xx @ columns, columns.T @ xy, self.mean, self.precision
        )
        directions = discriminant_directions(patterns, patterns.T)
        return replace(
            group, projection=self.whitener @ directions, means=patterns @ directions, shape=shape
        )
