"""The choice table: `subject trial choice outcome`, and optionally a feature for each option."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from replay.tables import Table, column_key, read_table, write_table
from rtdecode.strategy.models import MAX_OPTIONS, MIN_OPTIONS
from rtdecode.strategy.sensory import MAX_FEATURE
from rtdecode.strategy.trials import MISSED, Trials
from streams.errors import InputError
from streams.messages import Choice

MAX_TRIALS = 50_000
MAX_LABEL = 200
ROLES = ("subject", "trial", "choice", "outcome")

_FEATURE = re.compile(r"feature[_ -]\s*(.+)", re.IGNORECASE)
_WHOLE = re.compile(r"(-?\d+)(\.0*|,00?)")
_NO_ANSWER = ("", "none", "null")  # PsychoPy writes None, and jsPsych null.
_OUTCOMES = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0}


def read_choices(path: str | Path, columns: Mapping[str, str] | None = None) -> dict[str, Trials]:
    """Each subject's trials, in trial order. `columns` maps our column names to the file's."""
    names, feature_names = _column_names(columns or {})
    try:
        table = read_table(path, list(names.values()))
    except InputError as error:
        if "no column named" not in str(error):
            raise
        raise InputError(f"{error} Name your own with --column, as in choice=response.") from None
    if not len(table):
        raise InputError(f"{table.name} has a header but no trials.")
    feature_names = _feature_columns(table, feature_names)
    options, choices = _read_choice_column(table, names["choice"], list(feature_names))
    answered = choices != MISSED
    outcomes = _read_outcomes(table, names["outcome"], answered)
    shown = [_read_feature(table, name, answered) for name in feature_names.values()]
    features = np.column_stack(shown) if shown else None
    return {
        subject: Trials(
            options, choices[rows], outcomes[rows], None if features is None else features[rows]
        )
        for subject, rows in _rows_by_subject(table, names["subject"], names["trial"])
    }


def choice_messages(
    path: str | Path, subject: str | None = None, columns: Mapping[str, str] | None = None
) -> dict[str, list[Choice]]:
    """The messages that a task would have sent, for one subject or for each."""
    people = read_choices(path, columns)
    if subject is not None and subject not in people:
        some = ", ".join(list(people)[:10])
        raise InputError(f"{Path(path).name} has no subject {subject!r}. Its first are {some}.")
    return {name: people[name].messages() for name in people if subject in (None, name)}


def write_choices(path: str | Path, people: Mapping[str, Trials]) -> None:
    first = next(iter(people.values()))
    features = [] if first.features is None else [f"feature_{name}" for name in first.options]
    rows = (
        (
            subject,
            number,
            trial.choice,
            None if trial.outcome is None else int(trial.outcome),
            *(trial.features or dict.fromkeys(features)).values(),
        )
        for subject, trials in people.items()
        for number, trial in enumerate(trials.messages(), start=1)
    )
    write_table(path, [*ROLES, *features], rows)


def _key(label: str) -> str:
    """Spellings of one label agree: Left and left, or 2 and the 2.0 that pandas writes."""
    whole = _WHOLE.fullmatch(label)
    return whole[1] if whole else "_".join(label.casefold().split())


def _spellings(cells: list[str]) -> dict[str, str]:
    """Each label's usual spelling, by its key. The commonest label comes first."""
    usual: dict[str, str] = {}
    for cell, _ in Counter(cells).most_common():
        usual.setdefault(_key(cell), _key(cell) if _WHOLE.fullmatch(cell) else cell)
    return usual


