"""The steps of a recorded run, from the messages that its task sent."""

import math
from collections.abc import Iterable

import numpy as np

from replay.events import EARLIEST_ONSET, Events, closed_durations
from streams.messages import Click, EpisodeEnd, EpisodeStart, RunEnd, StepEnd, Trigger

TaskMessage = Trigger | EpisodeStart | Click | StepEnd | EpisodeEnd | RunEnd


def recorded_events(messages: Iterable[TaskMessage], tr: float, n_volumes: int) -> Events | None:
    """`messages` are those that the run accepted. None without a trigger or a step in the scan."""
    zero, now, episode, in_episode = None, -math.inf, -1, False
    onsets: list[float] = []
    ends: list[float] = []
    labels: list[str] = []
    episodes: list[int] = []
    for message in messages:
        if isinstance(message, Trigger):
            zero = message.time - (message.index or 0) * tr if zero is None else zero
            continue
        if message.time is not None:
            now = max(now, message.time)
            if ends and math.isnan(ends[-1]):
                ends[-1] = now
        if isinstance(message, RunEnd):
            break
        if isinstance(message, Click):
            episode += not in_episode
            onsets.append(now)
            ends.append(math.nan)
            labels.append((message.label or "").strip())
            episodes.append(episode)
        if not isinstance(message, StepEnd):
            in_episode = isinstance(message, Click)
    if zero is None:
        return None
    onset = (np.array(onsets) - zero).round(6)
    duration = (np.array(ends) - onsets).round(6)
    # The task may go on after the scanner has stopped.
    kept = np.flatnonzero((onset >= EARLIEST_ONSET) & (onset <= (n_volumes + 1) * tr))
    if not len(kept):
        return None
    numbers = np.array(episodes)[kept] - episodes[kept[0]]
    closed = closed_durations(onset[kept], duration[kept], numbers)
    return Events(onset[kept], closed, [labels[step] for step in kept], numbers)
