"""Turns the engine's time-outs and slow jobs into inputs, which are recorded like any other."""

import asyncio
import contextlib
import threading
from collections.abc import Callable

from rtdecode.engine import Job, Timer
from rtdecode.service.decoder import Outcome, fault
from streams.messages import Aligned, Cause, Input, Notice

RETRY_SECONDS = 0.02


class Schedule:
    """`offer` queues an input if it can. No time-out fires while a volume awaits the engine."""

    def __init__(
        self,
        offer: Callable[[Input], object],
        announce: Callable[[Notice], None],
        volume_queued: Callable[[], bool],
    ) -> None:
        self._offer, self._announce, self._volume_queued = offer, announce, volume_queued
        self._loop = asyncio.get_running_loop()
        self._timer: Timer | None = None
        self._countdown: asyncio.TimerHandle | None = None
        self._job_key: object = None

    def follow(self, outcome: Outcome) -> None:
        message = outcome.entry.message if outcome.entry else None
        if message is None:
            return
        # A replayed recording brings its own time-outs and job results.
        timer, job = (outcome.timer, outcome.job) if message.origin is None else (None, None)
        if timer != self._timer:
            self.cancel()
            self._timer = timer
            if timer is not None:
                self._countdown = self._loop.call_later(timer.seconds, self._time_out, timer)
        if job is not None and job.key != self._job_key:
            self._job_key = job.key
            threading.Thread(target=self._work, args=(job,), daemon=True).start()

    def cancel(self) -> None:
        if self._countdown is not None:
            self._countdown.cancel()

    def _time_out(self, timer: Timer) -> None:
        if self._volume_queued() or not self._offer(timer.message):
            self._countdown = self._loop.call_later(RETRY_SECONDS, self._time_out, timer)

    def _work(self, job: Job) -> None:
        alarm = None
        try:
            result = job.run()
        except Exception as error:  # the run must not wait for ever
            alarm = fault("the run's registration", error, Cause("", 0))
            result = Aligned(run_number=job.key, error=type(error).__name__)
        with contextlib.suppress(RuntimeError):  # the service has stopped meanwhile
            self._loop.call_soon_threadsafe(self._deliver, result, alarm)

    def _deliver(self, result: Input, alarm: Notice | None = None) -> None:
        if alarm is not None:
            self._announce(alarm)
        if not self._offer(result):
            self._loop.call_later(RETRY_SECONDS, self._deliver, result)
