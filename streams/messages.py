"""Every message of the protocol. `docs/protocol.md` is the specification.

`time` is in seconds on the sender's clock in an input, and in seconds since the start of the
run's first volume in an output.
"""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

PROTOCOL_VERSION = 1

Name = Annotated[str, Meta(max_length=200)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
VolumeIndex = Annotated[int, Meta(ge=0, le=1_000_000)]
Seconds = Annotated[float, Meta(ge=-1e12, le=1e12)]
Matrix = Annotated[
    list[Annotated[list[float], Meta(min_length=4, max_length=4)]], Meta(min_length=4, max_length=4)
]


class Cause(NamedTuple):
    sender: Name
    seq: Count


class Input(Struct, kw_only=True, tag_field="type"):
    """`sender` names one life of one sending program, which numbers its inputs from 1.

    `origin` is set when a recording is replayed, and names the input that this one repeats.
    """

    sender: Name = ""
    seq: Count = 0
    origin: Cause | None = None


class RunStart(Input, kw_only=True, tag="run_start"):
    participant: Name
    run: Name


class Trigger(Input, kw_only=True, tag="trigger"):
    """A scanner trigger. Without `index`, a run's first trigger is that of volume 0."""

    time: Seconds
    index: VolumeIndex | None = None


class EpisodeStart(Input, kw_only=True, tag="episode_start"):
    time: Seconds


class Click(Input, kw_only=True, tag="click"):
    """Starts a step. `label` is its true category, kept for training and never decoded from."""

    time: Seconds
    label: Name | None = None


class StepEnd(Input, kw_only=True, tag="step_end"):
    time: Seconds


class EpisodeEnd(Input, kw_only=True, tag="episode_end"):
    time: Seconds


class RunEnd(Input, kw_only=True, tag="run_end"):
    """`volumes` is the run's length if known, which spares a wait for scans that never come."""

    time: Seconds | None = None
    volumes: VolumeIndex | None = None


class Volume(Input, kw_only=True, tag="volume"):
    """One scan. `data` is a 3-D array that travels in its own frame, not in the JSON header."""

    index: VolumeIndex
    series: Name = ""
    tr: Annotated[float, Meta(gt=0, le=600)] | None = None
    affine: Matrix | None = None
    data: Any = None


class Choice(Input, kw_only=True, tag="choice"):
    """One trial of a choice task. `choice` is null when the trial was missed."""

    options: Annotated[list[Name], Meta(min_length=2, max_length=5)]
    choice: Name | None = None
    outcome: float | None = None
    features: Annotated[dict[Name, float], Meta(max_length=5)] | None = None


class AbortRun(Input, kw_only=True, tag="abort_run"):
    pass


class RestartRun(Input, kw_only=True, tag="restart_run"):
    """Aborts the run and opens an empty one under the same participant and name."""


class NextParticipant(Input, kw_only=True, tag="next_participant"):
    participant: Name


class LoadModel(Input, kw_only=True, tag="load_model"):
    """`data` holds the bytes of a model file, and travels in its own frame."""

    data: Any = None


class SourceStatus(Input, kw_only=True, tag="source_status"):
    """A volume source reports a fault of its own, such as a lost share, or the fault's end."""

    code: Name
    text: Annotated[str, Meta(max_length=1000)]
    ok: bool = False


class VolumeOverdue(Input, kw_only=True, tag="volume_overdue"):
    """Made by the service: volume `index` is late."""

    index: VolumeIndex


class VolumeLost(Input, kw_only=True, tag="volume_lost"):
    """Made by the service: the wait for volume `index` is over."""

    index: VolumeIndex


class Aligned(Input, kw_only=True, tag="aligned"):
    """Made by the service: run `run_number` is registered to the model's template."""

    run_number: Count
    matrix: Matrix | None = None
    error: str | None = None


SentInput = (
    RunStart
    | Trigger
    | EpisodeStart
    | Click
    | StepEnd
    | EpisodeEnd
    | RunEnd
    | Volume
    | Choice
    | AbortRun
    | RestartRun
    | NextParticipant
    | LoadModel
    | SourceStatus
)
ServiceInput = VolumeOverdue | VolumeLost | Aligned
AnyInput = SentInput | ServiceInput


Status = Literal["provisional", "committed", "stale"]
Stage = Literal["live", "smoothed", "offline"]


class Output(Struct, kw_only=True, tag_field="type"):
    """The engine sets `cause` and `run_number`. The service sets `seq` and `published`."""

    status: Status = "provisional"
    cause: Cause = Cause("", 0)
    run_number: int = 0
    seq: int = 0
    published: float = 0.0


class Session(Output, kw_only=True, tag="session"):
    """Who is being scanned and with what. Sent whenever any of it changes."""

    phase: Literal["idle", "running", "ended", "aborted"]
    participant: str
    run: str
    tr: float | None = None
    model: str | None = None
    categories: list[str] = []
    scan_paced: bool = False


class State(Output, kw_only=True, tag="state"):
    """The belief about the step in progress. Between steps, `step` and `category` are null.

    It rests on the run's first `scans` volumes. `degraded` says that imaging is missing or late.
    """

    time: float
    scans: int
    episode: int
    step: int | None
    onset: float | None
    category: str | None
    confidence: float
    probabilities: dict[str, float]
    next: dict[str, float]
    state: str
    progress: float | None = None
    degraded: bool = False


class Step(Struct, kw_only=True):
    """One step's label. `index` counts a run's steps from 0. `state` follows its operator."""

    index: int
    episode: int
    onset: float
    duration: float
    category: str
    confidence: float
    probabilities: dict[str, float]
    state: str


class Steps(Output, kw_only=True, tag="steps"):
    """`degraded` says that the labels rest on missing, distrusted or perhaps misplaced scans."""

    stage: Stage
    steps: list[Step]
    degraded: bool = False


class Quality(Output, kw_only=True, tag="quality"):
    """`motion` is three shifts in mm and three turns in degrees, or null without realignment."""

    index: int
    volume: Cause = Cause("", 0)
    motion: list[float] | None
    framewise_displacement: float | None
    dvars: float
    spike: bool
    weight: float


class Strategy(Output, kw_only=True, tag="strategy"):
    trial: int
    next_choice: dict[str, float]
    models: dict[str, float]
    factors: dict[str, dict[str, float]]


class Notice(Output, kw_only=True, tag="notice"):
    """An alarm stands until a notice with its `code` and level `cleared`, or the next run."""

    level: Literal["info", "warning", "alarm", "cleared"]
    code: str
    text: str


AnyOutput = Session | State | Steps | Quality | Strategy | Notice
