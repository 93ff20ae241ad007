"""Leaves out one episode, run or person at a time, and fits and chooses on the rest alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evaluation.controls import with_noise, with_shuffled_labels
from rtdecode.evaluation.playback import STAGES, Answer, Playback
from rtdecode.evaluation.results import ANSWER, Evaluation
from rtdecode.evaluation.sources import scan_hits, single_scan_classifiers, source_hits
from rtdecode.evidence.imaging import Imaging
from rtdecode.model import Model
from rtdecode.parallel import parallel_map
from rtdecode.training.cohort import Cohort
from rtdecode.training.data import LabelledRun, Setup
from rtdecode.training.fit import Plan, fit_model
from streams.errors import InputError

Control = Literal["shuffled-labels", "noise", "noise-when-decoding"]
# A person's folds are split up until there are this many jobs to share among workers.
LEAST_JOBS = 8


class Part(NamedTuple):
    """Held-out steps, as a position in the person's runs and a range in that run."""

    run: int
    steps: slice


@dataclass
class _Tally:
    answers: list[np.ndarray] = field(default_factory=list)
    source_hits: Counter[str] = field(default_factory=Counter)
    scan_hits: list[tuple[str, float, float]] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    weights: list[Floats] = field(default_factory=list)


def cross_validate(
    setup: Setup, runs: list[LabelledRun], control: Control | None = None
) -> Evaluation:
    rng = np.random.default_rng(0)
    if control == "noise":
        runs = [with_noise(run, rng) for run in runs]
    cohort, shuffled = Cohort(setup, runs), None
    if control == "shuffled-labels":
        shuffled = Cohort(setup, [with_shuffled_labels(run, rng) for run in runs])
    leave_out = setup.config.evaluate.leave_out
    if leave_out == "person" and len(cohort.runs) < 2:
        raise InputError("Leaving out a person needs two people or more.")
    jobs = []
    for subject, own in cohort.runs.items():
        folds = list(_folds(own, leave_out))
        if len(folds) < 2 and len(cohort.runs) < 2:
            raise InputError(f"Leaving out one {leave_out} needs two or more, and there is one.")
        as_newcomer = len(folds) < 2
        plans = [_plan(c, subject, as_newcomer) for c in (cohort, shuffled) if c]
        tested = [with_noise(run, rng) for run in own] if control == "noise-when-decoding" else own
        n_jobs = min(len(folds), -(-LEAST_JOBS // len(cohort.runs)))
        jobs += [(setup, plans, tested, folds[i::n_jobs]) for i in range(n_jobs)]
    return _gather(setup, parallel_map(_score, jobs, "Evaluating"))


def _folds(runs: Sequence[LabelledRun], leave_out: str) -> Iterator[list[Part]]:
    whole = [Part(i, slice(0, len(run.onset))) for i, run in enumerate(runs)]
    if leave_out == "person":
        yield whole
    elif leave_out == "run":
        yield from ([part] for part in whole)
    else:
        yield from ([Part(i, steps)] for i, run in enumerate(runs) for steps in run.episodes())


def _plan(cohort: Cohort, subject: str, as_newcomer: bool) -> Plan:
    if as_newcomer:
        return cohort.plan_for_newcomer([other for other in cohort.runs if other != subject])
    return cohort.plan(subject)


def _without(plan: Plan, subject: str, fold: list[Part]) -> Plan:
    if plan.subject != subject:
        return plan
    ((number, steps),) = fold
    runs = [run.without(steps) if i == number else run for i, run in enumerate(plan.runs)]
    return replace(plan, runs=[run for run in runs if len(run.onset)])


def _score(
    setup: Setup, plans: list[Plan], runs: list[LabelledRun], folds: list[list[Part]]
) -> _Tally:
    """A second plan supplies the imaging model, as a control."""
    tally = _Tally()
    for fold in folds:
        plan, *controls = (_without(plan, runs[0].subject, fold) for plan in plans)
        model = fit_model(setup, plan)
        for control in controls:
            other = fit_model(setup, control)
            model = replace(
                model, imaging=other.imaging, pattern_prior=other.pattern_prior, notes=other.notes
            )
        blind = replace(model, imaging=Imaging({}, {}), pattern_prior=None)
        for imaging, playback in ((True, Playback(model)), (False, Playback(blind))):
            for part in fold:
                answers = playback.play(runs[part.run], part.steps)
                tally.answers.append(_mark(setup, runs, part.run, answers, imaging))
        _add_tables(tally, model, plan, [(runs[part.run], part.steps) for part in fold])
    return tally


def _add_tables(
    tally: _Tally, model: Model, plan: Plan, parts: list[tuple[LabelledRun, slice]]
) -> None:
    classifiers = single_scan_classifiers(model, plan)
    for run, held_out in parts:
        for steps in run.episodes():
            if held_out.start <= steps.start < held_out.stop:
                tally.source_hits.update(source_hits(model, run, steps))
                tally.scan_hits += [
                    (name, *scan_hits(lda, run, steps)) for name, lda in classifiers.items()
                ]
    kinds = [
        f"{kind} at lag {m.lag}"
        for kind, m in model.imaging.models.items()
        if model.imaging.weights[kind]
    ]
    tally.notes[" and ".join(kinds) or "no imaging"] += 1
    if (weights := model.imaging.category_weights()) is not None:
        tally.weights.append(weights)


def _mark(
    setup: Setup, runs: list[LabelledRun], number: int, answers: list[Answer], imaging: bool
) -> np.ndarray:
    states, run = setup.states, runs[number]
    stage, step, category, confidence, state, delay = map(list, zip(*answers, strict=True))
    progress = states.progress[states.source[run.edge]]
    ordinal = np.empty(len(progress), int)
    for n, steps in enumerate(run.episodes(), 1 + sum(len(r.episodes()) for r in runs[:number])):
        ordinal[steps] = n
        if np.isnan(progress[steps]).any():
            progress[steps] = np.linspace(0, 1, steps.stop - steps.start, endpoint=False)
    column = {name: i for i, name in enumerate(states.categories)}
    reached = [states.descriptions[target] for target in states.target[run.edge[step]]]
    rows = np.empty(len(answers), ANSWER)
    rows["imaging"], rows["stage"] = imaging, [STAGES.index(name) for name in stage]
    rows["truth"], rows["category"] = run.category[step], [column[name] for name in category]
    rows["confidence"], rows["delay"] = confidence, delay
    rows["ends_turn"] = run.slot[step] == states.operator_length - 1
    said = category if setup.config.scan_paced else state
    truth = (
        [states.categories[c] for c in run.category[step]] if setup.config.scan_paced else reached
    )
    rows["state_right"] = [a == b for a, b in zip(said, truth, strict=True)]
    rows["progress"], rows["episode"] = progress[step], ordinal[step]
    return rows[rows["truth"] >= 0]


def _gather(setup: Setup, tallies: list[_Tally]) -> Evaluation:
    hits: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    scans: dict[str, Floats] = {}
    for tally in tallies:
        hits.update(tally.source_hits)
        notes.update(tally.notes)
        for name, *counts in tally.scan_hits:
            scans[name] = scans.get(name, 0.0) + np.array(counts)
    weights = [w for tally in tallies for w in tally.weights]
    return Evaluation(
        setup.states.categories,
        setup.config.evaluate.leave_out,
        np.concatenate([rows for tally in tallies for rows in tally.answers]),
        hits,
        {name: float(right / max(n, 1)) for name, (right, n) in scans.items()},
        notes,
        setup.space,
        np.mean(weights, axis=0) if weights else None,
    )
