"""A model's imaging evidence: up to one evidence model of each kind, each with a fitted weight."""

from dataclasses import dataclass

import numpy as np

from rtdecode.arrays import Arrays, Floats, prefixed, section
from rtdecode.evidence.base import (
    EvidenceModel,
    Spans,
    Verdict,
    fields_from_arrays,
    fields_to_arrays,
)
from rtdecode.evidence.lda import Discriminant
from rtdecode.evidence.response import ResponseModel
from rtdecode.evidence.scans import Scans

KINDS: dict[str, type[EvidenceModel]] = {"response": ResponseModel, "lda": Discriminant}


@dataclass
class Imaging:
    """`models` and `weights` are keyed by kind. With none, decoding is from clicks alone."""

    models: dict[str, EvidenceModel]
    weights: dict[str, float]

    @property
    def lag(self) -> int:
        return max((model.lag for model in self.models.values()), default=0)

    def judge(self, scans: Scans, n_scans: int, spans: Spans, wanted: slice) -> Verdict:
        total, trust = np.zeros(spans.prior[wanted].shape), 1.0
        if n_scans == 0:
            return Verdict(total)
        for kind, model in self.models.items():
            verdict = model.judge(scans, n_scans, spans, wanted)
            total += self.weights[kind] * verdict.log_likelihood
            trust *= verdict.trust
        return Verdict(total * trust, trust)

    def category_weights(self) -> Floats | None:
        """How much each region speaks for each category over the others, (categories, regions)."""
        parts = [self.weights[kind] * m.category_weights() for kind, m in self.models.items()]
        return np.sum(parts, axis=0) - np.sum(parts, axis=0).mean(axis=0) if parts else None

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for kind, model in self.models.items():
            arrays |= prefixed(
                kind, fields_to_arrays(model) | {"weight": np.array(self.weights[kind])}
            )
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Imaging":
        imaging = cls({}, {})
        for kind, model_class in KINDS.items():
            if stored := section(kind, arrays):
                imaging.weights[kind] = float(stored.pop("weight"))
                imaging.models[kind] = fields_from_arrays(model_class, stored)
        return imaging
