"""Turns the task's clock into seconds since the run's first volume."""

import math

from rtdecode.engine.alarms import Alarms
from streams.errors import InputError
from streams.messages import Trigger

# How far a trigger may fall from its place in the sequence, as a share of the TR.
TRIGGER_TOLERANCE = 0.25
# No run is this long, so an event this far from the origin is on another clock.
LONGEST_RUN_SECONDS = 24 * 3600.0
# No delay in a scanner room is this long.
FAR_SECONDS = 60.0


class Clock:
    """Until a trigger comes, the run's first event stands in as time 0."""

    def __init__(self, alarms: Alarms) -> None:
        self._alarms = alarms
        self._origin: float | None = None
        self._first: Trigger | None = None
        self._latest = -math.inf
        self._position = self.n_triggers = 0

    @property
    def triggered(self) -> bool:
        return self._first is not None

    def seconds(self, time: float) -> float:
        origin = time if self._origin is None else self._origin
        if not abs(time - origin) <= LONGEST_RUN_SECONDS:
            raise InputError(
                f"The time {time} is more than a day from the run's start at {origin}. "
                "Events and triggers must be in seconds, on one clock."
            )
        self._origin = origin
        # Rounding keeps a large clock reading from moving an event across a scan's edge.
        return round(time - origin, 6)

    def trigger(self, trigger: Trigger, tr: float | None, n_volumes: int) -> float | None:
        """For the first trigger, returns what to add to the times that were given out before it."""
        # The first trigger sets the clock, whatever earlier events suggested.
        if self._first or self._origin is None or not math.isfinite(trigger.time):
            self.seconds(trigger.time)
        if trigger.time <= self._latest:
            return None
        previous, self._latest = self._latest, trigger.time
        self.n_triggers += 1
        if self._first is None:
            return self._start(trigger, tr, n_volumes)
        if tr:
            self._compare(trigger, previous, tr, n_volumes)
        return None

    def compare_event(self, time: float, scanned: float) -> None:
        """`scanned` is the time that the volumes have reached."""
        if abs(time - scanned) <= FAR_SECONDS:
            self._alarms.clear("clock_mismatch", "Events and volumes agree on the time again.")
        else:
            self._alarms.sound(
                "clock_mismatch",
                f"An event is timed {time:.0f} s after the trigger, and the volumes have reached "
                f"{scanned:.0f} s. Send the trigger and the events on one clock.",
            )

    def check_count(self, n_volumes: int) -> None:
        """At the end of a run whose length is known."""
        if self.n_triggers > 1 and self._position + 1 != n_volumes:
            self._alarms.warn(
                "trigger_count",
                f"The triggers cover {self._position + 1} volumes, and the run has {n_volumes}. "
                "If the task missed the first trigger, its events are out of place.",
            )

    def _start(self, trigger: Trigger, tr: float | None, n_volumes: int) -> float:
        assert self._origin is not None
        self._first, self._position = trigger, trigger.index or 0
        assumed, self._origin = self._origin, trigger.time - self._position * (tr or 0.0)
        if trigger.index is None and n_volumes:
            self._alarms.sound(
                "trigger_mismatch",
                f"The first trigger came after {n_volumes} volumes. If the task missed earlier "
                "triggers, its events are out of place: send the trigger with its volume's index.",
            )
        return assumed - self._origin

    def _compare(self, trigger: Trigger, previous: float, tr: float, n_volumes: int) -> None:
        assert self._first
        expected = self._position + 1 if trigger.index is None else trigger.index
        place = (self._first.index or 0) + (trigger.time - self._first.time) / tr
        spacing = (trigger.time - previous) / max(1, expected - self._position)
        self._position = round(place)
        if abs(place - expected) > TRIGGER_TOLERANCE:
            self._alarms.sound(
                "trigger_mismatch",
                f"Trigger {expected} came at volume {place:.2f}: triggers are {spacing:.3f} s "
                f"apart, and the TR is {tr:g} s. Check the TR, and that no trigger is missed.",
            )
        elif n_volumes > self._position + 1:
            self._alarms.sound(
                "trigger_mismatch",
                f"{n_volumes} volumes had come by trigger {self._position}. The task missed the "
                "first triggers, or the export holds dummy volumes: see --dummy-volumes.",
            )
