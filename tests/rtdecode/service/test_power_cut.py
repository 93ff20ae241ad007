"""A power cut is played by keeping only what the recording held at its last synced commit."""

import contextlib
import sqlite3

from replay.recording import Recording
from replay.recording_writer import RecordingWriter
from streams.messages import Volume
from streams.scanner import ExportWriter
from streams.sender import Sender
from tests.support.service import (
    committed,
    free_port,
    read_until,
    rehearsal,
    run_ended,
    serving,
)

FULL = 2


def keep_synced_commits(patch, path):
    transaction = RecordingWriter.transaction

    @contextlib.contextmanager
    def copied(writer, *arguments, **options):
        with transaction(writer, *arguments, **options):
            yield
        if writer.database.execute("PRAGMA synchronous").fetchone() == (FULL,):
            with contextlib.closing(sqlite3.connect(path)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                writer.database.backup(copy)

    patch.setattr(RecordingWriter, "transaction", copied)
    patch.setattr(RecordingWriter, "consolidate", lambda _: None)


def test_a_power_cut_costs_no_acknowledged_input_volume_or_label(tmp_path, monkeypatch):
    run, port, export = rehearsal(), free_port(), tmp_path / "export"
    scanner, survivor = ExportWriter(export), tmp_path / "after" / "day.sqlite"
    export.mkdir()
    survivor.parent.mkdir()
    after = [at + 1 for at, sent in enumerate(run.messages) if isinstance(sent, Volume)]
    early, cut = after[10], after[40]

    def play(messages):
        for message in messages:
            scanner.write(message) if isinstance(message, Volume) else task.put(message)

    with Sender(f"127.0.0.1:{port}", subscribe=True, quiet=True) as task:
        with monkeypatch.context() as patch:
            keep_synced_commits(patch, survivor)
            with serving(run.model, port=port, record=tmp_path / "before", watch=export):
                # These volumes are in before the clicks that follow, whose sync covers them.
                play(run.messages[:early])
                told = read_until(task, lambda output: output.get("index") == 10)
                play(run.messages[early : cut - 1])
                task.finish()
                told += read_until(task, lambda output: output.get("index") == 39)
                play([run.messages[cut - 1]])
                told += read_until(task, lambda output: output.get("index") == 40)
                assert task.stored
        with Recording(survivor) as recording:
            kept = [entry.message for entry in recording.inputs(data=False)]
        assert sum(sent.sender == task.sender for sent in kept) == cut - 41
        assert 0 < sum(isinstance(sent, Volume) for sent in kept) < 41
        with serving(run.model, port=port, record=survivor.parent, watch=export) as service:
            play(run.messages[cut:])
            told += read_until(task, run_ended)
    assert service.recording == survivor
    assert set(committed(told)) == set(run.labels)
    assert "resume_differs" not in {output.get("code") for output in told}
