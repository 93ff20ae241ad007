import os
import random
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from replay.recording import FORMAT_VERSION, Info, Recording, is_recording
from replay.recording_writer import RecordingWriter
from streams.codec import encode
from streams.errors import InputError
from streams.messages import Click, Quality, RunStart, Volume
from tests.support.fuzz import damage, memory_cap

# A synthetic run of three 4×4×4 volumes with no model, as the service recorded it.
VERSION_1 = Path(__file__).with_name("recording-v1.sqlite")


def new_writer(folder):
    info = Info(id="id", software="0", address="", started=0.0, model="digest")
    return RecordingWriter.create(folder, info, b"model")


def changed_copy(folder, script):
    path = folder / "copy.sqlite"
    path.write_bytes(VERSION_1.read_bytes())
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def read_all(path):
    with Recording(path) as recording:
        return list(recording.inputs()), list(recording.outputs()), recording.model()


def test_format_version_1_can_be_read():
    inputs, outputs, model = read_all(VERSION_1)
    volumes = [entry.message for entry in inputs if isinstance(entry.message, Volume)]
    assert (type(inputs[0].message), inputs[0].message.participant) == (RunStart, "synthetic")
    np.testing.assert_array_equal(volumes[2].data, 1002 + np.arange(64).reshape(4, 4, 4))
    quality = [entry for entry in outputs if isinstance(entry.message, Quality)]
    assert [inputs[entry.position - 1].message.index for entry in quality] == [0, 1, 2]
    assert all(entry.arrived < entry.message.published for entry in quality)
    assert model is None


def test_a_recording_can_be_read_while_it_is_written_and_ends_as_one_file(tmp_path):
    writer = new_writer(tmp_path / "a ?#% folder")
    messages = [Click(time=1.0), Volume(index=0, data=np.ones((2, 2, 2)))]
    with writer.transaction():
        for position, message in enumerate(messages, start=1):
            writer.add_input(position, 5.0, message, encode(message))
    assert os.name == "nt" or all(p.stat().st_mode & 0o077 == 0 for p in tmp_path.rglob("*"))
    assert is_recording(writer.path)
    with Recording(writer.path) as recording:
        assert list(recording.inputs(types=("click",))) == [(1, 5.0, messages[0])]
        assert [entry.message.data for entry in recording.inputs(after=1, data=False)] == [None]
        assert recording.input(2).message.data.sum() == 8
        assert (recording.model(), recording.info.closed) == (b"model", None)
    writer.close()
    with Recording(writer.path) as recording:
        assert recording.info.closed
    assert list(writer.path.parent.iterdir()) == [writer.path]


def test_recordings_begun_in_the_same_second_do_not_overwrite_each_other(tmp_path):
    for _ in range(3):
        new_writer(tmp_path).close()
    assert len(list(tmp_path.iterdir())) == 3


def test_a_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--record"):
        new_writer(tmp_path / "file")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", f"version {FORMAT_VERSION + 1}.*Upgrade"),
        ("PRAGMA application_id = 0", "not an rtdecode recording"),
        ("DROP TABLE inputs; CREATE VIEW inputs AS SELECT 1", "tables have been changed"),
        ("DROP TABLE outputs", "damaged"),
        ("UPDATE inputs SET data = x'00' WHERE type = 'volume'", "input 3.*bytes"),
        ("UPDATE inputs SET header = 5", "wrong type"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_by_cause(tmp_path, script, cause):
    with pytest.raises(InputError, match=cause):
        read_all(changed_copy(tmp_path, script))


@memory_cap()
def test_damage_gives_a_message_and_never_a_crash(tmp_path):
    rng, original, path = random.Random(0), VERSION_1.read_bytes(), tmp_path / "damaged.sqlite"
    used = [at for at in range(0, len(original), 32) if any(original[at : at + 32])]
    survived = 0
    for _ in range(300):
        at = rng.choice(used)
        patch = damage(original[at : at + 32], rng)[:32].ljust(32)
        path.write_bytes(
            (original[:at] + patch + original[at + 32 :])[: rng.choice([at, 10**9] * 9)]
        )
        with suppress(InputError):
            read_all(path)
            survived += 1
    assert 0 < survived < 300
