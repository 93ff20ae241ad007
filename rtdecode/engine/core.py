"""A scan day: participants, models and runs, and which series belongs to which run."""

from typing import Literal

from msgspec.structs import replace

from rtdecode import archive, preprocess
from rtdecode.arrays import prefixed, section
from rtdecode.engine.run import Run
from rtdecode.engine.volumes import Job, Preprocessor, Series, Timer, begins_anew
from rtdecode.model import Model
from rtdecode.strategy import live
from rtdecode.tracking import Person, Tracker
from streams import messages as m
from streams.errors import InputError

REMEMBERED_SERIES = 200
MAX_SOURCE_FAULTS = 20


class Engine:
    """Has no sockets, files or wall clock: the same inputs always give the same outputs.

    Each sender's inputs must come once and in order. An input that is refused changes nothing.
    """

    def __init__(
        self, model: Model | None = None, preprocessor: Preprocessor = preprocess.RunPreprocessor
    ) -> None:
        self.model, self._preprocessor = model, preprocessor
        self._person = Person(model) if model else None
        self._strategy: live.StrategyTracker | None = None
        self._participant = self._run_name = ""
        self._phase: Literal["idle", "running", "ended", "aborted"] = "idle"
        self._run: Run | None = None
        self._run_number = 0
        self._closed_series: dict[str, int | None] = {}  # each one's fingerprint
        self._source_faults: dict[str, str] = {}
        self._outputs: list[m.AnyOutput] = []
        self._n_stamped = 0
        self._wants_state = True

    def handle(self, message: m.AnyInput, state: bool = True) -> list[m.AnyOutput]:
        """Without `state`, the provisional state is not worked out. No label depends on it."""
        self._wants_state = state
        if message.origin:
            message = replace(message, sender=message.origin.sender, seq=message.origin.seq)
        try:
            self._dispatch(message)
        except InputError as error:
            level: Literal["alarm", "warning"] = (
                "alarm" if isinstance(message, m.Volume) else "warning"
            )
            self._outputs.append(m.Notice(level=level, code="refused", text=str(error)))
        if self._run and self._run.over:
            self._close("ended", series_may_resume=not self._run.ending)
        self._stamp_run_number()
        outputs, cause = self._outputs.copy(), m.Cause(message.sender, message.seq)
        self._outputs.clear()
        self._n_stamped = 0
        for output in outputs:
            output.cause = cause
        return outputs

    def timer(self) -> Timer | None:
        return self._run.timer() if self._run else None

    def job(self) -> Job | None:
        run = self._run
        return run.series.alignment_job(run.number) if run and run.series else None

    def session(self) -> m.Session:
        model = self.model
        return m.Session(
            status="committed",
            run_number=self._run_number,
            phase=self._phase,
            participant=self._participant,
            run=self._run_name,
            tr=self._run.tr if self._run else model.tr if model else None,
            model=model.digest if model else None,
            categories=model.categories if model else [],
            scan_paced=bool(model and model.config.scan_paced),
        )

    def warm_up(self) -> None:
        """Compiles the kernels that decoding will need, so that no run waits for them."""
        preprocess.warm_up(self.model.space if self.model else None)
        live.warm_up()
        if not self.model:
            return
        tracker = Tracker(person := Person(self.model))
        person.warm_up()
        tracker.place(0.0)
        tracker.click(0.0)
        for _ in range(3):
            tracker.add_scan(self.model.space.levels, 1.0)
        tracker.state()
        tracker.end_run(None)
        tracker.expects_scans = False
        tracker.settle()

    def checkpoint(self) -> bytes | None:
        """All that carries over to the next run, apart from the model. None during a run."""
        if self._run:
            return None
        header = {
            "participant": self._participant,
            "run": self._run_name,
            "phase": self._phase,
            "run_number": self._run_number,
            "closed_series": self._closed_series,
            "source_faults": self._source_faults,
        }
        arrays = prefixed("person", self._person.learned if self._person else {})
        if self._strategy:
            arrays |= prefixed("strategy", self._strategy.to_arrays())
        return archive.pack(header, arrays)

    def restore(self, checkpoint: bytes) -> None:
        header, arrays = archive.unpack(checkpoint)
        self._participant, self._run_name = header["participant"], header["run"]
        self._phase, self._run_number = header["phase"], header["run_number"]
        self._closed_series = header["closed_series"]
        self._source_faults = header["source_faults"]
        self._person = Person(self.model, section("person", arrays)) if self.model else None
        if stored := section("strategy", arrays):
            self._strategy = live.StrategyTracker.from_arrays(stored)

    def _dispatch(self, message: m.AnyInput) -> None:
        match message:
            case m.Volume():
                self._volume(message)
            case m.Click() | m.StepEnd() | m.EpisodeStart() | m.EpisodeEnd():
                self._open_run().event(message)
            case m.Trigger():
                self._trigger(message)
            case m.RunStart():
                self._start_run(message)
            case m.RunEnd():
                self._end_run(message)
            case m.Choice():
                tracker = self._strategy or live.StrategyTracker()
                self._outputs.append(tracker.update(message))
                self._strategy = tracker
            case m.VolumeOverdue() | m.VolumeLost() if self._run:
                self._run.time_out(message)
            case m.Aligned() if self._run:
                self._run.aligned(message)
            case m.SourceStatus():
                self._source_status(message)
            case m.AbortRun() | m.RestartRun() | m.NextParticipant() | m.LoadModel():
                self._control(message)

    def _source_status(self, message: m.SourceStatus) -> None:
        level: Literal["cleared", "alarm"] = "cleared" if message.ok else "alarm"
        self._outputs.append(m.Notice(level=level, code=message.code, text=message.text))
        self._source_faults.pop(message.code, None)
        if not message.ok and len(self._source_faults) < MAX_SOURCE_FAULTS:
            self._source_faults[message.code] = message.text

    def _control(
        self, message: m.AbortRun | m.RestartRun | m.NextParticipant | m.LoadModel
    ) -> None:
        if isinstance(message, m.AbortRun):
            if not self._run:
                raise InputError("There is no run to abort.")
            self._close("aborted")
        elif isinstance(message, m.RestartRun):
            if self._phase == "idle":
                raise InputError("There is no run to restart.")
            self._restart()
        elif self._run and not (self._run.ending or (self._run.overdue and self._run.untouched)):
            raise InputError("A run is in progress. End or abort it first.")
        elif isinstance(message, m.NextParticipant):
            self._close("ended")
            self._meet(message.participant)
            self._phase, self._run_name = "idle", ""
            self._announce()
        else:
            model = Model.from_bytes(message.data, "The model sent")
            self._close("ended")
            self.model, self._person = model, Person(model)
            self._announce()

    def _start_run(self, message: m.RunStart) -> None:
        run = self._run
        # A series that is already coming, or a restarted run, is the run that the task means.
        adopts = bool(run and run.task is None and run.untouched and not run.overdue)
        if run and not adopts:
            self._close("ended" if run.ending or run.task is None else "aborted")
        if message.participant != self._participant:
            self._meet(message.participant)
        self._run_name = message.run
        if adopts:
            self._announce()
        else:
            self._open()
        assert self._run
        self._run.task = message.sender
        if self.model and self.model.subject not in (None, self._participant.removeprefix("sub-")):
            self._run.alarms.warn(
                "other_participant",
                f"The model is weighted to participant {self.model.subject}, and this run is "
                f"participant {self._participant}'s. For a new person, fit without --subject.",
            )

    def _end_run(self, message: m.RunEnd) -> None:
        if self._run and self._run.ending:
            return
        run = self._open_run()
        if (
            run.task is None
            and run.untouched
            and run.series
            and run.series.sender != message.sender
        ):
            raise InputError("This run_end is for an earlier run: the scanner has begun another.")
        run.end(message)

    def _trigger(self, message: m.Trigger) -> None:
        run = self._run
        if (run and run.ending) or (not run and self._phase != "idle"):
            return  # The scanner often goes on after the task has ended.
        self._open_run().trigger(message)

    def _volume(self, message: m.Volume) -> None:
        run = self._run
        if run and run.series and message.series == run.series.name:
            if not begins_anew(message, run.series.fingerprint):
                run.series.check(message)
                run.volume(message)
                return
        elif self._is_straggler(message):
            if run and not run.series:
                text = "Volumes of a series whose run is over are coming, and are ignored."
                run.alarms.once("warning", "series_ignored", text)
            return
        series = Series(message, self.model, self._preprocessor)
        if run and run.series and not run.ending and (run.task is not None or run.since_trigger):
            self._follow_new_series(run)
        elif not run or run.series:
            self._close("ended")
            self._run_name = ""
            self._open()
        assert self._run
        self._run.series = series
        if not self.model:
            self._announce()
        self._run.volume(message)

    def _is_straggler(self, volume: m.Volume) -> bool:
        from_task = self._run and self._run.task == volume.sender
        if from_task or volume.series not in self._closed_series:
            return False
        # A series with no name is told from the last one only by counting from 0 again.
        if not volume.series:
            return volume.index > 0
        return not begins_anew(volume, self._closed_series[volume.series])

    def _follow_new_series(self, old: Run) -> None:
        self._restart()
        run = self._open_run()
        if not old.since_trigger:
            run.alarms.warn("new_series", "The scanner began a new series, so a new run has begun.")
            return
        # The old series had stopped by the trigger, so it was another scan and not the task's.
        run.task = old.task
        for message in old.since_trigger:
            if isinstance(message, m.Trigger):
                run.trigger(message)
            else:
                run.event(message)

    def _open_run(self) -> Run:
        if not self._run or self._run.ending:
            raise InputError("No run is in progress. Send run_start first.")
        return self._run

    def _meet(self, participant: str) -> None:
        self._participant, self._strategy = participant, None
        self._person = Person(self.model) if self.model else None
        if self._run and self._run.tracker and self._person:
            self._run.tracker.use(self._person)

    def _open(self) -> None:
        self._stamp_run_number()
        self._run_number += 1
        self._run = Run(self._run_number, self._person, self._outputs, lambda: self._wants_state)
        self._phase = "running"
        self._announce()
        # A new run ends every alarm, but a share that is gone is still gone.
        for code, text in self._source_faults.items():
            self._outputs.append(m.Notice(level="alarm", code=code, text=text))

    def _restart(self) -> None:
        self._close("aborted")
        self._open()

    def _close(self, phase: Literal["ended", "aborted"], series_may_resume: bool = False) -> None:
        if not (run := self._run):
            return
        run.close()
        if run.series and not series_may_resume:
            closed = self._closed_series | {run.series.name: run.series.fingerprint}
            self._closed_series = dict(list(closed.items())[-REMEMBERED_SERIES:])
        self._phase = phase
        self._announce()
        self._run = None

    def _announce(self) -> None:
        self._outputs.append(self.session())

    def _stamp_run_number(self) -> None:
        for output in self._outputs[self._n_stamped :]:
            output.run_number = self._run_number
        self._n_stamped = len(self._outputs)