def _column_names(columns: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    names, features = {role: role for role in ROLES}, {}
    for role, name in columns.items():
        if feature := _FEATURE.fullmatch(role):
            features[feature[1]] = name
        elif column_key(role) in names:
            names[column_key(role)] = name
        else:
            raise InputError(
                f"{role!r} is not a column of a choice table. Put one of {', '.join(ROLES)} or "
                "feature_<option> first, and your own name second: choice=response."
            )
    return names, features


def _feature_columns(table: Table, named: dict[str, str]) -> dict[str, str]:
    """Option -> column, in the order of their keys. A user's name replaces one found here."""
    found: dict[str, tuple[str, str]] = {}
    for match in filter(None, map(_FEATURE.fullmatch, table.header)):
        if match[0] in named.values():
            continue
        _, column = found.setdefault(_key(match[1]), (match[1], match[0]))
        if column != match[0]:
            raise InputError(f"{table.name} has both {column} and {match[0]}. Keep one.")
    found |= {_key(option): (option, column) for option, column in named.items()}
    features = dict(found[key] for key in sorted(found))
    if features and not MIN_OPTIONS <= len(features) <= MAX_OPTIONS:
        raise InputError(
            f"{table.name} needs one feature column for each of {MIN_OPTIONS} to {MAX_OPTIONS} "
            f"options, or none. It has {len(features)}: {', '.join(features.values())[:200]}."
        )
    return features


def _read_choice_column(
    table: Table, column: str, featured: list[str]
) -> tuple[tuple[str, ...], np.ndarray]:
    """The options, in the order of their keys, and each row's index among them."""
    cells = table.text(column)
    options = {_key(option): option for option in featured}
    for key, cell in _spellings(cells).items():
        if key not in options:
            if key in _NO_ANSWER:
                continue
            if problem := _why_not_an_option(cell, list(options.values()), bool(featured)):
                raise table.error(
                    list(map(_key, cells)).index(key),
                    f"{column} {cell[:40]!r} {problem}. Write n/a for a missed trial.",
                )
        options[key] = cell
    if len(options) < MIN_OPTIONS:
        raise InputError(f"{table.name}: {column} needs at least {MIN_OPTIONS} different options.")
    places = {key: place for place, key in enumerate(sorted(options))}
    index = {cell: places.get(_key(cell), MISSED) for cell in set(cells)}
    return tuple(options[key] for key in places), np.array([index[cell] for cell in cells])


def _why_not_an_option(cell: str, options: list[str], fixed_by_features: bool) -> str | None:
    if fixed_by_features:
        return f"has no feature column. The options are {', '.join(options)}"
    if len(options) == MAX_OPTIONS:
        return f"is one option too many, after {', '.join(options)}"
    return f"is longer than {MAX_LABEL} characters" if len(cell) > MAX_LABEL else None


def _read_outcomes(table: Table, column: str, answered: np.ndarray) -> np.ndarray:
    cells = table.text(column)
    known = {cell: _OUTCOMES.get(_key(cell), np.nan) for cell in set(cells)}
    outcomes = np.array([known[cell] for cell in cells])
    for row in np.flatnonzero(answered & np.isnan(outcomes))[:1].tolist():
        raise table.error(
            row,
            f"{column} is {cells[row][:40] or 'missing'}. Write 1 for a success and 0 for a "
            "failure, or n/a as the choice of a missed trial.",
        )
    return outcomes


def _read_feature(table: Table, column: str, answered: np.ndarray) -> np.ndarray:
    values = table.numbers(column)
    for row in np.flatnonzero(answered & ~(np.abs(values) <= MAX_FEATURE))[:1].tolist():
        if np.isnan(values[row]):
            raise table.error(row, f"{column} is missing. Every answered trial needs its features.")
        raise table.error(row, f"{column} {values[row]:g} is not within ±{MAX_FEATURE:g}.")
    return values


def _rows_by_subject(table: Table, subject: str, trial: str) -> Iterator[tuple[str, np.ndarray]]:
    numbers = table.numbers(trial)
    for row in np.flatnonzero(np.isnan(numbers))[:1].tolist():
        raise table.error(row, f"{trial} is missing. Number every trial, also a missed one.")
    groups: dict[str, list[int]] = {}
    cells = table.text(subject)
    usual = _spellings(cells)
    names = {cell: usual[_key(cell)] for cell in set(cells)}
    for row, cell in enumerate(cells):
        groups.setdefault(names[cell], []).append(row)
    for name, group in groups.items():
        if not 0 < len(name) <= MAX_LABEL:
            raise table.error(group[0], f"{subject} needs a name of 1 to {MAX_LABEL} characters.")
        if len(group) > MAX_TRIALS:
            raise table.error(group[MAX_TRIALS], f"{name} has more than {MAX_TRIALS:,} trials.")
        rows = np.array(group)[np.argsort(numbers[group], kind="stable")]
        for at in np.flatnonzero(np.diff(numbers[rows]) == 0)[:1]:
            raise table.error(
                rows[at + 1],
                f"{subject} {name} already has {trial} {numbers[rows[at]]:g}, on line "
                f"{table.lines[rows[at]]}. Number each person's trials across the whole session.",
            )
        yield name, rows
