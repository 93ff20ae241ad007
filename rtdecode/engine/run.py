"""One run: joins the task's events and the scanner's volumes, and waits for what is missing."""

import math
from collections.abc import Callable

from rtdecode.config import Config
from rtdecode.engine.alarms import Alarms
from rtdecode.engine.clock import FAR_SECONDS, Clock
from rtdecode.engine.volumes import Series, Timer
from rtdecode.tracking import Person, Tracker
from streams.messages import (
    Aligned,
    AnyOutput,
    Cause,
    Click,
    EpisodeEnd,
    EpisodeStart,
    Quality,
    RunEnd,
    StepEnd,
    Trigger,
    Volume,
    VolumeLost,
    VolumeOverdue,
)

DOUBLE_CLICK_SECONDS = 0.005
# Counted from the previous volume, so the alarm reaches the console within two TRs.
OVERDUE_TRS = 1.75
ASSUMED_TR = 3.0
MAX_KEPT_MESSAGES = 1000
# Volumes of an earlier series that may still be on their way when the task's trigger comes.
TRAILING_VOLUMES = 2
IMAGING_FAULTS = ("volume_overdue", "unusable_volumes", "trigger_mismatch", "clock_mismatch")

TaskEvent = EpisodeStart | Click | StepEnd | EpisodeEnd


