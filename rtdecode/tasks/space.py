"""A task unrolled into arrays: all that a model keeps of it."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from rtdecode.arrays import Arrays, Bools, Floats, Ints, log
from rtdecode.inference import Graph, NoLegalPath, viterbi
from rtdecode.inference.algorithms import path_scores
from rtdecode.tasks.base import Task
from streams.errors import InputError

MAX_STATES = 200_000
MAX_EDGES = 5_000_000
MAX_CATEGORIES = 256
MAX_OPERATORS = 4096
MAX_STEPS_PER_OPERATOR = 16


@dataclass
class StateSpace:
    """State 0 is the start. Edge e leads from `source[e]` to `target[e]` by `operator[e]`."""

    categories: list[str]
    descriptions: list[str]
    operators: Ints  # (operators, steps): each step's category
    source: Ints
    target: Ints
    operator: Ints
    weight: Floats
    final: Bools
    progress: Floats  # NaN where the task gives none

    def __post_init__(self) -> None:
        n_states, n_edges = len(self.descriptions), len(self.source)
        indices = [
            (self.source, n_states),
            (self.target, n_states),
            (self.operator, len(self.operators)),
            (self.operators, len(self.categories)),
        ]
        # The kernels do not check bounds, and these arrays may come from a damaged file.
        if not (
            all(a.dtype == np.int64 and a.size and a.min() >= 0 and a.max() < n for a, n in indices)
            and self.source.shape == self.target.shape == self.operator.shape == (n_edges,)
            and self.final.shape == self.progress.shape == (n_states,)
            and self.operators.ndim == 2
        ):
            raise InputError("the task's graph is inconsistent")
        _check_limit("states", n_states, MAX_STATES)
        _check_limit("categories", len(self.categories), MAX_CATEGORIES)
        _check_limit("operators", len(self.operators), MAX_OPERATORS)
        _check_limit("steps in an operator", self.operator_length, MAX_STEPS_PER_OPERATOR)

    @property
    def operator_length(self) -> int:
        return self.operators.shape[1]

    @cached_property
    def membership(self) -> Floats:
        """(steps, operators, categories): 1 where that step of that operator has that category."""
        return np.eye(len(self.categories))[self.operators.T]

    @cached_property
    def unweighted(self) -> Graph:
        """The graph with every edge at weight 1, which says only what is legal."""
        start = np.zeros(len(self.descriptions))
        start[0] = 1.0
        ones = np.ones(len(self.source))
        return Graph(self.source, self.target, self.operator, ones, start, self.final)

    def category_probabilities(self, posteriors: Floats) -> Floats:
        """From operator posteriors (turns, operators) to (turns × steps, categories)."""
        by_slot = posteriors @ self.membership
        return by_slot.transpose(1, 0, 2).reshape(-1, len(self.categories))

    def expected_hits(self, posteriors: Floats) -> Floats:
        """How many of each operator's steps would be right, on average (turns, operators)."""
        return (posteriors @ self.membership @ self.membership.transpose(0, 2, 1)).sum(axis=0)

    def likeliest(self, belief: Floats) -> int:
        """A state with the most probable description. States may share one."""
        first, group = self._description_groups
        return int(first[np.bincount(group, np.maximum(belief, 0.0)).argmax()])

    @cached_property
    def _description_groups(self) -> tuple[Ints, Ints]:
        return np.unique(self.descriptions, return_index=True, return_inverse=True)[1:]

    def normalised(self, weights: Floats) -> Floats:
        """Edge weights as probabilities. A state whose weights are all 0 gets equal ones."""
        totals = np.bincount(self.source, weights, len(self.descriptions))
        weights = np.where(totals[self.source] > 0, weights, 1.0)
        return weights / np.bincount(self.source, weights)[self.source]

    def path(self, categories: Ints) -> Ints:
        """The edges that emit these steps. Category -1 is any, as are missing last steps."""
        length = self.operator_length
        turns = np.append(categories, np.full(-len(categories) % length, -1)).reshape(-1, 1, length)
        evidence = log(((turns == self.operators) | (turns < 0)).all(axis=2))
        graph = self.unweighted
        with suppress(NoLegalPath):
            return viterbi(graph, evidence, finished=True).edges
        try:
            return viterbi(graph, evidence, finished=False).edges
        except NoLegalPath:
            turn = int(np.isfinite(path_scores(graph, evidence).max(axis=1)).sum()) - 1
            names = ", ".join(self.categories[c] for c in turns[turn, 0] if c >= 0)
            raise InputError(
                f"the task allows no [{names}] at step {turn * length + 1} of the episode"
            ) from None

    def to_arrays(self) -> Arrays:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "StateSpace":
        names: dict[str, Any] = {
            name: [str(text) for text in arrays[name]] for name in ("categories", "descriptions")
        }
        parts: dict[str, Any] = arrays | names
        return cls(**parts)


def unroll(task: Task) -> tuple[StateSpace, Sequence[Hashable]]:
    """The task's state space, and its states in the same order."""
    states = list(dict.fromkeys([task.start, *task.states()]))
    numbers = {state: number for number, state in enumerate(states)}
    operators: dict[tuple[str, ...], int] = {}
    edges = []
    for source, state in enumerate(states):
        for steps, target, weight in task.moves(state):
            if target not in numbers:
                numbers[target] = len(states)
                states.append(target)
            operator = operators.setdefault(tuple(steps), len(operators))
            edges.append((source, numbers[target], operator, weight))
        _check_limit("states", len(states), MAX_STATES)
        _check_limit("edges", len(edges), MAX_EDGES)
    lengths = {len(steps) for steps in operators}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(
            "a task needs operators that all have the same number of steps, "
            f"but this one's have {sorted(lengths) or 'none'}"
        )
    table = np.array(edges, float)
    if not (np.isfinite(table[:, 3]) & (table[:, 3] >= 0)).all():
        raise InputError("the weight of a task's move must be a finite number, 0 or more")
    categories = sorted({name for steps in operators for name in steps})
    column = {name: number for number, name in enumerate(categories)}
    source_of, target_of, operator_of = table[:, :3].T.astype(np.int64)
    space = StateSpace(
        categories,
        [task.describe(state) for state in states],
        np.array([[column[name] for name in steps] for steps in operators], np.int64),
        source_of,
        target_of,
        operator_of,
        table[:, 3],
        np.array([task.is_final(state) for state in states], bool),
        np.array([task.progress(state) for state in states], float),
    )
    return space, states


def _check_limit(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"the task has more {what} than the limit of {limit:,}")
