"""The paper's tables: accuracy with each source of information switched on or off."""

from collections import Counter
from itertools import product

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.base import Spans
from rtdecode.evidence.lda import Discriminant
from rtdecode.model import Model
from rtdecode.tracking.episode import best_path
from rtdecode.training.data import LabelledRun
from rtdecode.training.fit import Plan
from rtdecode.training.lda import episode_cases, fit_discriminant, papers_sums

SOURCES = ("transitions", "timing", "imaging")
NO_HMM = "timing + imaging, no HMM"
STEPS_PER_WINDOW = 24


def source_hits(model: Model, run: LabelledRun, steps: slice) -> Counter[str]:
    """How many of an episode's steps each combination of sources gets right, offline."""
    states, truth = model.states, run.category[steps]
    timing = model.timing.likelihoods(run.end[steps] - run.onset[steps])
    imaging = _imaging(model, run, steps)
    graphs = (
        model.graph,
        states.unweighted.with_probabilities(states.normalised(np.ones(len(states.source)))),
    )
    whole = len(truth) % states.operator_length == 0
    finished = whole and bool(states.final[states.target[run.edge[steps][-1]]])

    def hits(operators: np.ndarray) -> int:
        return int((states.operators[operators].ravel()[: len(truth)] == truth).sum())

    counts: Counter[str] = Counter()
    for with_timing, with_imaging in product((False, True), repeat=2):
        joint = model.evidence.joint(
            timing if with_timing else np.ones_like(timing), imaging * with_imaging
        )
        rows = model.evidence.rows(joint)
        for with_transitions in (False, True):
            used = zip(SOURCES, (with_transitions, with_timing, with_imaging), strict=True)
            name = " + ".join(source for source, on in used if on) or "uninformed HMM"
            edges = best_path(model, graphs[not with_transitions], rows, finished)
            counts[name] = hits(states.operator[edges])
    counts[NO_HMM] = hits(rows.argmax(axis=1))
    return counts


def _imaging(model: Model, run: LabelledRun, steps: slice) -> Floats:
    onset, end = run.onset[steps], run.end[steps]
    lda = model.imaging.models.get("lda")
    if model.config.imaging.is_papers and isinstance(lda, Discriminant):
        return lda.in_hindsight(run.scans, onset, end)
    spans = Spans(
        onset, end, model.evidence.slot_frequency.sum(axis=1)[model.evidence.slots(len(onset))]
    )
    windows = (
        slice(i, min(i + STEPS_PER_WINDOW, len(onset)))
        for i in range(0, len(onset), STEPS_PER_WINDOW)
    )
    return np.vstack(
        [model.imaging.judge(run.scans, run.scans.count, spans, w).log_likelihood for w in windows]
    )


def single_scan_classifiers(model: Model, plan: Plan) -> dict[str, Discriminant]:
    """The paper's classifier, and the same trained on only one of its two kinds of data."""
    lda, settings = model.imaging.models.get("lda"), model.config.imaging
    if not (settings.is_papers and isinstance(lda, Discriminant)):
        return {}
    if not (plan.subject and plan.group and plan.group.cases):
        return {"all training data": lda}
    others, own = (
        fit_discriminant(sums, lda.lag, float(settings.shrinkage))
        for sums in (plan.group.cases, papers_sums(plan.runs, lda.lag))
    )
    return {"all training data": lda, "other people only": others, "own data only": own}


def scan_hits(lda: Discriminant, run: LabelledRun, steps: slice) -> tuple[float, float]:
    """How many of an episode's cases are classified rightly, and how many there are."""
    signal, counts, _ = episode_cases(run, steps, lda.lag)
    chosen = (signal @ lda.projection + lda.offset).argmax(axis=1)
    return counts[np.arange(len(counts)), chosen].sum(), counts.sum()
