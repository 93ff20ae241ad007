"""A fitted model, and its file."""

import hashlib
import os
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rtdecode import archive
from rtdecode.arrays import Floats, prefixed, section
from rtdecode.config import Config
from rtdecode.evidence.base import Spans, fields_from_arrays, fields_to_arrays
from rtdecode.evidence.imaging import Imaging
from rtdecode.evidence.operators import OperatorEvidence
from rtdecode.evidence.patterns import PatternPrior
from rtdecode.evidence.scans import Scans
from rtdecode.evidence.timing import LOG_SECONDS, Timing, TimingPrior
from rtdecode.inference import Graph
from rtdecode.preprocess import Space
from rtdecode.tasks import StateSpace
from streams.errors import InputError

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1_000_000_000
_PARTS: dict[str, type] = {
    "timing": Timing,
    "evidence": OperatorEvidence,
    "pattern_prior": PatternPrior,
    "timing_prior": TimingPrior,
}


def uses_feedback(config: Config, states: StateSpace) -> bool:
    """Whether a step's imaging evidence may lean on the decoded labels of its neighbours.

    That helps within blocks of scans and within turns. Among single steps that come fast and in a
    regular order, a wrong guess at the order would confirm itself.
    """
    return config.scan_paced or states.operator_length > 1


def is_model(path: Path) -> bool:
    """Whether this looks like a model of any version."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as file:
        return {"header.npy", "transitions.npy"} <= set(file.namelist())


@dataclass(eq=False)
class Model:
    """`subject` is the person it is weighted to. A group's model has none, and has priors with
    which it adapts to each new person. `notes` say what training chose and found."""

    config: Config
    tr: float
    percent: bool
    space: Space
    states: StateSpace
    transitions: Floats
    imaging: Imaging
    timing: Timing
    evidence: OperatorEvidence
    subject: str | None = None
    notes: list[str] = field(default_factory=list)
    pattern_prior: PatternPrior | None = None
    timing_prior: TimingPrior | None = None

    @property
    def categories(self) -> list[str]:
        return self.states.categories

    @cached_property
    def graph(self) -> Graph:
        return self.states.unweighted.with_probabilities(self.transitions)

    @cached_property
    def most_steps(self) -> float:
        """The most steps that an episode can have."""
        return self.graph.longest_path() * self.states.operator_length

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the file."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def to_bytes(self) -> bytes:
        return self._bytes

    @cached_property
    def _bytes(self) -> bytes:
        header = {
            "format": "rtdecode model",
            "version": FORMAT_VERSION,
            "config": self.config.without_paths(),
            "tr": self.tr,
            "percent": self.percent,
            "subject": self.subject,
            "notes": self.notes,
        }
        arrays: dict[str, Any] = {"transitions": self.transitions}
        for name in ("space", "states", "imaging"):
            arrays |= prefixed(name, getattr(self, name).to_arrays())
        for name in _PARTS:
            if part := getattr(self, name):
                arrays |= prefixed(name, fields_to_arrays(part))
        return archive.pack(header, arrays)

    def save(self, path: str | Path) -> None:
        """Replaces `path` only once the whole file is written."""
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            partial.write_bytes(self.to_bytes())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        path = Path(path)
        if not path.is_file():
            raise InputError(f"There is no model at {path}. Make one with `rtdecode fit`.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path.name} is over a model's limit of {MAX_FILE_BYTES:,} bytes.")
        return cls.from_bytes(path.read_bytes(), path.name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The file") -> "Model":
        try:
            header, arrays = archive.unpack(data)
            version = header["version"]
            model = cls._assemble(header, arrays) if version <= FORMAT_VERSION else None
        except Exception as error:  # A damaged archive can fail in zipfile, zlib, NumPy or here.
            raise InputError(
                f"{name} is damaged, or is not a model from `rtdecode fit`: {error}"
            ) from None
        if model is None:
            raise InputError(
                f"{name} is a model of format version {version}, and this rtdecode reads up to "
                f"version {FORMAT_VERSION}. Upgrade rtdecode."
            )
        model._bytes = bytes(data)
        return model

    @classmethod
    def _assemble(cls, header: dict[str, Any], arrays: dict[str, Any]) -> "Model":
        parts: dict[str, Any] = {
            name: fields_from_arrays(kind, stored)
            for name, kind in _PARTS.items()
            if (stored := section(name, arrays))
        }
        model = cls(
            msgspec.convert(header["config"], Config),
            float(header["tr"]),
            bool(header["percent"]),
            Space.from_arrays(section("space", arrays)),
            StateSpace.from_arrays(section("states", arrays)),
            arrays["transitions"].astype(np.float64),
            Imaging.from_arrays(section("imaging", arrays)),
            subject=msgspec.convert(header["subject"], str | None),
            notes=msgspec.convert(header["notes"], list[str]),
            **parts,
        )
        model._check()
        return model

    def _check(self) -> None:
        """Fails now, on parts that do not fit together, so that nothing fails during a scan."""
        n_categories, n_regions = len(self.categories), self.space.n_regions
        cells = (int(self.evidence.contexts.max()) + 1, n_categories)
        if not (
            0 < self.tr <= 600
            and self.transitions.shape == self.states.source.shape
            and ((self.transitions >= 0) & (self.transitions <= 1)).all()
            and self.most_steps > 0
            and np.array_equal(self.evidence.operators, self.states.operators)
            and self.evidence.frequency.shape == cells
            and self.evidence.lookalikes.shape == (n_categories, n_categories)
            and self.timing.mass.shape == (len(LOG_SECONDS), *cells)
        ):
            raise ValueError("its parts do not fit together")
        scans = Scans.whole_run(np.ones((4, n_regions)), np.ones(4), self.tr, percent=True)
        step = Spans(np.zeros(1), np.ones(1), np.full((1, n_categories), 1 / n_categories))
        self.imaging.judge(scans, 4, step, slice(0, 1))
