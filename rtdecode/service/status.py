"""What an operator wants to know of the service itself."""

import time
from collections import deque

import msgspec

from rtdecode.service.decoder import Outcome
from streams.messages import Click, Notice, Session, State, Volume, VolumeLost

LATENCY_VOLUMES = 200


class Status(msgspec.Struct, kw_only=True):
    """Times are in seconds. Latency runs from a volume's arrival until its outputs are sent."""

    volume_age: float | None
    latency: float | None
    worst_latency: float | None
    volumes_lost: int
    input_gaps: int
    backlog: int
    clients: list[str]
    recording: bool


class Tally:
    """Follows the current run. `labels` holds the true category of each step that has one."""

    def __init__(self) -> None:
        self.volume: Volume | None = None
        self.volume_arrived: float | None = None
        self.labels: dict[int, str] = {}
        self.volumes_lost = 0
        self.latencies: deque[float] = deque(maxlen=LATENCY_VOLUMES)
        self._run_number = 0

    def observe(self, outcome: Outcome) -> None:
        if outcome.entry is None or refusal(outcome) is not None:
            return
        message = outcome.entry.message
        label = message.label if isinstance(message, Click) else None
        for output in outcome.outputs:
            if isinstance(output, Session) and output.run_number != self._run_number:
                self._run_number = output.run_number
                self.labels, self.volumes_lost, self.volume = {}, 0, None
            elif label is not None and isinstance(output, State) and output.step is not None:
                self.labels.setdefault(output.step, label)
        if isinstance(message, Volume):
            self.volume, self.volume_arrived = message, outcome.entry.arrived
        self.volumes_lost += isinstance(message, VolumeLost)

    def published(self, outcome: Outcome) -> None:
        self.observe(outcome)
        if outcome.entry is not None and isinstance(outcome.entry.message, Volume):
            self.latencies.append(time.time() - outcome.entry.arrived)


def refusal(outcome: Outcome) -> str | None:
    """Why the engine refused the input, if it did."""
    if outcome.entry is not None and outcome.entry.message is not None:
        for output in outcome.outputs:
            if isinstance(output, Notice) and output.code == "refused":
                return output.text
    return None
