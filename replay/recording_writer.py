"""Writes a recording. Nothing counts as stored until `transaction` has ended without error."""

import contextlib
import itertools
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import msgspec

from replay.recording import APPLICATION_ID, FORMAT_VERSION, SCHEMA, SUFFIX, Info
from streams.codec import Buffer
from streams.errors import InputError
from streams.messages import Input, Output


class RecordingWriter:
    """Adds to the recording at `path`. One thread at a time may use it."""

    def __init__(self, path: Path, info: Info) -> None:
        self.path, self.info = path, info
        self.database = sqlite3.connect(path, check_same_thread=False, timeout=1)
        self.database.execute("PRAGMA synchronous = FULL")
        self._syncing = True

    @classmethod
    def create(cls, folder: Path, info: Info, model: bytes | None = None) -> Self:
        """Starts a new file in `folder`, named by the time, that only its owner can read."""
        try:
            writer = cls(_new_file(folder, info.started), info)
            writer.database.executescript(
                f"PRAGMA page_size = 16384; BEGIN; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {FORMAT_VERSION}; {SCHEMA}"
            )
            with writer.transaction():
                writer.database.execute("INSERT INTO info VALUES (?)", (msgspec.json.encode(info),))
                writer.database.execute("INSERT INTO progress VALUES (0, ?)", (info.model,))
                if info.model is not None and model is not None:
                    writer.add_model(info.model, model)
            writer._let_readers_in()
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot record in {folder}: {error}. Choose another folder with --record."
            ) from None
        return writer

    @classmethod
    def reopen(cls, path: Path, info: Info) -> Self:
        writer = cls(path, info)
        info.resumed.append(time.time())
        # On a full disk the next input raises the alarm.
        with contextlib.suppress(sqlite3.OperationalError):
            writer._let_readers_in()
            writer._save_info()
        return writer

    @contextlib.contextmanager
    def transaction(self, synced: bool = True) -> Iterator[None]:
        """Any commit outlasts the process. If `synced`, it and all before outlast a power cut."""
        if synced != self._syncing:
            self.database.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._syncing = synced
        with self.database:
            yield

    def add_input(
        self, position: int, arrived: float, message: Input, frames: Sequence[Buffer]
    ) -> None:
        """`frames` are those that `streams.codec.encode` makes of `message`."""
        data = frames[1] if len(frames) > 1 else None
        row = (position, arrived, message.__struct_config__.tag, frames[0], data)
        self.database.execute("INSERT INTO inputs VALUES (?, ?, ?, ?, ?)", row)

    def add_output(self, position: int | None, output: Output, header: bytes) -> None:
        row = (output.seq, position, output.run_number, header)
        self.database.execute("INSERT INTO outputs VALUES (?, ?, ?, ?)", row)

    def add_model(self, digest: str, data: bytes) -> None:
        self.database.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (digest, data))

    def set_acknowledged(self, sender: str, seq: int) -> None:
        self.database.execute("REPLACE INTO senders VALUES (?, ?)", (sender, seq))

    def set_handled(self, position: int, model: str | None) -> None:
        self.database.execute("UPDATE progress SET handled = ?, model = ?", (position, model))

    def set_checkpoint(self, position: int, model: str | None, data: bytes) -> None:
        self.database.execute("DELETE FROM checkpoint")
        self.database.execute("INSERT INTO checkpoint VALUES (?, ?, ?)", (position, model, data))

    def set_attempts(self, position: int, count: int) -> None:
        self.database.execute("REPLACE INTO attempts VALUES (?, ?)", (position, count))

    def consolidate(self) -> None:
        """Syncs all commits, and moves SQLite's side log into the main file if readers allow."""
        with contextlib.suppress(sqlite3.Error):
            self.database.execute("PRAGMA wal_checkpoint(PASSIVE)")
            # The write that starts the log afresh costs a second sync, so no input should be it.
            with self.transaction():
                self.database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def close(self, finished: bool = True) -> None:
        """A recording that is not `finished` can be resumed."""
        # A full disk or a reader can prevent either step, and what is stored stays readable.
        with contextlib.suppress(sqlite3.Error):
            if finished:
                self.info.closed = time.time()
                self._save_info()
            self.database.execute("PRAGMA journal_mode = DELETE")
        self.database.close()

    def _let_readers_in(self) -> None:
        self.database.execute("PRAGMA journal_mode = WAL")

    def _save_info(self) -> None:
        with self.transaction():
            self.database.execute("UPDATE info SET json = ?", (msgspec.json.encode(self.info),))


def _new_file(folder: Path, started: float) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    stem = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(started))
    for copy in itertools.count(1):
        path = folder / f"{stem}{f'_{copy}' if copy > 1 else ''}{SUFFIX}"
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            break
    return path
