"""Hostile and damaged files: a quick refusal in bounded memory, never a crash."""

import contextlib
import random
import struct
import tracemalloc

import nibabel
import numpy as np
import pytest

from streams.errors import InputError
from streams.scanner import assembler, elements, read_export
from streams.scanner.dicom import read_dicom
from streams.scanner.formats import read_file
from tests.support import scanner as synthetic
from tests.support.fuzz import memory_cap
from tests.support.scanner import encoded, sample_files, voxels

DATA = voxels(2, (6, 4, 3))
ROUNDS = 500
WORDS = [
    b"\0",
    b"\xff\xff\xff\xff",
    b"\xfe\xff\0\xe0",
    b"-1",
    b"nan",
    b"1e308",
    b"9999",
    b"SQ",
    b"\\",
]


def mutated(content, rng, reach):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        start, word = rng.randrange(reach), rng.choice([*WORDS, rng.randbytes(2)])
        content[start : start + rng.choice([len(word)] * 6 + [0, 30])] = word
    return bytes(content[: rng.choice([None] * 9 + [rng.randrange(reach)])])


def consume(read, seed):
    """Passes a damaged file's parts through all that follows the reader, after sound ones."""
    with contextlib.suppress(InputError):
        gatherer = assembler.Assembler([].append)
        gatherer.add([*seed, *read().parts])
        for gathered in gatherer.release() + gatherer.release(final=True):
            volume = gathered.volume()
            assert volume.data.ndim == 3
            assert np.isfinite(volume.affine).all()
            assert 0 <= volume.index <= 1_000_000
            assert volume.tr is None or 0 < volume.tr <= 600
        return True
    return False


@contextlib.contextmanager
def memory_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layout", ["mosaics", "ge", "grids", "xa_enhanced"])
@memory_cap()
def test_fuzzed_dicom(tmp_path, layout):
    *others, content = map(encoded, getattr(synthetic, layout)(DATA))
    seed = [part for other in others for part in read_dicom(other).parts]
    rng, path, accepted = random.Random(0), tmp_path / "a", 0
    with memory_under(20):
        for _ in range(ROUNDS):
            path.write_bytes(mutated(content, rng, len(content)))
            accepted += consume(lambda: read_file(str(path)), seed)
    assert 0 < accepted < ROUNDS


@memory_cap()
def test_fuzzed_par(data, tmp_path):
    (_, par), (_, rec) = sample_files(data, "philips_parrec_realtime")[:2]
    lines = par.splitlines(keepends=True)
    par = b"".join(
        line for line in lines if not line.startswith(b"# ") or line.isupper() or b"V4" in line
    )
    (tmp_path / "a.rec").write_bytes(rec)
    rng, accepted = random.Random(0), 0
    for _ in range(ROUNDS):
        (tmp_path / "a.par").write_bytes(mutated(par, rng, len(par)))
        accepted += consume(lambda: read_file(str(tmp_path / "a.par")), [])
    assert 0 < accepted < ROUNDS


@memory_cap()
def test_fuzzed_nifti(tmp_path):
    content = nibabel.Nifti1Image(DATA[..., 0], synthetic.AFFINE).to_bytes()
    rng, path, accepted = random.Random(0), tmp_path / "a001.nii", 0
    with memory_under(20):
        for _ in range(ROUNDS):
            path.write_bytes(mutated(content, rng, 352))
            accepted += consume(lambda: read_file(str(path)), [])
    assert 0 < accepted < ROUNDS


def test_a_claim_of_huge_frames_allocates_nothing():
    one = synthetic.ge(DATA, Rows=60_000, Columns=60_000, NumberOfFrames=9)[0]
    with memory_under(1), pytest.raises(InputError, match="over the limit"):
        read_dicom(encoded(one))


def test_a_volume_too_large_for_the_protocol_is_refused():
    with pytest.raises(InputError, match="1025×2×1 voxels"):
        read_dicom(encoded(synthetic.ge(voxels(1, (1025, 2, 1)))[0]))


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "a").open("wb") as file:
        file.write(encoded(synthetic.ge(DATA)[0]))
        file.truncate(2**31 + 1)
    with memory_under(1), pytest.raises(InputError, match="limit of 2 GB"):
        read_export(tmp_path)


def test_deep_nesting_is_refused():
    level = struct.pack("<HHIHHI", 8, 0x1140, 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1)
    with pytest.raises(InputError, match="nested deeper"):
        read_dicom(level * 5000)


def test_slices_that_never_make_a_volume_are_not_held_without_limit(monkeypatch):
    monkeypatch.setattr(assembler, "MAX_HELD_BYTES", 100)
    problems = []
    gatherer = assembler.Assembler(problems.append)
    for one in synthetic.ge(voxels(4, (6, 4, 3)))[::3]:
        gatherer.add(read_dicom(encoded(one)).parts)
        assert not gatherer.release()
    assert "make no whole volume" in str(problems[0])


def test_a_remembered_layout_never_changes_what_a_header_says(monkeypatch):
    def outcome(content):
        try:
            return elements.parse(content)
        except InputError as error:
            return str(error)

    sound, rng = encoded(synthetic.xa_enhanced(DATA)[0]), random.Random(1)
    for _ in range(2 * ROUNDS):
        content = mutated(sound, rng, len(sound))
        assert len(elements.parse(sound).frames) == DATA.shape[2]
        remembered = outcome(content)
        with monkeypatch.context() as patch:
            patch.setattr(elements, "MAX_LAYOUT_FRAMES", 0)
            assert remembered == outcome(content)
