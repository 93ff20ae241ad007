"""Decides when each step is estimated, committed and reviewed.

A turn is judged on the clicks up to its end and the scans up to one haemodynamic lag later. So the
labels depend on what happened and when, and not on the order in which it was reported.
"""

import math
from collections import deque

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.scans import scans_through
from rtdecode.tracking.assessor import Assessment, Assessor
from rtdecode.tracking.episode import Closer, Episode, TimedStep, could_finish
from rtdecode.tracking.person import Person
from streams.messages import AnyOutput, Notice, Stage, State, Status, Step, Steps

# Past this many steps waiting for their scans, the oldest are committed without them.
MAX_WAITING_STEPS = 2000
MAX_STEPS_PER_MESSAGE = 200
DISTRUSTED_TURNS = 3


class Tracker:
    """Times are seconds into the run, and never go back. Call `settle` after each change.

    `placed` says that those times are tied to the scans; until then, scans are not used.
    `expects_scans` says that missing scans are worth waiting for, and `faulty` that the scans
    are late, unusable or perhaps out of place.
    """

    def __init__(self, person: Person) -> None:
        self._model = model = person.model
        self._assessor = Assessor(person)
        self._episodes: deque[Episode] = deque()
        self._idle = Episode(model, 0).believe(None)
        self._outputs: list[AnyOutput] = []
        self._n_episodes = self.n_steps = 0
        self._time = self._labelled_until = -math.inf
        self._out_of_step = self.faulty = False
        self._distrusted_turns = 0
        self.placed, self.expects_scans = model.config.scan_paced, True

    @property
    def busy(self) -> bool:
        return bool(self._episodes)

    def use(self, person: Person) -> None:
        self._assessor.use(person)

    def place(self, shift: float) -> None:
        """Ties the times to the scans. Times given so far were too small by `shift`."""
        self.placed, self._time = True, self._time + shift
        self._labelled_until += shift
        self._assessor.shift(shift)
        for episode in self._episodes:
            for step in episode.committed + episode.pending:
                step.onset, step.end = step.onset + shift, step.end + shift

    def rewind(self, time: float) -> bool:
        """Takes back times after `time`, unless a label already rests on one."""
        if self._labelled_until > time:
            return False
        self._time = time
        for episode in self._episodes:
            for step in episode.pending:
                step.onset, step.end = min(step.onset, time), min(step.end, time)
        return True

    def start_episode(self, time: float) -> None:
        if (episode := self._current) and not episode.n_steps:
            return
        self.end_episode(time, by_task=False)
        self._episodes.append(Episode(self._model, self._n_episodes))
        self._n_episodes += 1

    def click(self, time: float) -> None:
        if (episode := self._current) and episode.n_steps >= self._model.most_steps:
            self._warn(
                "lost",
                f"The task allows no step after step {episode.n_steps} of an episode, so a new "
                "episode begins.",
            )
            self.end_episode(time)
        if not self._current:
            self.start_episode(time)
        self.end_step(time, "click")
        self._episodes[-1].pending.append(TimedStep(self.n_steps, time, time))
        self.n_steps += 1

    def end_step(self, time: float, closer: Closer = "pause") -> None:
        self._time = time
        if step := self._open_step:
            step.end, step.closer = time, closer

    def end_episode(self, time: float, by_task: bool = True) -> None:
        self.end_step(time, "episode" if by_task else "pause")
        if episode := self._current:
            episode.open, episode.ended_by_task = False, by_task

    def add_scan(self, regions: Floats | None, weight: float) -> None:
        scans = self._assessor.scans
        scans.add(regions, weight)
        if self._model.config.scan_paced:
            self.click((scans.count - 1) * scans.tr)
            self.end_step(scans.count * scans.tr, "click")

    def end_run(self, time: float | None) -> None:
        """Closes whatever is open. Scans may still follow."""
        self.end_episode(self._now if time is None else time, by_task=False)

    def state(self) -> State:
        episode, step, now = self._current, self._open_step, self._now
        belief, trust = self._idle, 1.0
        if step:
            step.end = now
        if episode and episode.pending:
            earlier = [s for other in self._episodes if other is not episode for s in other.pending]
            _, rows, trust = self._assessor.assess(episode.pending, self._n_scans, earlier)
            belief = episode.believe(rows)
            step = episode.pending[-1] if self._model.config.scan_paced else step
        elif episode:
            belief = episode.believe(None)
        elif self._episodes and (ended := self._episodes[-1]).pending:
            rows = self._assessor.assess(ended.pending, self._n_scans).rows
            belief = self._idle = belief._replace(state=ended.believe(rows).state)
        probabilities = self._named(belief.latest if step else None)
        category = max(probabilities, key=probabilities.__getitem__, default=None)
        progress = float(self._model.states.progress[belief.state])
        return State(
            time=round(now, 6),
            scans=self._n_scans,
            episode=max(0, self._n_episodes - 1),
            step=step.index if step else None,
            onset=round(step.onset, 6) if step else None,
            category=category,
            confidence=probabilities[category] if category else 0.0,
            probabilities=probabilities,
            next=self._named(belief.following),
            state=self._model.states.descriptions[belief.state],
            progress=None if math.isnan(progress) else progress,
            degraded=self._degraded(trust),
        )

    def settle(self) -> list[AnyOutput]:
        """The labels and notices that have become due."""
        while self._episodes and self._advance(self._episodes[0]):
            pass
        outputs, self._outputs = self._outputs, []
        return outputs

    @property
    def _current(self) -> Episode | None:
        return self._episodes[-1] if self._episodes and self._episodes[-1].open else None

    @property
    def _open_step(self) -> TimedStep | None:
        episode = self._current
        return (
            episode.pending[-1]
            if episode and episode.pending and not episode.pending[-1].closer
            else None
        )

    @property
    def _n_scans(self) -> int:
        return self._assessor.scans.count if self.placed else 0

    @property
    def _now(self) -> float:
        scanned = self._n_scans * self._model.tr
        return max(self._time, scanned) if scanned or self._time == -math.inf else self._time

    def _degraded(self, trust: float) -> bool:
        return self.faulty or not self.placed or trust < 0.5 or self._out_of_step

    def _named(self, probabilities: Floats | None) -> dict[str, float]:
        if probabilities is None:
            return {}
        return dict(
            zip(self._model.categories, np.minimum(probabilities, 1.0).tolist(), strict=True)
        )

    def _advance(self, episode: Episode) -> bool:
        """Takes the episode's next stage, if its time has come."""
        if stop := episode.due():
            n_scans = self._scans_for(episode.pending[stop - 1])
            if n_scans is not None:
                self._estimate(episode, stop, n_scans)
            return n_scans is not None
        if episode.open:
            return False
        if episode.n_steps:
            self._finish(episode)
        self._episodes.popleft()
        return True

    def _scans_for(self, last: TimedStep) -> int | None:
        """How many scans a turn is judged on, or None while they are awaited."""
        needed = max(0, scans_through(last.end, self._model.tr) + self._assessor.person.imaging.lag)
        waits = self.placed and self.expects_scans and self._model.imaging.models
        if waits and self._n_scans < needed and self.n_steps - last.index < MAX_WAITING_STEPS:
            return None
        return min(needed, self._n_scans)

    def _estimate(self, episode: Episode, stop: int, n_scans: int) -> None:
        assessment = self._assessor.assess_twice(episode, stop, n_scans)
        is_last = episode.pending[stop - 1].closer == "episode"
        finished = is_last and self._finishes(episode, assessment.rows)
        posteriors = episode.window.posteriors(assessment.rows, finished=finished)
        self._check_rhythm(episode, assessment.joint[episode.n_live :])
        live = episode.estimate(stop, assessment.rows, posteriors, finished)
        episode.n_scans, self._labelled_until = n_scans, episode.pending[stop - 1].end
        self._publish(episode, "live", live, assessment.trust)
        self._distrusted_turns = self._distrusted_turns + 1 if assessment.trust < 0.5 else 0
        if self._distrusted_turns == DISTRUSTED_TURNS:
            self._warn(
                "imaging_distrusted",
                "The scans do not show the responses that the model expects, so they count for "
                "little. Check the head's position, the protocol and the trigger.",
            )
        if not is_last and len(posteriors) > self._model.config.inference.smoothing_lag:
            self._commit(episode, assessment, posteriors, finished=False)

    def _commit(
        self, episode: Episode, assessment: Assessment, posteriors: Floats, finished: bool
    ) -> None:
        joint, rows, trust = assessment
        steps = episode.pending[: self._model.states.operator_length]
        learnable = episode.n_scans if trust > 0.5 and not self._out_of_step else 0
        self._assessor.remember(steps, joint[: len(steps)], posteriors, learnable)
        labels, resynchronised = episode.commit(rows, posteriors, finished)
        if resynchronised:
            self._warn(
                "lost",
                "No legal step follows the labels committed so far. Labels from step "
                f"{steps[0].index} on follow the best estimate of the state instead.",
            )
        self._publish(episode, "smoothed", labels, trust)

    def _finish(self, episode: Episode) -> None:
        length = self._model.states.operator_length
        if episode.pending:
            joint, rows, trust = self._assessor.assess_twice(
                episode, len(episode.pending), episode.n_scans
            )
            finished = self._finishes(episode, rows)
            posteriors = episode.window.posteriors(rows, finished=finished)
            for turn in range(len(rows)):
                rest = Assessment(joint[turn * length :], rows[turn:], trust)
                self._commit(episode, rest, posteriors[turn:], finished)
        reviewed = self._assessor.in_hindsight(episode.committed) if episode.n_scans else None
        rows = np.array(episode.committed_rows) if reviewed is None else reviewed
        whole = episode.ended_by_task and episode.n_steps % length == 0
        finished = whole and could_finish(self._model, rows)
        if episode.n_steps % length:
            self._warn(
                "incomplete_turn",
                f"Episode {episode.number} has {episode.n_steps} steps, and a turn has {length}. "
                "A click was lost or added, or the episode was abandoned, so its labels may be "
                "wrong.",
            )
        elif not finished and not self._model.states.final.all():
            self._warn(
                "unfinished_episode",
                f"Episode {episode.number} seems to have ended before the task was done.",
            )
        self._publish(episode, "offline", episode.in_hindsight(rows, finished))
        self._assessor.close_episode(sound=not (episode.n_steps % length or self._out_of_step))
        if self._out_of_step:
            self._out_of_step = False
            self._outputs.append(
                Notice(level="cleared", code="out_of_step", text="The episode has ended.")
            )

    def _finishes(self, episode: Episode, rows: Floats) -> bool:
        whole = episode.ended_by_task and episode.n_steps % self._model.states.operator_length == 0
        return whole and could_finish(self._model, rows, episode.window.belief)

    def _check_rhythm(self, episode: Episode, joint: Floats) -> None:
        if not self._out_of_step and episode.rhythm.is_broken_by(joint):
            self._out_of_step = True
            text = (
                "The steps no longer fit the turns, as if a click was lost or added. Do not rely "
                "on the labels until the next episode."
            )
            self._outputs.append(Notice(level="alarm", code="out_of_step", text=text))

    def _publish(
        self, episode: Episode, stage: Stage, steps: list[Step], trust: float = 1.0
    ) -> None:
        episode.degraded |= (degraded := self._degraded(trust))
        status: Status = "provisional" if stage == "live" else "committed"
        degraded = episode.degraded if stage == "offline" else degraded
        for start in range(0, len(steps), MAX_STEPS_PER_MESSAGE):
            part = steps[start : start + MAX_STEPS_PER_MESSAGE]
            self._outputs.append(Steps(stage=stage, status=status, steps=part, degraded=degraded))

    def _warn(self, code: str, text: str) -> None:
        self._outputs.append(Notice(level="warning", code=code, text=text))
