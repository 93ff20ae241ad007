"""Settings, read from a preset or a TOML file. `docs/configuration.md` explains each key."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from replay.tables import read_text
from rtdecode.preprocess import PreprocessSettings
from streams.errors import InputError

MAX_BYTES = 16_000_000
MAX_EXTENDS = 8
PATH_KEYS = {"task": ("python",), "preprocess": ("atlas", "mask", "template")}

Share = Annotated[float, Meta(ge=0, le=1)]
Wait = Annotated[float, Meta(gt=0, le=3600)]
Label = Annotated[str, Meta(min_length=1, max_length=200)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Edge(Table, frozen=True, rename={"source": "from", "target": "to"}):
    source: Label
    target: Label
    steps: Label | list[Label]
    weight: Annotated[float, Meta(ge=0)] = 1.0


class TaskSettings(Table, frozen=True):
    kind: Literal["learned", "scans", "memory-game", "graph", "python"] = "learned"
    categories: list[Label] = []
    once_per_episode: bool = False
    start: str = ""
    final: list[Label] = []
    edges: list[Edge] = []
    python: str = ""


class ImagingSettings(Table, frozen=True):
    method: Literal["auto", "response", "lda", "none"] = "auto"
    lag: Annotated[int, Meta(ge=0, le=100)] | Literal["auto"] = "auto"
    shrinkage: Share | Literal["auto"] = "auto"
    lookalikes: bool = False
    adapt: bool = True

    @property
    def is_papers(self) -> bool:
        """A discriminant with nothing to choose is fitted and used exactly as in the paper."""
        return self.method == "lda" and "auto" not in (self.lag, self.shrinkage)


class TimingSettings(Table, frozen=True):
    method: Literal["pooled", "kernel", "none"] = "pooled"


class TransitionSettings(Table, frozen=True):
    uniform: Share = 0.25
    learn: bool = True


class InferenceSettings(Table, frozen=True):
    smoothing_lag: Annotated[int, Meta(ge=0, le=50)] = 2
    path: Literal["posterior", "viterbi"] = "posterior"
    abandoned_below: Share = 1e-6


class WaitSettings(Table, frozen=True):
    missing_volume: Wait = 10.0
    stopped_volumes: Wait = 30.0


class EvaluateSettings(Table, frozen=True):
    leave_out: Literal["run", "episode", "person"] = "run"


class Config(Table, frozen=True):
    task: TaskSettings = TaskSettings()
    preprocess: PreprocessSettings = PreprocessSettings()
    imaging: ImagingSettings = ImagingSettings()
    timing: TimingSettings = TimingSettings()
    transitions: TransitionSettings = TransitionSettings()
    inference: InferenceSettings = InferenceSettings()
    wait: WaitSettings = WaitSettings()
    evaluate: EvaluateSettings = EvaluateSettings()

    @property
    def scan_paced(self) -> bool:
        return self.task.kind == "scans"

    def without_paths(self) -> "Config":
        """For storing in a model: folder names can hold a person's name."""
        tables = msgspec.to_builtins(self)
        for table, keys in PATH_KEYS.items():
            tables[table] |= {key: Path(tables[table][key]).name for key in keys}
        return msgspec.convert(tables, Config)


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("configs"))).glob("*.toml"))}


def load_config(
    source: str | Path = "generic", overrides: Sequence[str] | Mapping[str, Any] = ()
) -> Config:
    """A preset's name or a TOML path. `overrides` are "table.key=value" texts, or a mapping."""
    tables = _read(source, Path.cwd(), depth=0)
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_parse_override, overrides)
    for dotted, value in pairs:
        table, _, key = dotted.partition(".")
        _merge(tables, {table: {key: value} if key else value}, Path.cwd(), "--set")
    try:
        return msgspec.convert(tables, Config)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {str(error).replace('$.', '')}{_choices(error)}") from None


def _read(source: str | Path, folder: Path, depth: int) -> dict[str, Any]:
    known = presets()
    path = known.get(str(source), folder / source)
    if not path.is_file():
        raise InputError(f"{source} is neither a file nor a preset. Presets: {', '.join(known)}.")
    if depth > MAX_EXTENDS:
        raise InputError(
            f"{path.name}: `extends` goes round in a circle, or over {MAX_EXTENDS} deep."
        )
    try:
        own = tomllib.loads(read_text(path, MAX_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}") from None
    base = own.pop("extends", None)
    tables = _read(str(base), path.parent, depth + 1) if base else {}
    _merge(tables, own, path.parent, path.name)
    return tables


def _merge(tables: dict[str, Any], new: dict[str, Any], folder: Path, origin: str) -> None:
    known = _key_types()
    for table, values in new.items():
        is_table = isinstance(values, dict)
        for name in [f"{table}.{key}" for key in values] if is_table and values else [table]:
            if name not in known and name not in Config.__struct_fields__:
                raise InputError(f"{origin}: unknown key {name}. Did you mean {_nearest(name)}?")
        if not is_table:
            raise InputError(f"{origin}: write {table} = ... as a key under its [table].")
        for key, value in values.items():
            is_path = key in PATH_KEYS.get(table, ()) and isinstance(value, str) and value
            tables.setdefault(table, {})[key] = str(folder / value) if is_path else value


def _key_types() -> dict[str, Any]:
    return {
        f"{table.name}.{key.name}": key.type
        for table in msgspec.structs.fields(Config)
        for key in msgspec.structs.fields(table.type)
    }


def _nearest(name: str) -> str:
    full = {key: key for key in ("extends", *_key_types())}
    spellings = {key.partition(".")[2]: key for key in full} | full
    return spellings[difflib.get_close_matches(name.lower(), spellings, 1, 0)[0]]


def _choices(error: msgspec.ValidationError) -> str:
    kind = _key_types().get(str(error).rpartition("`$.")[2].rstrip("`"))
    info = msgspec.inspect.type_info(kind)
    parts = info.types if isinstance(info, msgspec.inspect.UnionType) else [info]
    words = [value for part in parts for value in getattr(part, "values", ())]
    return (
        f". Numbers go without quotes, and the words it takes are: {', '.join(words)}."
        if words
        else ""
    )


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: write it as key=value, such as imaging.lag=3.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value  # A bare word, since shells strip quotes.
