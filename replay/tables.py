"""Reads tables as people save them, and writes ones that are safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from streams.errors import InputError

MAX_TABLE_BYTES = 2**26
MAX_COLUMNS = 2000
MAX_CELLS = 20_000_000
MAX_LINES_ABOVE_HEADER = 50
SEPARATORS = "\t,;| "
MISSING = frozenset(("", "n/a", "N/A", "N/a", "NA", "NaN", "nan", "#N/A", "<NA>"))

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", re.ASCII)
_FORMULA = re.compile(r"'*[=+\-@\t\r].", re.DOTALL)


@dataclass(frozen=True)
class Table:
    """`header` holds the names as typed. Look-ups ignore letter case, and spaces for `_`."""

    name: str
    header: list[str]
    columns: list[Sequence[str]]
    lines: Sequence[int]

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column_key(column) in map(column_key, self.header)

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {problem}")

    def text(self, column: str) -> list[str]:
        """A column's cells, with "" for a missing value."""
        cells = self._cells(column)
        meanings = {cell: _text(cell.strip()) for cell in set(cells)}
        return list(map(meanings.__getitem__, cells))

    def numbers(self, column: str) -> np.ndarray:
        """A column's finite numbers, with NaN for a missing value."""
        cells = self._cells(column)
        try:
            if not "".join(cells).encode().translate(None, b"0123456789.- "):
                values = np.array(cells, dtype=float)
                if np.isfinite(values).all():
                    return values
        except ValueError:
            pass
        return self._typed_numbers(column, [cell.strip() for cell in cells])

    def _typed_numbers(self, column: str, cells: list[str]) -> np.ndarray:
        known = {cell: self._number(cell) for cell in set(cells)}
        values = np.array([known[cell] for cell in cells], dtype=float)
        for row in np.flatnonzero(np.isinf(values))[:1]:
            cell = cells[row]
            advice = "is not a number. Write it like 12.5, or n/a if it is unknown."
            if _GROUPED.fullmatch(cell) or _COMMA_NUMBER.fullmatch(cell.replace(".", ",")):
                advice = "may have a decimal or a thousands mark. Write all numbers like 1234.5."
            raise self.error(int(row), f"{column} {cell[:40]!r} {advice}")
        if any("," in cell for cell in known) and self._has_decimal_commas:
            for row, cell in enumerate(cells):
                if "." in cell:
                    raise self.error(
                        int(row),
                        f"{column} {cell!r} has a point, but other numbers have a decimal comma. "
                        "Write all numbers like 1234.5.",
                    )
        return values

    def _number(self, cell: str) -> float:
        """Infinity stands for a cell that cannot be read."""
        if cell in MISSING:
            return math.nan
        cell = cell.replace("−", "-")
        if _NUMBER.fullmatch(cell):
            return float(cell)
        if _GROUPED.fullmatch(cell) and "." in cell:
            return float(cell.replace(",", ""))
        if _COMMA_NUMBER.fullmatch(cell) and self._has_decimal_commas:
            return float(cell.replace(",", "."))
        return math.inf

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """One cell such as 0,5 settles what a cell such as 1,250 means."""
        cells = (cell.strip() for column in self.columns for cell in column if "," in cell)
        return any(_COMMA_NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell) for cell in cells)

    def _cells(self, column: str) -> Sequence[str]:
        places = [i for i, name in enumerate(self.header) if name == column] or [
            i for i, name in enumerate(self.header) if column_key(name) == column_key(column)
        ]
        if not places:
            raise _lacks(self.name, [column], self.header)
        cells, *others = (self.columns[place] for place in places)
        if any(other != cells for other in others):
            raise InputError(f"{self.name} has {len(places)} columns named {column}. Keep one.")
        return cells


def _text(cell: str) -> str:
    if cell in MISSING:
        return ""
    return cell[1:] if cell[0] == "'" and _FORMULA.match(cell) else cell


