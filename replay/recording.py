"""Reads a recording: one SQLite file with every input and output of a service."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from streams.codec import decode_input, decode_input_header, decode_output
from streams.errors import InputError
from streams.messages import AnyOutput, Input

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"rtdc")
SUFFIX = ".sqlite"

SCHEMA = """
CREATE TABLE info (json BLOB NOT NULL);
CREATE TABLE models (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE inputs (
    position INTEGER PRIMARY KEY, arrived REAL NOT NULL, type TEXT NOT NULL,
    header BLOB NOT NULL, data BLOB
);
CREATE TABLE outputs (
    seq INTEGER PRIMARY KEY, position INTEGER, run_number INTEGER NOT NULL, header BLOB NOT NULL
);
CREATE TABLE senders (sender TEXT PRIMARY KEY, seq INTEGER NOT NULL);
CREATE TABLE progress (handled INTEGER NOT NULL, model TEXT);
CREATE TABLE checkpoint (position INTEGER NOT NULL, model TEXT, data BLOB NOT NULL);
CREATE TABLE attempts (position INTEGER PRIMARY KEY, count INTEGER NOT NULL);
"""


class Info(msgspec.Struct, kw_only=True):
    """Times are Unix times. `model` is the digest of the model that the service started with."""

    id: str
    software: str
    address: str
    started: float
    model: str | None = None
    resumed: list[float] = []
    closed: float | None = None


class RecordedInput(NamedTuple):
    """`position` counts inputs from 1, in the order that the engine took them."""

    position: int
    arrived: float
    message: Any


class RecordedOutput(NamedTuple):
    """`position` and `arrived` are its input's, or None for a notice from the service itself."""

    position: int | None
    arrived: float | None
    message: AnyOutput


def is_recording(path: Path) -> bool:
    # Through SQLite, as closing a plain file would drop this process's locks on a live recording.
    with suppress(sqlite3.Error), closing(_open(path)) as database:
        return bool(database.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,))
    return False


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)


class Recording:
    """Opens a recording to read, also while a service is writing it."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such recording.")
        try:
            self._database = _open(self.path)
        except sqlite3.Error as error:
            raise InputError(f"{self.path} cannot be opened: {error}.") from None
        try:
            self.info = self._check_format()
        except InputError:
            self.close()
            raise

    def inputs(
        self, *, after: int = 0, types: tuple[str, ...] = (), data: bool = True
    ) -> Iterator[RecordedInput]:
        """Inputs past position `after`, one in memory at a time, of the given `types` or all.

        With `data=False`, volumes and models come without their data, which is much faster.
        """
        chosen = f"AND type IN ({', '.join('?' * len(types))})" if types else ""
        for position, arrived, header, frame in self.rows(
            f"SELECT position, arrived, header, {'data' if data else 'NULL'} FROM inputs "
            f"WHERE position > ? {chosen} ORDER BY position",
            (after, *types),
            (int, float, bytes, bytes | None),
        ):
            try:
                message: Input = (
                    decode_input([header] if frame is None else [header, frame])
                    if data
                    else decode_input_header(header)
                )
            except InputError as error:
                raise self._damaged(f"input {position}: {error}") from None
            yield RecordedInput(position, arrived, message)

    def input(self, position: int) -> RecordedInput:
        found = next(self.inputs(after=position - 1), None)
        if found is None or found.position != position:
            raise InputError(f"{self.path} lacks input {position}. Was the disk full?")
        return found

    def outputs(self, *, after: int = 0) -> Iterator[RecordedOutput]:
        """Outputs numbered past `after`, as they were published."""
        for position, arrived, header in self.rows(
            "SELECT position, arrived, outputs.header FROM outputs "
            "LEFT JOIN inputs USING (position) WHERE seq > ? ORDER BY seq",
            (after,),
            (int | None, float | None, bytes),
        ):
            try:
                yield RecordedOutput(position, arrived, decode_output(header))
            except InputError as error:
                raise self._damaged(error) from None

    def model(self, digest: str | None = None) -> bytes | None:
        """The file of a model that was in use: by default, the one the service started with."""
        query = "SELECT data FROM models WHERE digest = ?"
        return next(self.rows(query, (digest or self.info.model,), (bytes,)), (None,))[0]

    def rows(
        self, query: str, parameters: tuple[Any, ...], kinds: tuple[Any, ...]
    ) -> Iterator[tuple[Any, ...]]:
        """The rows of a query, whose columns must have the types in `kinds`."""
        try:
            for row in self._database.execute(query, parameters):
                if not all(map(isinstance, row, kinds)):
                    raise self._damaged("a column has the wrong type")
                yield row
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._damaged(error) from None

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_format(self) -> Info:
        if next(self.rows("PRAGMA application_id", (), (int,))) != (APPLICATION_ID,):
            raise InputError(f"{self.path} is not an rtdecode recording.")
        (version,) = next(self.rows("PRAGMA user_version", (), (int,)))
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} is a recording of format version {version}, and this rtdecode "
                f"reads up to version {FORMAT_VERSION}. Upgrade rtdecode."
            )
        # A view or a computed column would run the file's own SQL as we read.
        for (definition,) in self.rows("SELECT sql FROM sqlite_master", (), (str | None,)):
            if definition is not None and f"\n{definition};" not in SCHEMA:
                raise self._damaged("its tables have been changed")
        (text,) = next(self.rows("SELECT json FROM info", (), (bytes,)), (b"",))
        try:
            return msgspec.json.decode(text, type=Info)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> InputError:
        return InputError(f"{self.path} is damaged, or is not an rtdecode recording ({cause}).")
