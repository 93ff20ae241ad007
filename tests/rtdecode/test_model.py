import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

from replay.bids import open_run
from rtdecode import Model, archive
from streams.errors import InputError
from tests.support.core import labels, messages, model, play, write_task


def rewritten(header=None, **changes):
    stored, arrays = archive.unpack(model().to_bytes())
    for name, change in changes.items():
        arrays[name] = change(arrays[name])
    return archive.pack(stored | (header or {}), arrays)


@pytest.mark.parametrize(
    "which", [("memory-game", "01"), ("memory-game-paper", "01"), ("memory-game", None)]
)
def test_a_saved_model_gives_the_same_outputs(tmp_path, which):
    model(*which).save(tmp_path / "new" / "model.npz")
    assert play(messages(), Model.load(tmp_path / "new" / "model.npz")) == play(
        messages(), model(*which)
    )


def test_a_version_1_model_opens_whole(tmp_path):
    """The file is a group's model, fitted to the other five of these synthetic runs."""
    paths = write_task(tmp_path, lambda rng: [rng.choice(list("abc"), 30).tolist()], 6, people=3)
    stored = Model.load(Path(__file__).with_name("model-v1.npz"))
    assert stored.pattern_prior
    assert stored.timing_prior
    assert set(stored.imaging.models) == {"response", "lda"}
    run = open_run(paths[0])
    assert labels(play(messages(run), stored)) == run.events(labels=True).label


def test_a_newer_version_is_refused_by_name():
    with pytest.raises(
        InputError, match="format version 2, and this rtdecode reads up to version 1"
    ):
        Model.from_bytes(rewritten({"version": 2}))


@pytest.mark.parametrize(
    "changes",
    [
        {"states.target": lambda a: a + 10**6},
        {"transitions": lambda a: a[:-1]},
        {"transitions": lambda a: a * np.nan},
        {"timing.mass": lambda a: a[:5]},
        {"imaging.response.projection": lambda a: a[:-1]},
        {"imaging.response.means": lambda a: a * np.nan},
    ],
)
def test_parts_that_do_not_fit_are_refused_at_loading(changes):
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(rewritten(**changes))


def test_a_cut_or_altered_file_is_refused():
    data, rng = model().to_bytes(), np.random.default_rng(0)
    for at in rng.integers(len(data) // 2, size=20):
        with pytest.raises(InputError, match="damaged"):
            Model.from_bytes(data[:at])
    altered = bytearray(data)
    altered[len(data) // 2] ^= 0xFF
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(bytes(altered))


def test_nothing_is_unpickled_and_no_claimed_size_is_allocated():
    pickled, huge, header = io.BytesIO(), io.BytesIO(), io.BytesIO()
    np.savez(pickled, header=np.array([Path()], object))
    with pytest.raises(InputError, match="allow_pickle"):
        Model.from_bytes(pickled.getvalue())
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(huge, "w") as file:
        file.writestr("header.npy", header.getvalue())
    with pytest.raises(InputError, match="smaller than it claims"):
        Model.from_bytes(huge.getvalue())