def column_key(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def read_text(path: Path, limit: int) -> str:
    with path.open("rb") as file:
        if path.stat().st_size > limit:
            raise InputError(f"{path.name} is larger than the limit of {limit // 2**20} MB.")
        content = file.read(limit)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path.name}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def read_table(path: str | Path, required: Sequence[str]) -> Table:
    """The header is the first line that names every `required` column, and shows the separator."""
    path = Path(path)
    text = read_text(path, MAX_TABLE_BYTES)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    top = text.split("\n", MAX_LINES_ABOVE_HEADER + 1)[: MAX_LINES_ABOVE_HEADER + 1]
    above, separator, header = _find_header(path.name, top, required)
    body, first_line = text[sum(map(len, top[: above + 1])) + above + 1 :], above + 2
    if body.count("\n") * len(header) > MAX_CELLS:
        raise InputError(f"{path.name} has more than the limit of {MAX_CELLS:,} cells.")
    if columns := _regular_columns(body, separator, header):
        return Table(path.name, header, columns, range(first_line, first_line + len(columns[0])))
    keys = [column_key(name) for name in header]
    least = max(keys.index(column_key(name)) for name in required) + 1
    return _irregular_table(path.name, header, least, body, separator, first_line)


def _regular_columns(body: str, separator: str, header: list[str]) -> list[Sequence[str]] | None:
    """One split does for the usual file, in which every line is a full row of plain cells."""
    body, width = body.rstrip("\n") + "\n", len(header)
    n_rows = body.count("\n")
    if separator == " " or '"' in body or "#" in body:
        return None
    if body.count(separator) != n_rows * (width - 1):
        return None
    cells = body.replace("\n", f"{separator}\n{separator}").split(separator)[:-1]
    columns: list[Sequence[str]] = [cells[place :: width + 1] for place in range(width + 1)]
    if columns.pop().count("\n") != n_rows or header[0] in columns[0]:
        return None
    return columns if all(map(str.strip, columns[0])) else None


def _irregular_table(
    name: str, header: list[str], least: int, body: str, separator: str, first_line: int
) -> Table:
    """A row may stop short once it has its first `least` cells."""
    lines: Iterable[str] = io.StringIO(body)
    if separator == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, numbers, width, line = [], [], len(header), first_line
    try:
        for row in reader:
            if "".join(row).strip() and row != header and not _is_comment(row, least):
                if len(row) != width and (len(row) < least or "".join(row[width:]).strip()):
                    raise InputError(
                        f"{name}, line {line}: {len(row)} cells under {width} column names. "
                        "Check its separators."
                    )
                rows.append(row)
                numbers.append(line)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. Check its quotes.") from None
    columns = [cells[1:] for cells in islice(zip_longest(header, *rows, fillvalue=""), width)]
    return Table(name, header, list(columns), numbers)


def _is_comment(row: list[str], least: int) -> bool:
    return row[0].startswith("#") and not "".join(row[max(1, least - 1) :]).strip()


def _find_header(name: str, top: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    closest: list[str] = []
    lacking = list(required)
    for number, line in enumerate(top):
        for separator in SEPARATORS:
            if line.count(separator) >= MAX_COLUMNS or len(line) > csv.field_size_limit():
                continue
            text = line.strip() if separator == " " else line
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip() for cell in cells]
            keys = set(map(column_key, header))
            absent = [column for column in required if column_key(column) not in keys]
            if not absent:
                return number, separator, header
            if len(absent) < len(lacking) or not any(closest):
                closest, lacking = header, absent
    if any(line.count(separator) >= MAX_COLUMNS for line in top for separator in SEPARATORS):
        raise InputError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
    raise _lacks(name, lacking, closest)


def _lacks(name: str, columns: Sequence[str], header: Sequence[str]) -> InputError:
    found = f"Its header reads {', '.join(header)[:200]!r}." if any(header) else "It is empty."
    return InputError(f"{name} has no column named {' or '.join(columns)}. {found}")


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes tab-separated text, with n/a for None, NaN and "".

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again.
    """
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "n/a" if math.isnan(value) else repr(float(f"{value:.12g}"))
    text = "" if value is None else str(value).replace("\r", "\n").strip()
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text or "n/a"
