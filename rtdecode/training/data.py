"""Stored runs, reduced to region signals and checked against the task."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replay.bids import Run
from replay.events import Events
from rtdecode.arrays import Floats, Ints
from rtdecode.config import Config
from rtdecode.engine.volumes import TR_TOLERANCE
from rtdecode.evidence.base import Spans
from rtdecode.evidence.scans import Scans, has_levels, scans_through
from rtdecode.evidence.timing import contexts
from rtdecode.parallel import parallel_map
from rtdecode.preprocess import Space, build_space, first_usable, reduce_run
from rtdecode.tasks import StateSpace, Task
from rtdecode.tasks.build import REST, build_task
from rtdecode.tasks.space import unroll
from streams.errors import InputError

UNLABELLED = -1
# A held-out episode's response lingers in the scans for this long after it.
RESPONSE_SECONDS = 15.0
# Below this many voxel values, starting worker processes takes longer than the work.
PARALLEL_ABOVE_VALUES = 200_000_000


@dataclass(eq=False)
class Setup:
    """What every model fitted to one data set shares."""

    config: Config
    tr: float
    space: Space
    task: Task
    states: StateSpace

    @property
    def n_categories(self) -> int:
        return len(self.states.categories)

    @cached_property
    def contexts(self) -> Ints:
        return contexts(self.states.operators)


@dataclass(eq=False)
class LabelledRun:
    """`edge`, `slot` and `context` place each step in the task. `looks` is P(look) of each."""

    subject: str
    name: str
    tr: float
    percent: bool
    regions: Floats
    weights: Floats
    onset: Floats
    end: Floats
    episode: Ints
    category: Ints
    edge: Ints
    slot: Ints
    context: Ints
    looks: Floats

    @cached_property
    def scans(self) -> Scans:
        return Scans.whole_run(self.regions, self.weights, self.tr, self.percent)

    @property
    def spans(self) -> Spans:
        return Spans(self.onset, self.end, self.looks)

    @property
    def times(self) -> Floats:
        return (np.arange(len(self.weights)) + 0.5) * self.tr

    def episodes(self) -> list[slice]:
        starts = np.flatnonzero(np.diff(self.episode, prepend=-1)).tolist()
        return [
            slice(*ends) for ends in zip(starts, [*starts[1:], len(self.episode)], strict=False)
        ]

    def without(self, steps: slice) -> "LabelledRun":
        """With an episode's steps removed, and every scan that they could show."""
        first = max(0, int(self.onset[steps][0] / self.tr))
        last = max(0, scans_through(self.end[steps][-1] + RESPONSE_SECONDS, self.tr))
        regions, weights = self.regions.copy(), self.weights.copy()
        regions[first:last] = weights[first:last] = 0
        per_step = ("onset", "end", "episode", "category", "edge", "slot", "context", "looks")
        kept = {name: np.delete(getattr(self, name), steps, axis=0) for name in per_step}
        return replace(self, regions=regions, weights=weights, **kept)

    def looking(self, looks: Floats) -> "LabelledRun":
        run = replace(self, looks=looks)
        run.scans = self.scans
        return run


def load(runs: Sequence[Run], config: Config) -> tuple[Setup, list[LabelledRun]]:
    """Reads one run at a time, so memory does not grow with the cohort's voxels."""
    events = [_steps(run, config) for run in runs]
    runs = [run for run, steps in zip(runs, events, strict=True) if len(steps)]
    events = [steps for steps in events if len(steps)]
    if not runs:
        raise InputError("No run has any labelled events to train on.")
    first = runs[0]
    for run in runs:
        if abs(run.tr - first.tr) > TR_TOLERANCE * first.tr:
            raise InputError(
                f"{run.name} has a TR of {run.tr:g} s and {first.name} of {first.tr:g} s. "
                "A model is for one TR."
            )
    task = build_task(config.task, [name for steps in events for name in steps.label or () if name])
    space = build_space(first_usable(first.volumes()), first.affine, config.preprocess)
    setup = Setup(config, first.tr, space, task, unroll(task)[0])
    placed = [_place(setup, run.name, steps) for run, steps in zip(runs, events, strict=True)]
    calls = [(space, config, run) for run in runs]
    small = sum(run.n_volumes * int(np.prod(run.shape)) for run in runs) < PARALLEL_ABOVE_VALUES
    reduced = parallel_map(_reduce, calls, "Reading runs", serial=small)
    labelled, percent = [], has_levels(*reduced[0])
    for run, steps, signals, places in zip(runs, events, reduced, placed, strict=True):
        times = steps.onset, steps.onset + steps.duration, steps.episode
        looks = known_looks(places[0], setup.n_categories)
        labelled.append(
            LabelledRun(run.subject, run.name, first.tr, percent, *signals, *times, *places, looks)
        )
    return setup, labelled


def per_run(steps: Floats, runs: Sequence[LabelledRun]) -> list[Floats]:
    """Splits an array with a row for every step of every run."""
    return np.split(steps, np.cumsum([len(run.onset) for run in runs])[:-1])


def known_looks(category: Ints, n_categories: int) -> Floats:
    """Each step looks like its category, and an unlabelled one like any."""
    return np.vstack([np.eye(n_categories), np.full(n_categories, 1 / n_categories)])[category]


def _reduce(space: Space, config: Config, run: Run) -> tuple[Floats, Floats]:
    try:
        return reduce_run(space, config.preprocess, run.volumes(), run.affine)
    except InputError as error:
        raise InputError(f"{run.name}: {error}") from None


def _steps(run: Run, config: Config) -> Events:
    events = run.events(labels=True)
    if not config.scan_paced or not len(events):
        return events
    assert events.label is not None
    onset = np.arange(run.n_volumes) * run.tr
    middle = onset + run.tr / 2
    row = events.onset.searchsorted(middle, side="right") - 1
    inside = (row >= 0) & (middle < (events.onset + events.duration)[row])
    if not inside.any():
        raise InputError(f"{run.name}: no events row covers the middle of a scan. Give durations.")
    labels = [events.label[r] if within else REST for r, within in zip(row, inside, strict=True)]
    return Events(onset, np.full(len(onset), run.tr), labels, np.zeros(len(onset), np.int64))


def _place(setup: Setup, name: str, events: Events) -> tuple[Ints, Ints, Ints, Ints]:
    """Each step's category, edge, place in its operator and timing context."""
    assert events.label is not None
    states, length = setup.states, setup.states.operator_length
    numbers = {label: number for number, label in enumerate(states.categories)} | {"": UNLABELLED}
    for onset, label in zip(events.onset, events.label, strict=True):
        if label not in numbers:
            nearest = difflib.get_close_matches(label, states.categories, 1, 0)[0]
            raise InputError(
                f'{name}: the step at {onset:g} s is a "{label}", which the task does not have. '
                f'Did you mean "{nearest}"? Its categories: {", ".join(states.categories)}.'
            )
    category = np.array([numbers[label] for label in events.label], np.int64)
    edge, slot = np.empty_like(category), np.empty_like(category)
    for episode in np.unique(events.episode):
        steps = np.flatnonzero(events.episode == episode)
        try:
            edge[steps] = states.path(category[steps]).repeat(length)[: len(steps)]
        except InputError as error:
            raise InputError(
                f"{name}, the episode from {events.onset[steps[0]]:g} s: {error}. "
                "Is a row missing, or the episode column?"
            ) from None
        slot[steps] = np.arange(len(steps)) % length
    return category, edge, slot, setup.contexts[slot, states.operator[edge]]
