"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

PRIOR_COUNT = 0.25


class Selection(NamedTuple):
    """A Dirichlet posterior over how common each alternative is in the population.

    `omnibus_risk` is the probability that all models are in truth equally common.
    """

    counts: np.ndarray
    omnibus_risk: float

    @property
    def frequency(self) -> np.ndarray:
        return self.counts / self.counts.sum()

    @property
    def exceedance(self) -> np.ndarray:
        """The probability that each is the most common."""
        # Dirichlet shares are scaled gamma variables, so integrate over the largest one's log.
        top = self.counts.max()
        ends = special.gammaincinv(top, 1e-15), special.gammainccinv(top, 1e-15)
        x, counts = np.geomspace(*ends, 2000), self.counts[:, None]
        log_below = np.log(special.gammainc(counts, x))
        log_density = counts * np.log(x) - x - special.gammaln(counts)
        masses = np.exp(log_density + log_below.sum(axis=0) - log_below).sum(axis=1)
        return masses / masses.sum()

    @property
    def protected_exceedance(self) -> np.ndarray:
        return (1 - self.omnibus_risk) * self.exceedance + self.omnibus_risk / len(self.counts)

    def pooled(self, groups: Sequence[Sequence[int]]) -> "Selection":
        """The selection between groups of models, such as a factor's levels."""
        counts = np.array([self.counts[list(group)].sum() for group in groups])
        return Selection(counts, self.omnibus_risk)


def select_models(log_evidence: np.ndarray, prior_count: float = PRIOR_COUNT) -> Selection:
    """Variational Bayes on log evidences [people, models]."""
    log_evidence = log_evidence - log_evidence.max(axis=1, keepdims=True)
    evidence = np.exp(log_evidence)
    counts = prior = np.full(evidence.shape[1], prior_count)
    for _ in range(100_000):
        weights = np.exp(special.digamma(counts) - special.digamma(counts.sum()))
        marginals = evidence @ weights
        previous, counts = counts, prior + weights * (evidence.T @ (1 / marginals))
        if np.abs(counts - previous).max() < 1e-9:
            break
    free_energy = np.log(marginals).sum() - _dirichlet_divergence(counts, prior)
    equally_common = np.log(evidence.mean(axis=1)).sum()
    return Selection(counts, float(special.expit(equally_common - free_energy)))


def _dirichlet_divergence(counts: np.ndarray, prior: np.ndarray) -> float:
    def log_beta(values: np.ndarray) -> float:
        return special.gammaln(values).sum() - special.gammaln(values.sum())

    expected_logs = special.digamma(counts) - special.digamma(counts.sum())
    return log_beta(prior) - log_beta(counts) + (counts - prior) @ expected_logs
