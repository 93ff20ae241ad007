"""BIDS file names, and the sidecar and events files that a run inherits through them."""

import json
import math
import re
from pathlib import Path

from replay.tables import read_text
from streams.errors import InputError
from streams.nifti import Image

MAX_SIDECAR_BYTES = 2**24
SHORTEST_TR, LONGEST_TR = 0.01, 60.0

_EXTENSION = re.compile(r"\.(nii|hdr|img|json|tsv|csv)(\.gz)?$", re.IGNORECASE)
_LEVEL = re.compile(r"func|(sub|ses)-.+")
_Entry = tuple[Path, str, dict[str, str]]
Sidecar = tuple[Path, dict[str, object]]


def stem(path: Path) -> str:
    return _EXTENSION.sub("", path.name)


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs of a file's name, with run-01 the same as run-1.

    >>> entities(Path("sub-07_task-memory_run-01_bold.nii.gz"))
    {'sub': '07', 'task': 'memory', 'run': '1'}
    """
    pairs = (part.partition("-") for part in stem(path).split("_")[:-1])
    return {key: value.lstrip("0") if key in ("run", "echo") else value for key, _, value in pairs}


def is_level(folder: Path) -> bool:
    """Whether this is a subject, session or func folder."""
    return bool(_LEVEL.fullmatch(folder.name))


class Inheritance:
    """Finds what applies to a BOLD file. Each folder is listed once, and each sidecar read once."""

    def __init__(self) -> None:
        self._listings: dict[Path, list[_Entry]] = {}
        self._sidecars: dict[Path, dict[str, object]] = {}

    def events_path(self, bold: Path) -> Path | None:
        """The nearest events file. A derivative without one takes the raw data set's."""
        folders = _levels(bold)
        derivatives = [folder for folder in folders[0].parents if folder.name == "derivatives"]
        if derivatives:
            raw = derivatives[0].parent
            folders = [raw / folder.relative_to(folders[0]) for folder in folders] + folders
        found = self._applying(bold, folders, "events.csv", "events.tsv")
        beside = bold.with_name(f"{stem(bold)}_events.tsv")
        return beside if beside.is_file() else found[-1] if found else None

    def sidecars(self, bold: Path) -> list[Sidecar]:
        """The nearest first."""
        paths = self._applying(bold, _levels(bold), "bold.json")
        beside = bold.with_name(f"{stem(bold)}.json")
        if beside not in paths and beside.is_file():
            paths.append(beside)
        for path in paths:
            if path not in self._sidecars:
                self._sidecars[path] = read_sidecar(path)
        return [(path, self._sidecars[path]) for path in reversed(paths)]

    def _applying(self, bold: Path, folders: list[Path], *endings: str) -> list[Path]:
        """Files whose entities are all among the BOLD file's, the nearest and most exact last."""
        own = entities(bold).items()
        found = [
            (depth, len(names), endings.index(ending), path)
            for depth, folder in enumerate(folders)
            for path, ending, names in self._listing(folder)
            if ending in endings and names.items() <= own
        ]
        return [path for *_, path in sorted(found)]

    def _listing(self, folder: Path) -> list[_Entry]:
        if folder not in self._listings:
            paths = folder.iterdir() if folder.is_dir() else ()
            self._listings[folder] = [
                (path, path.name.rpartition("_")[2].lower(), entities(path))
                for path in paths
                if path.suffix.lower() in (".json", ".tsv", ".csv")
            ]
        return self._listings[folder]


def repetition_time(bold: Path, image: Image, sidecars: list[Sidecar]) -> float:
    """The nearest sidecar's TR, or else the header's."""
    for path, fields in sidecars:
        if "repetitiontime" in fields:
            return _checked_tr(fields["repetitiontime"], path)
        if "volumetiming" in fields:
            raise InputError(f"{path.name} has VolumeTiming. Only a constant TR is supported.")
    if image.tr is None or not SHORTEST_TR <= image.tr <= LONGEST_TR:
        raise InputError(
            f"{bold.name} has no usable TR (its header gives {image.tr or 0} s). "
            f'Write the TR in seconds in {stem(bold)}.json, like {{"RepetitionTime": 2.0}}.'
        )
    return image.tr


def _levels(bold: Path) -> list[Path]:
    """The folders from the data set's root down to the file's."""
    folders = [bold.parent]
    while is_level(folders[0]):
        folders.insert(0, folders[0].parent)
    return folders


def read_sidecar(path: Path) -> dict[str, object]:
    """Keys lose their letter case and separators, so that a misspelt TR is not passed over."""

    def keyed(pairs: list[tuple[str, object]]) -> dict[str, object]:
        fields: dict[str, object] = {}
        for name, value in pairs:
            key = re.sub(r"[\s_-]", "", name).lower()
            if key == "repetitiontime" and key in fields and fields[key] != value:
                raise InputError(f"{path.name} gives RepetitionTime twice. Keep the right one.")
            fields[key] = value
        return fields

    text = read_text(path, MAX_SIDECAR_BYTES)
    try:
        sidecar = json.loads(text, object_pairs_hook=keyed, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError(f"{path.name}, line {error.lineno}: not JSON. {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply to be a sidecar.") from None
    if not isinstance(sidecar, dict):
        raise InputError(f'{path.name} must hold one object, like {{"RepetitionTime": 2.0}}.')
    return sidecar


def _checked_tr(value: object, path: Path) -> float:
    try:
        tr = float(str(value))
    except ValueError:
        tr = math.nan
    if SHORTEST_TR <= tr <= LONGEST_TR:
        return tr
    advice = "Is it in milliseconds?" if LONGEST_TR < tr < math.inf else "Write it like 2.0."
    raise InputError(
        f"{path.name}: RepetitionTime {json.dumps(value)[:40]} is not a number of seconds from "
        f"{SHORTEST_TR} to {LONGEST_TR:g}. {advice}"
    )
