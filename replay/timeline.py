"""A stored run as the messages that a task and a scanner would have sent."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from replay.bids import Run
from replay.events import TOUCHING, Events
from streams.messages import (
    AnyInput,
    Click,
    EpisodeEnd,
    EpisodeStart,
    RunEnd,
    RunStart,
    StepEnd,
    Trigger,
    Volume,
)

Timed = tuple[float, AnyInput]


def event_messages(events: Events, labels: bool = False) -> list[Timed]:
    """A click per step, and whatever closes a step that the next click does not."""
    onsets, episodes = events.onset.tolist(), events.episode.tolist()
    ends = (events.onset + events.duration).round(9).tolist()
    names = events.label if labels and events.label else [""] * len(onsets)
    messages: list[Timed] = []
    for step, (onset, end) in enumerate(zip(onsets, ends, strict=True)):
        if step == 0 or episodes[step] != episodes[step - 1]:
            messages.append((onset, EpisodeStart(time=onset)))
        messages.append((onset, Click(time=onset, label=names[step] or None)))
        last = step + 1 == len(onsets)
        following = np.inf if last else onsets[step + 1]
        end = max(onset, min(end, following))
        if last or episodes[step + 1] != episodes[step]:
            messages.append((end, EpisodeEnd(time=end)))
        # Without an end between them, two clicks this close would count as one doubled click.
        elif following - end > TOUCHING or end - onset < 2 * TOUCHING:
            messages.append((end, StepEnd(time=end)))
    return messages


def volume_messages(run: Run) -> Iterator[Timed]:
    """Each volume at the moment its acquisition ends."""
    affine = run.affine.tolist()
    for index, data in enumerate(run.volumes()):
        volume = Volume(index=index, series=run.name[-200:], tr=run.tr, affine=affine, data=data)
        yield round((index + 1) * run.tr, 9), volume


def run_messages(run: Run, *, labels: bool = False, events: bool = True) -> Iterator[Timed]:
    """The whole run in time order, with the seconds into the run at which each message is due.

    An event from before the first volume is due at 0, and one from after the last at the run's
    end. Both keep their own `time`. The events are read and checked before this returns.
    """
    steps = event_messages(run.events(labels), labels) if events else []
    return _in_order(run, steps)


def _in_order(run: Run, steps: Iterable[Timed]) -> Iterator[Timed]:
    end = last = round(run.n_volumes * run.tr, 9)
    yield 0.0, RunStart(participant=run.subject[:200], run=run.name[-200:])
    yield 0.0, Trigger(time=0.0, index=0)
    # A volume goes ahead of an event at the same moment, because it shows the time before it.
    for seconds, message in heapq.merge(volume_messages(run), steps, key=lambda item: item[0]):
        last = max(last, seconds)
        yield min(max(seconds, 0.0), end), message
    yield end, RunEnd(time=last, volumes=run.n_volumes)
