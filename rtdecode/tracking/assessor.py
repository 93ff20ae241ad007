"""Gathers a run's evidence for the steps that are not yet committed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.base import Spans
from rtdecode.evidence.lda import Discriminant
from rtdecode.evidence.scans import Scans, scans_through
from rtdecode.evidence.shapes import KNOTS, SHORTEST_STEP
from rtdecode.model import uses_feedback
from rtdecode.tracking.episode import Episode, TimedStep
from rtdecode.tracking.person import Person

# Committed steps are kept as context for this long, which covers every window that reaches back.
MEMORY_SECONDS = 150.0
LEARNING_SECONDS = 20.0
# What follows the steps being judged is taken as unknown steps of this length.
UNKNOWN_STEP_SECONDS = 2.0
BUSY_AFTER_EPISODE = 0.05


class Assessment(NamedTuple):
    joint: Floats  # (steps, contexts, categories)
    rows: Floats  # (turns, operators)
    trust: float


class Assessor:
    def __init__(self, person: Person) -> None:
        model = person.model
        self.use(person)
        self._evidence = model.evidence
        self.scans = Scans(model.space.n_regions, model.tr, model.percent)
        self._past = Spans(np.empty(0), np.empty(0), np.empty((0, len(model.categories))))
        self._slot_looks = self._evidence.slot_frequency.sum(axis=1)
        self._feedback = uses_feedback(model.config, model.states)
        self._learned_scans = 0

    def use(self, person: Person) -> None:
        self.person, self._learned_before = person, dict(person.learned)

    def assess(
        self,
        steps: Sequence[TimedStep],
        n_scans: int,
        earlier: Sequence[TimedStep] = (),
        looks: Floats | None = None,
    ) -> Assessment:
        """Uses nothing after the last step's end but scans, so late clicks cannot change a commit.

        `earlier` are the steps that an earlier episode has not committed. `looks` is what each
        step's neighbours should assume of it, by default what its duration suggests.
        """
        onset, end = _times(steps)
        timing = self.person.timing.likelihoods(end - onset, last_is_open=not steps[-1].closer)
        own = Spans(
            onset, end, self._evidence.looks_before_imaging(timing) if looks is None else looks
        )
        spans, wanted = own, slice(0, len(steps))
        if "response" in self.person.imaging.models and n_scans:
            known = self._past if self._feedback else self._unlabelled(*self._past[:2])
            before = [known, self._unlabelled(*_times(earlier))] if earlier else [known]
            spans = _joined([*before, own, self._unknown_future(steps, n_scans)])
            first = len(self._past.onset) + len(earlier)
            wanted = slice(first, first + len(steps))
        imaging, trust = self.person.imaging.judge(self.scans, n_scans, spans, wanted)
        joint = self._evidence.joint(timing, imaging)
        return Assessment(joint, self._evidence.rows(joint), trust)

    def assess_twice(self, episode: Episode, stop: int, n_scans: int) -> Assessment:
        """A second pass knows more of each step's neighbours, from the first pass and the task."""
        steps = episode.pending[:stop]
        first = self.assess(steps, n_scans)
        if not (self._feedback and n_scans and "response" in self.person.imaging.models):
            return first
        looks = self._evidence.looks(first.joint, episode.window.posteriors(first.rows))
        return self.assess(steps, n_scans, looks=looks.sum(axis=1))

    def remember(
        self, steps: Sequence[TimedStep], joint: Floats, posteriors: Floats, n_scans: int
    ) -> None:
        """Takes in a committed turn, as context and as something to adapt to.

        `n_scans` are those that the turn was judged on, or 0 if they cannot be trusted.
        """
        onset, end = _times(steps)
        looks = self._evidence.looks(joint, posteriors)
        past = _joined([self._past, Spans(onset, end, looks.sum(axis=1))])
        self.person.learn_durations(end - onset, looks)
        stop = int(end[-1] / self.scans.tr)
        if (stop - self._learned_scans) * self.scans.tr >= LEARNING_SECONDS:
            self.person.learn_scans(self.scans, self._learned_scans, min(stop, n_scans), past)
            self._learned_scans = stop
        self._past = past.part(int(past.end.searchsorted(end[-1] - MEMORY_SECONDS)), len(past.end))

    def in_hindsight(self, steps: Sequence[TimedStep]) -> Floats | None:
        """A finished episode's operator evidence with the paper's baseline, where that applies."""
        lda = self.person.imaging.models.get("lda")
        onset, end = _times(steps)
        held = scans_through(max(0.0, onset[0]), self.scans.tr) >= self.scans.first
        if not (
            held and self.person.model.config.imaging.is_papers and isinstance(lda, Discriminant)
        ):
            return None
        imaging = lda.in_hindsight(self.scans, onset, end)
        return self._evidence.rows(
            self._evidence.joint(self.person.timing.likelihoods(end - onset), imaging)
        )

    def close_episode(self, sound: bool) -> None:
        """Keeps what a sound episode taught, and forgets one whose labels are in doubt."""
        if sound:
            self.person.learn_shape()
        else:
            self.person.reset(self._learned_before)
            self._learned_scans = scans_through(self._past.end[-1] + KNOTS[-1] / 2, self.scans.tr)
            self._past = self._unlabelled(*self._past[:2])
        self.use(self.person)

    def shift(self, seconds: float) -> None:
        self._past = Spans(self._past.onset + seconds, self._past.end + seconds, self._past.prior)

    def _unlabelled(self, onset: Floats, end: Floats) -> Spans:
        return Spans(onset, end, np.tile(self._slot_looks.mean(axis=0), (len(onset), 1)))

    def _unknown_future(self, steps: Sequence[TimedStep], n_scans: int) -> Spans:
        last = steps[-1]
        until = min((n_scans - 0.5) * self.scans.tr, last.end + KNOTS[-1])
        gap, duty = (0.0, 1.0) if last.closer in ("click", None) else self._pace(steps)
        onset = np.arange(last.end + gap, until, UNKNOWN_STEP_SECONDS)
        _, end, prior = self._unlabelled(onset, onset + duty * UNKNOWN_STEP_SECONDS)
        prior[:1] = self._slot_looks[len(steps) % len(self._slot_looks)]
        busy = BUSY_AFTER_EPISODE if last.closer == "episode" else 1.0
        return Spans(onset, end, prior * busy)

    def _pace(self, steps: Sequence[TimedStep]) -> tuple[float, float]:
        """The shortest recent gap between steps, and the share of recent time that steps took."""
        onset, end = _times(steps)
        onset, end = np.append(self._past.onset, onset)[-8:], np.append(self._past.end, end)[-8:]
        gaps = np.maximum(onset[1:] - end[:-1], 0.0) if len(onset) > 1 else np.array([2.0])
        busy = np.maximum(end - onset, SHORTEST_STEP).mean()
        return float(gaps.min()), float(busy / (busy + gaps.mean()))


def _times(steps: Sequence[TimedStep]) -> tuple[Floats, Floats]:
    return np.array([step.onset for step in steps]), np.array([step.end for step in steps])


def _joined(parts: Sequence[Spans]) -> Spans:
    return Spans(*(np.concatenate(column) for column in zip(*parts, strict=True)))