class Run:
    """Appends what it has to say to `outputs`. `task` is the sender of its `run_start`, if any."""

    def __init__(
        self,
        number: int,
        person: Person | None,
        outputs: list[AnyOutput],
        wants_state: Callable[[], bool],
    ) -> None:
        self.number, self._outputs, self._wants_state = number, outputs, wants_state
        self.task: str | None = None
        self.series: Series | None = None
        self.tracker = Tracker(person) if person else None
        self._model = person.model if person else None
        self._config = person.model.config if person else Config()
        self.alarms = Alarms(outputs)
        self.clock = Clock(self.alarms)
        self._latest_event, self._latest_click = -math.inf, -math.inf
        self._event_before = -math.inf
        self._end: RunEnd | None = None
        self._least_volumes = self._trails_until = 0
        self.stopped = False
        # The task's messages from its first trigger on, until a volume shows which series it meant.
        self.since_trigger: list[Trigger | TaskEvent] = []

    @property
    def tr(self) -> float | None:
        return self._model.tr if self._model else self.series.tr if self.series else None

    @property
    def untouched(self) -> bool:
        """Whether no task has yet said anything about this run's time."""
        return not self.clock.triggered and self._latest_event == -math.inf and not self.ending

    @property
    def overdue(self) -> bool:
        return "volume_overdue" in self.alarms

    @property
    def ending(self) -> bool:
        return self._end is not None

    @property
    def over(self) -> bool:
        if self.series and (self.series.aligning or self.series.has_hole):
            return False
        if self.stopped:
            return self.ending or (self.task is None and self.untouched)
        if not self._end or self._next_volume < self._least_volumes:
            return False
        awaits_scans = self.tracker and self.tracker.busy and not self._config.scan_paced
        return self._end.volumes is not None or not awaits_scans

    def trigger(self, message: Trigger) -> None:
        arrived = self.series.n_arrived if self.series else 0
        shift = self.clock.trigger(message, self.tr, arrived)
        self._keep(message, is_first=shift is not None)
        if shift is not None:
            self._trails_until = arrived + TRAILING_VOLUMES if arrived else 0
            self._event_before += shift
            self._latest_event, self._latest_click = (
                self._latest_event + shift,
                self._latest_click + shift,
            )
            self.alarms.clear("no_trigger", "The trigger has come, and scans are now used.")
            if self.tracker and not self._config.scan_paced:
                self.tracker.place(shift)

    def event(self, message: TaskEvent) -> None:
        time = self.clock.seconds(message.time)
        self._keep(message)
        is_click = isinstance(message, Click)
        if is_click and abs(time - self._latest_click) < DOUBLE_CLICK_SECONDS:
            self.alarms.warn("doubled_click", f"Two clicks came at {time:.3f} s. One is ignored.")
            return
        time = self._in_order(time)
        self._latest_click = time if is_click else -math.inf
        if not self.tracker or self._config.scan_paced:
            return
        if is_click and not self.clock.triggered:
            self._say_untriggered()
        match message:
            case EpisodeStart():
                self.tracker.start_episode(time)
            case Click():
                self.tracker.click(time)
            case StepEnd():
                self.tracker.end_step(time)
            case EpisodeEnd():
                self.tracker.end_episode(time)
        self._publish()

    def volume(self, message: Volume) -> None:
        assert self.series
        due = self.series.next
        if not self.series.add(message, self.alarms):
            return
        if message.index >= self._trails_until:
            self.since_trigger = []
        if self.stopped:
            self.series.skip_hole(self.alarms)
            self._expect_scans(True)
        if self.series.next > due:
            self.alarms.clear("volume_overdue", "Volumes are coming again.")
        self._take_scans()

    def aligned(self, message: Aligned) -> None:
        if self.series and self.series.aligning and message.run_number == self.number:
            self.series.aligned(message.matrix)
            self._take_scans()

    def time_out(self, message: VolumeOverdue | VolumeLost) -> None:
        if message.index != self._next_volume or self.stopped:
            return
        if isinstance(message, VolumeOverdue):
            self.alarms.sound(
                "volume_overdue",
                f"Volume {message.index} is overdue. Check the scanner and its export.",
            )
            self._publish(stale=True)
        elif self.series and self.series.has_hole:
            self.series.skip_hole(self.alarms)
            while self.ending and self.series.has_hole:
                self.series.skip_hole(self.alarms)
            self.alarms.clear("volume_overdue", "Later volumes have come.")
            self._take_scans()
        else:
            if not self.ending and self.task is not None:
                self.alarms.warn(
                    "volumes_stopped",
                    f"No volume has come for {self._config.wait.stopped_volumes:g} s. Until one "
                    "does, steps are committed from clicks alone.",
                )
            self._expect_scans(False)
            self._publish(stale=True)

    def end(self, message: RunEnd) -> None:
        time = (
            None
            if message.time is None
            else max(self.clock.seconds(message.time), self._latest_event)
        )
        self._end = message
        if message.volumes is not None:
            self._least_volumes = message.volumes
            self.clock.check_count(message.volumes)
        elif time is not None and self.tr and self.series and self.clock.triggered:
            self._least_volumes = int(time / self.tr)
        if self.tracker and not self._config.scan_paced:
            self.tracker.end_run(time)
            self._outputs += self.tracker.settle()

    def close(self) -> None:
        """Labels every step with what there is."""
        if self.series:
            while self.series.has_hole:
                self.series.skip_hole(self.alarms)
            self.series.aligned(None)
            self._feed_scans()
        if self.tracker:
            self.tracker.end_run(None)
            self._expect_scans(False)
            self._outputs += self.tracker.settle()
        self.alarms.clear("volume_overdue", "The run is over.")

    def timer(self) -> Timer | None:
        if self.stopped or not (self.series or self.clock.triggered or self.ending):
            return None
        index, wait = self._next_volume, self._config.wait
        if not (self.overdue or self.ending):
            # The first volume is not due until a TR after the trigger.
            trs = OVERDUE_TRS + (self.series is None)
            return Timer(trs * (self.tr or ASSUMED_TR), VolumeOverdue(index=index), self.number)
        is_hole = self.series and self.series.has_hole
        seconds = wait.missing_volume if is_hole or self.ending else wait.stopped_volumes
        return Timer(seconds, VolumeLost(index=index), self.number)

    @property
    def _next_volume(self) -> int:
        return self.series.next if self.series else 0

    def _in_order(self, time: float) -> float:
        latest, before = self._latest_event, self._event_before
        is_stray = before <= time < latest - FAR_SECONDS
        if is_stray and (not self.tracker or self._config.scan_paced or self.tracker.rewind(time)):
            text = f"An event was timed at {latest:.3f} s, but the next at {time:.3f} s. "
            self.alarms.warn("stray_event", text + "It is moved back to there.")
            latest = time
        elif time < latest - DOUBLE_CLICK_SECONDS:
            text = f"An event at {time:.3f} s came after one at {latest:.3f} s, "
            self.alarms.warn("late_event", text + "and is taken to follow it at once.")
        self._event_before, self._latest_event = latest, max(time, latest)
        if self.series and self.tr and self.clock.triggered and not self.overdue:
            self.clock.compare_event(self._latest_event, self.series.n_arrived * self.tr)
        return self._latest_event

    def _keep(self, message: Trigger | TaskEvent, is_first: bool = False) -> None:
        if is_first or 0 < len(self.since_trigger) < MAX_KEPT_MESSAGES:
            self.since_trigger.append(message)

    def _expect_scans(self, expected: bool) -> None:
        self.stopped = not expected
        if self.tracker:
            self.tracker.expects_scans = expected

    def _say_untriggered(self) -> None:
        if self.series:
            self.alarms.sound(
                "no_trigger",
                "Volumes are coming, but the task has sent no trigger to place its clicks among "
                "them. Decoding is from clicks alone until it does.",
            )
        else:
            self.alarms.once(
                "info",
                "clicks_only",
                "There is no scanner trigger, so decoding is from clicks alone.",
            )

    def _take_scans(self) -> None:
        self._feed_scans()
        self._publish()

    def _feed_scans(self) -> None:
        assert self.series
        for count, item in enumerate(self.series.scans(self.alarms)):
            if item:
                volume, scan = item
                self._outputs.append(
                    Quality(
                        status="committed",
                        index=volume.index,
                        volume=Cause(volume.sender, volume.seq),
                        motion=scan.motion,
                        framewise_displacement=scan.framewise_displacement,
                        dvars=float(scan.dvars),
                        spike=bool(scan.spike),
                        weight=float(scan.weight),
                    )
                )
            if self.tracker:
                if count:  # In a burst, each turn is settled while its scans are still held.
                    self._outputs += self.tracker.settle()
                self.tracker.add_scan(scan.regions if item else None, scan.weight if item else 0.0)

    def _publish(self, stale: bool = False) -> None:
        if not self.tracker:
            return
        unready = not self.series or self.series.aligning or self.stopped
        self.tracker.faulty = unready or any(code in self.alarms for code in IMAGING_FAULTS)
        if self._wants_state():
            state = self.tracker.state()
            if stale:
                state.status = "stale"
            self._outputs.append(state)
        self._outputs += self.tracker.settle()
