"""Turns a BIDS events table into steps: in time order, each over before the next begins."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from replay.tables import Table, read_table, write_table
from streams.errors import InputError

log = logging.getLogger(__name__)

TIMES = ("onset", "duration")
MAX_STEPS = 200_000
MAX_LABEL_LENGTH = 200
EARLIEST_ONSET = -3600.0
LATEST_TIME = 1e7
# Times are often rounded to the millisecond, so a gap or an overlap this small is none.
TOUCHING = 0.005


@dataclass(frozen=True, eq=False)
class Events:
    """A run's steps. `label` is "" for an unlabelled step, and None if labels were not asked for.

    `episode` counts from 0 in time order.
    """

    onset: np.ndarray
    duration: np.ndarray
    label: list[str] | None
    episode: np.ndarray

    def __len__(self) -> int:
        return len(self.onset)


def read_events(path: str | Path, labels: bool, run_end: float = math.inf, tr: float = 0) -> Events:
    """Every row with an onset is one step, whatever its label. `docs/data.md` has the rules."""
    table = read_table(path, TIMES)
    if len(table) > MAX_STEPS:
        raise InputError(f"{table.name} has {len(table):,} rows. The limit is {MAX_STEPS:,}.")
    onset, duration = table.numbers("onset"), table.numbers("duration")
    rows = np.lexsort((duration, onset))[: np.count_nonzero(~np.isnan(onset))]
    if len(table) and not len(rows):
        raise InputError(f"{table.name} has no onset but n/a. Give each step's onset in seconds.")
    if len(rows) < len(table):
        skipped = np.flatnonzero(np.isnan(onset))
        log.warning("%s", table.error(skipped[0], f"no onset. Rows left out: {len(skipped)}."))
    onset, duration = onset[rows], duration[rows]
    _check_times(table, rows, onset, duration, run_end, tr)
    episode = _episodes(table, rows)
    if overlaps := np.count_nonzero(duration[:-1] > np.diff(onset) + TOUCHING):
        log.info("%s: %d steps are cut short by the next one.", table.name, overlaps)
    label = _labels(table, rows) if labels else None
    return Events(onset, closed_durations(onset, duration, episode), label, episode)


def write_events(path: Path, events: Events) -> None:
    columns = {
        "onset": events.onset,
        "duration": events.duration,
        "trial_type": events.label,
        "episode": events.episode + 1,
    }
    present = {name: values for name, values in columns.items() if values is not None}
    write_table(path, list(present), zip(*present.values(), strict=True))


def closed_durations(onset: np.ndarray, duration: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """The next step closes one that is too long or of unknown (NaN) length.

    Nothing closes an episode's last step, so an unknown length there is the others' median.
    """
    room = np.append(onset[1:], math.inf) - onset
    unknown = np.isnan(duration)
    closed = np.where(unknown | (duration > room + 1e-9), room.round(9), duration)
    if unknown.any():
        open_ended = unknown & (np.diff(episode, append=-1) != 0)
        usual = 0.0 if open_ended.all() else np.median(closed[~open_ended])
        closed[open_ended] = np.minimum(usual, room[open_ended])
    return closed


def _check_times(
    table: Table,
    rows: np.ndarray,
    onset: np.ndarray,
    duration: np.ndarray,
    run_end: float,
    tr: float,
) -> None:
    end = min(run_end, LATEST_TIME)
    # The run's end may cut off the last step, however long that is.
    too_long = duration > end + tr - np.minimum(onset, 0)
    too_long[-1:] = duration[-1:] > LATEST_TIME
    for wrong, problem in (
        (
            onset > end + tr,
            "onset {onset} s is past the run's end ({end} s). Are the onsets in milliseconds?",
        ),
        (
            onset < EARLIEST_ONSET,
            "onset {onset} s is over an hour before the run. Count seconds from the first volume.",
        ),
        (duration < 0, "duration {duration} s is negative. Write n/a if it is unknown."),
        (
            too_long,
            "duration {duration} s is longer than the run ({end} s). "
            "Are the durations in milliseconds?",
        ),
    ):
        if wrong.any():
            step = wrong.argmax()
            text = problem.format(onset=onset[step], duration=duration[step], end=round(end, 3))
            raise table.error(rows[step], text)


def _labels(table: Table, rows: np.ndarray) -> list[str]:
    cells = table.text("trial_type")
    if len(longest := max(set(cells), key=len, default="")) > MAX_LABEL_LENGTH:
        problem = f"trial_type is over {MAX_LABEL_LENGTH} characters long."
        raise table.error(cells.index(longest), problem)
    return [cells[row] for row in rows.tolist()]


def _episodes(table: Table, rows: np.ndarray) -> np.ndarray:
    """A row with no episode stays in the one in progress."""
    starts = np.zeros(len(rows), dtype=np.int64)
    if "episode" not in table or not len(rows):
        return starts
    names = np.array(table.text("episode"), dtype=object)[rows]
    numbers: dict[str, int] = {}
    for step in [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1).tolist()]:
        name = names[step].casefold().removesuffix(".0")
        if name and numbers.setdefault(name, len(numbers)) != len(numbers) - 1:
            raise table.error(
                rows[step],
                f"episode {names[step][:40]!r} resumes after a later one began. "
                "Give each episode of a run its own number.",
            )
        starts[step] = max(len(numbers) - 1, 0)
    return np.maximum.accumulate(starts)
