"""Puts a model together, for one person or for someone new."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rtdecode.evidence.imaging import Imaging
from rtdecode.evidence.response import ResponseModel
from rtdecode.model import Model
from rtdecode.tasks.durations import Durations
from rtdecode.tasks.space import unroll
from rtdecode.training.behaviour import Behaviour, find_lookalikes
from rtdecode.training.calibration import sequence_weight
from rtdecode.training.data import LabelledRun, Setup
from rtdecode.training.folds import make_folds
from rtdecode.training.group import Group, Summary
from rtdecode.training.imaging import Choice, Chooser, describe
from rtdecode.training.lda import CaseSums, fit_discriminant, papers_sums
from rtdecode.training.response import ResponseFit
from rtdecode.training.transitions import fit_transitions, move_sums


@dataclass
class Plan:
    """With a `subject`, `runs` are theirs and `group` is everyone else.

    Without, the model is for a new person: `group` is everyone, `runs` are a sample of its people
    to calibrate on, and `inner[k]` is the group without fold k of them. `sequences` are the
    other runs' categories, for a scan-paced task.
    """

    subject: str | None
    runs: list[LabelledRun]
    group: Group | None
    inner: list[Group] = field(default_factory=list)
    sequences: list[np.ndarray] = field(default_factory=list)


def summarise(setup: Setup, runs: list[LabelledRun]) -> Summary:
    """One person, as a member of other people's group."""
    settings, response = setup.config.imaging, None
    if settings.method in ("auto", "response"):
        response = ResponseFit(runs, make_folds(runs), None)
        runs = _with_lookalikes(setup, runs, None, response)
    behaviour = Behaviour(setup, runs, None)
    assert behaviour.own
    cases = papers_sums(runs, int(settings.lag)) if settings.is_papers else None
    summary = response.summary() if response else None
    return Summary(move_sums(setup, runs), behaviour.own, behaviour.looks, cases, summary)


def fit_model(setup: Setup, plan: Plan) -> Model:
    group, own = plan.group, plan.runs if plan.subject is not None else []
    settings = setup.config.imaging
    if settings.method == "none":
        choice = Choice(Imaging({}, {}), ["The model uses clicks alone, as its config says."])
    elif settings.is_papers:
        sums = weighted_cases(papers_sums(own, int(settings.lag)) if own else None, group)
        lda = fit_discriminant(sums, int(settings.lag), float(settings.shrinkage))
        choice = Choice(Imaging({"lda": lda}, {"lda": 1.0}), [])
    elif own:
        own, choice = _for_person(setup, own, group)
    else:
        choice = _for_someone_new(setup, plan)
    behaviour = Behaviour(setup, own, group)
    if setup.config.scan_paced:
        task = Durations(setup.states.categories, [run.category for run in own] + plan.sequences)
        setup = replace(setup, task=task, states=unroll(task)[0])
        transitions = setup.states.normalised(setup.states.weight)
        behaviour.evidence = replace(behaviour.evidence, operators=setup.states.operators)
        delay = choice.imaging.lag + setup.config.inference.smoothing_lag
        choice.notes.append(f"A scan's label is committed {delay} scans after it.")
    else:
        parts = ([move_sums(setup, own)] if own else []) + ([group.moves] if group else [])
        transitions = fit_transitions(setup, parts[0].mean_turns, sum(parts[1:], parts[0]))
    adapts = not own and settings.adapt and setup.config.timing.method == "pooled"
    model = Model(
        setup.config,
        setup.tr,
        plan.runs[0].percent,
        setup.space,
        setup.states,
        transitions,
        choice.imaging,
        behaviour.timing,
        behaviour.evidence,
        plan.subject,
        choice.notes,
        choice.pattern_prior,
        group.timing if adapts and group else None,
    )
    if choice.log_likelihoods is not None and setup.states.operator_length == 1:
        weight = sequence_weight(model, choice.log_likelihoods, plan.runs)
        model.imaging.weights = {kind: w * weight for kind, w in model.imaging.weights.items()}
    model.notes[:0] = describe(model.imaging) if choice.candidates else []
    return model


def weighted_cases(own: CaseSums | None, group: Group | None) -> CaseSums:
    """The paper counts a person's own games once for each other person."""
    if own and group and group.cases:
        return own * group.n_people + group.cases
    cases = own or (group.cases if group else None)
    assert cases
    return cases


def _for_person(
    setup: Setup, runs: list[LabelledRun], group: Group | None
) -> tuple[list[LabelledRun], Choice]:
    response = None
    if setup.config.imaging.method != "lda":
        response = ResponseFit(runs, make_folds(runs), group.response if group else None)
        runs = _with_lookalikes(setup, runs, group, response)
    chooser = _chooser(setup, runs, Behaviour(setup, runs, group))
    return runs, chooser.choose(response.model if response else None)


def _with_lookalikes(
    setup: Setup, runs: list[LabelledRun], group: Group | None, response: ResponseFit
) -> list[LabelledRun]:
    if not setup.config.imaging.lookalikes:
        return runs
    evidence = (
        _chooser(setup, runs, Behaviour(setup, runs, group)).choose(response.model).log_likelihoods
    )
    if evidence is None:
        return runs
    runs = find_lookalikes(setup, runs, group, evidence)
    response.relabel(runs)
    return runs


def _for_someone_new(setup: Setup, plan: Plan) -> Choice:
    assert plan.group
    group = plan.group

    def response(left_out: int | None, lag: int | None, shrinkage: float | None) -> ResponseModel:
        source = (group if left_out is None else plan.inner[left_out]).response
        assert source
        return source.model(setup.tr, lag, shrinkage)

    chooser = _chooser(setup, plan.runs, Behaviour(setup, [], group))
    choice = chooser.choose(response if group.response else None)
    chosen = choice.candidates.get("response")
    if setup.config.imaging.adapt and group.response and chosen and chosen.calibration:
        patterns, spread = (
            chosen.calibration.patterns(group.response.mean),
            chosen.calibration.spread,
        )
        choice.pattern_prior = group.response.prior(chosen.shrinkage, patterns, spread)
        choice.notes.append("The model is the group's, and adapts to each new participant.")
    return choice


def _chooser(setup: Setup, runs: Sequence[LabelledRun], behaviour: Behaviour) -> Chooser:
    return Chooser(setup, runs, make_folds(runs), [behaviour.guess(run) for run in runs])
