"""What happened in each run of a recording, from what the service published at the time."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from replay.recording import Recording
from streams import messages as m

STAGES = ("provisional", "live", "smoothed", "offline")


class Told(NamedTuple):
    """A label as it was published, `delay` seconds of run time after its step's onset."""

    step: int
    category: str
    delay: float


@dataclass
class RunHistory:
    """`steps` has each step's latest label, and `latencies` has seconds for each type of input."""

    session: m.Session
    began: float
    steps: dict[int, m.Step] = field(default_factory=dict)
    told: dict[str, list[Told]] = field(default_factory=lambda: {stage: [] for stage in STAGES})
    truth: dict[int, str] = field(default_factory=dict)
    scans: list[m.Quality] = field(default_factory=list)
    notices: list[m.Notice] = field(default_factory=list)
    latencies: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    seconds: float = 0.0
    told_at_events: list[Told] = field(default_factory=list)

    @property
    def hindsight(self) -> dict[int, str]:
        return {label.step: label.category for label in self.told["offline"]}

    def take(self, output: m.AnyOutput, cause: m.Input | None) -> None:
        match output:
            case m.Session() if self.session.phase == "running":
                self.session = output
            case m.State():
                self._take_state(output, cause)
            case m.Steps():
                for step in output.steps:
                    self.steps[step.index] = step
                    delay = max(self.seconds - step.onset, step.duration)
                    self.told[output.stage].append(Told(step.index, step.category, delay))
            case m.Quality():
                self.scans.append(output)
                self.seconds = max(self.seconds, (output.index + 1) * (self.session.tr or 0.0))
            case m.Notice():
                self.notices.append(output)

    def _take_state(self, state: m.State, cause: m.Input | None) -> None:
        self.seconds = max(self.seconds, state.time)
        if state.step is None or state.category is None or state.onset is None:
            return
        told = self.told["provisional"] if isinstance(cause, m.Volume) else self.told_at_events
        told.append(Told(state.step, state.category, state.time - state.onset))
        if isinstance(cause, m.Click) and cause.label:
            self.truth.setdefault(state.step, cause.label)


@dataclass
class History:
    """`notices` are those from before any run. `strategies` has each participant's last."""

    runs: dict[int, RunHistory] = field(default_factory=dict)
    notices: list[m.Notice] = field(default_factory=list)
    strategies: dict[str, m.Strategy] = field(default_factory=dict)
    models: dict[str, None] = field(default_factory=dict)
    senders: Counter[str] = field(default_factory=Counter)
    replayed: bool = False


def read_history(recording: Recording) -> History:
    inputs = {position: message for position, _, message in recording.inputs(data=False)}
    history = History(
        senders=Counter(message.sender for message in inputs.values()),
        replayed=any(message.origin for message in inputs.values()),
    )
    participant = ""
    for position, arrived, output in recording.outputs():
        cause = inputs.get(position or 0)
        if isinstance(output, m.Session):
            participant = output.participant
            history.models |= {output.model: None} if output.model else {}
            if output.phase == "running" and output.run_number not in history.runs:
                history.runs[output.run_number] = RunHistory(output, output.published)
        elif isinstance(output, m.Strategy):
            history.strategies[participant] = output
        if run := history.runs.get(output.run_number):
            run.take(output, cause)
            if position and arrived and isinstance(cause, m.Volume | m.Click):
                kind = "Volumes" if isinstance(cause, m.Volume) else "Clicks"
                run.latencies[kind][position] = output.published - arrived
        elif isinstance(output, m.Notice):
            history.notices.append(output)
    for run in history.runs.values():
        if not run.scans:  # with no scanner, clicks were the only occasions for a belief
            run.told["provisional"] = run.told_at_events
    return history
