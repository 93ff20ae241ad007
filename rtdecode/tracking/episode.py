"""One pass through the task graph: its steps, and their labels at each stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rtdecode.arrays import Floats, Ints, softmax
from rtdecode.inference import Graph, Window, forward, forward_backward, viterbi
from rtdecode.inference.algorithms import next_operator
from rtdecode.model import Model
from rtdecode.tracking.rhythm import Rhythm
from streams.messages import Step

Closer = Literal["click", "pause", "episode"]


@dataclass(slots=True)
class TimedStep:
    """`closer` is what ended the step. Until something has, `end` is the latest time known."""

    index: int
    onset: float
    end: float
    closer: Closer | None = None


class Belief(NamedTuple):
    """About the latest step, the one after it, and the state before the turn in progress."""

    latest: Floats | None
    following: Floats | None
    state: int


class _TurnStart(NamedTuple):
    key: tuple[int, bytes]
    belief: Floats
    expected: Floats  # log P(operator)
    state: int


def path_objective(
    model: Model, graph: Graph, rows: Floats, posteriors: Floats
) -> tuple[Graph, Floats]:
    """What the best path maximises: its probability, or its expected number of right steps."""
    if model.config.inference.path == "viterbi":
        return graph, rows
    return model.states.unweighted, model.states.expected_hits(posteriors)


def best_path(
    model: Model, graph: Graph, rows: Floats, finished: bool, posteriors: Floats | None = None
) -> Ints:
    """The edges of a whole episode."""
    if posteriors is None:
        needed = model.config.inference.path == "posterior"
        posteriors = forward_backward(graph, rows, finished=finished) if needed else rows
    return viterbi(*path_objective(model, graph, rows, posteriors), finished=finished).edges


def could_finish(model: Model, rows: Floats, belief: Floats | None = None) -> bool:
    """Whether the evidence allows a final state. If it hardly does, the episode was abandoned."""
    final = forward(model.graph, rows, belief).beliefs[-1, model.graph.final]
    return bool(final.any() and final[final > 0].sum() >= model.config.inference.abandoned_below)


class Episode:
    """Each `rows` argument is the operator evidence of the turns from the first pending step on."""

    def __init__(self, model: Model, number: int) -> None:
        self._model, self._states, self.number = model, model.states, number
        by_probability = model.config.inference.path == "viterbi"
        self.window = Window(model.graph, None if by_probability else model.states.unweighted)
        self.pending: list[TimedStep] = []
        self.n_live = 0  # of the pending steps
        self.n_scans = 0  # that the latest live turn was judged on
        self.committed: list[TimedStep] = []
        self.committed_rows: list[Floats] = []
        self.open = True
        self.ended_by_task = self.degraded = False
        self.rhythm = Rhythm(model.evidence.slot_frequency)
        self._turn_start: _TurnStart | None = None

    @property
    def n_steps(self) -> int:
        return len(self.committed) + len(self.pending)

    def due(self) -> int:
        """The number of pending steps through the next turn to estimate, or 0 until it is over."""
        stop = self.n_live + self._states.operator_length
        if not self.open:
            stop = min(stop, len(self.pending))
        is_over = self.n_live < stop <= len(self.pending) and self.pending[stop - 1].closer
        return stop if is_over else 0

    def believe(self, rows: Floats | None) -> Belief:
        if rows is None:
            belief = self.window.belief
            return Belief(None, self._first_step(belief), self._states.likeliest(belief))
        slot = (len(self.pending) - 1) % self._states.operator_length
        completes_turn = slot == self._states.operator_length - 1
        graph, membership = self._model.graph, self._states.membership
        _, before, expected, state = self._before_turn(rows[:-1])
        posterior = softmax(expected + rows[-1])
        if not completes_turn:
            return Belief(posterior @ membership[slot], posterior @ membership[slot + 1], state)
        after = forward(graph, rows[-1:], before).beliefs[1]
        state = self._states.likeliest(after) if self.pending[-1].closer else state
        return Belief(posterior @ membership[slot], self._first_step(after), state)

    def estimate(self, stop: int, rows: Floats, posteriors: Floats, finished: bool) -> list[Step]:
        """The live labels of the latest turn."""
        belief = forward(self._model.graph, rows, self.window.belief).beliefs[-1]
        state = self._states.likeliest(belief * self._states.final if finished else belief)
        probabilities = self._states.category_probabilities(posteriors[-1:])
        steps, self.n_live = self.pending[self.n_live : stop], stop
        return self._label(steps, probabilities.argmax(axis=1), probabilities, [state] * len(steps))

    def commit(self, rows: Floats, posteriors: Floats, finished: bool) -> tuple[list[Step], bool]:
        """The smoothed labels of the oldest pending turn, and whether they follow a dead end."""
        gains = path_objective(self._model, self._model.graph, rows, posteriors)[1]
        # Posteriors already allow for the ending. Forcing it too would spoil right labels to make
        # up for earlier wrong ones.
        must_finish = finished and self._model.config.inference.path == "viterbi"
        edge, resynchronised = self.window.commit(rows, gains, finished=must_finish)
        steps = self.pending[: self._states.operator_length]
        del self.pending[: len(steps)]
        self.n_live -= len(steps)
        self.committed += steps
        self.committed_rows.append(rows[0].copy())
        return self._label_path(steps, np.array([edge]), posteriors[:1]), resynchronised

    def in_hindsight(self, rows: Floats, finished: bool) -> list[Step]:
        """The offline labels. Here `rows` cover the whole episode."""
        posteriors = forward_backward(self._model.graph, rows, finished=finished)
        edges = best_path(self._model, self._model.graph, rows, finished, posteriors)
        return self._label_path(self.committed, edges, posteriors)

    def _before_turn(self, earlier: Floats) -> _TurnStart:
        """Kept between messages. Without the response model, earlier turns seldom change."""
        key = len(self.committed), earlier.tobytes()
        if self._turn_start is None or self._turn_start.key != key:
            graph = self._model.graph
            belief = forward(graph, earlier, self.window.belief).beliefs[-1]
            expected = next_operator(graph, belief, earlier.shape[1])
            self._turn_start = _TurnStart(key, belief, expected, self._states.likeliest(belief))
        return self._turn_start

    def _first_step(self, belief: Floats) -> Floats | None:
        logs = next_operator(self._model.graph, belief, len(self._states.operators))
        return softmax(logs) @ self._states.membership[0] if logs.max() > -np.inf else None

    def _label_path(
        self, steps: Sequence[TimedStep], edges: Ints, posteriors: Floats
    ) -> list[Step]:
        space = self._states
        categories = space.operators[space.operator[edges]].ravel()
        states = space.target[edges].repeat(space.operator_length)
        return self._label(steps, categories, space.category_probabilities(posteriors), states)

    def _label(
        self,
        steps: Sequence[TimedStep],
        categories: Ints,
        probabilities: Floats,
        states: Iterable[int],
    ) -> list[Step]:
        names = self._states.categories
        return [
            Step(
                index=step.index,
                episode=self.number,
                onset=round(step.onset, 6),
                duration=round(step.end - step.onset, 6),
                category=names[category],
                confidence=shares[category],
                probabilities=dict(zip(names, shares, strict=True)),
                state=self._states.descriptions[state],
            )
            for step, category, shares, state in zip(
                steps, categories, np.minimum(probabilities, 1.0).tolist(), states, strict=False
            )
        ]
