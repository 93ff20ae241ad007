"""The commands as functions. Each imports its own part, so `decode` never loads training code."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtdecode.decoding import DecodedStep
    from rtdecode.evaluation import Control, Evaluation
    from rtdecode.model import Model
    from rtdecode.training.data import LabelledRun, Setup

Source = str | Path | Sequence[str | Path]
Overrides = Sequence[str] | Mapping[str, Any]


def simulate(
    out: str | Path,
    subjects: int = 3,
    seed: int = 0,
    *,
    runs: int = 4,
    games: int = 2,
    whole_brain: bool = True,
    jobs: int = -1,
) -> list[Path]:
    """Writes a synthetic memory-game BIDS folder, and returns its BOLD files."""
    from rtdecode.parallel import workers
    from rtdecode.simulation.cohort import write_cohort

    with workers(jobs):
        return write_cohort(Path(out), subjects, runs, games, seed, whole_brain)


def fit(
    source: Source,
    config: str | Path = "generic",
    subject: str | None = None,
    *,
    overrides: Overrides = (),
    task: str | Sequence[str] | None = None,
    jobs: int = -1,
    scheduler: str | None = None,
) -> "Model":
    """Trains on BIDS folders, BOLD files or recordings. `subject` weights it to one person."""
    from rtdecode.parallel import workers
    from rtdecode.training.cohort import Cohort
    from rtdecode.training.fit import fit_model

    with workers(jobs, scheduler):
        setup, runs = _load(source, config, overrides, task)
        return fit_model(setup, Cohort(setup, runs).plan(subject))


def decode(
    bold: str | Path, model: "str | Path | Model", events: str | Path | None = None
) -> "list[DecodedStep]":
    """Decodes a stored run causally, without reading its labels."""
    from replay.bids import open_run
    from rtdecode.decoding import decode_run
    from rtdecode.model import Model

    return decode_run(
        open_run(bold, events), model if isinstance(model, Model) else Model.load(model)
    )


def evaluate(
    source: Source,
    config: str | Path = "generic",
    *,
    overrides: Overrides = (),
    task: str | Sequence[str] | None = None,
    control: "Control | None" = None,
    jobs: int = -1,
    scheduler: str | None = None,
) -> "Evaluation":
    """Cross-validates through the live engine."""
    from rtdecode.evaluation import cross_validate
    from rtdecode.parallel import workers

    with workers(jobs, scheduler):
        return cross_validate(*_load(source, config, overrides, task), control)


def _load(
    source: Source, config: str | Path, overrides: Overrides, task: str | Sequence[str] | None
) -> "tuple[Setup, list[LabelledRun]]":
    from replay.sources import training_runs
    from rtdecode.config import load_config
    from rtdecode.training.data import load

    settings = load_config(config, overrides)
    return load(training_runs(source, task), settings)
