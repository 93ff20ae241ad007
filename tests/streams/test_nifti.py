import contextlib
import gzip
import tracemalloc

import nibabel
import numpy as np
import pytest

from streams.errors import InputError
from streams.nifti import TruncatedImage, open_image, parse_image, read_volume
from streams.nifti_writer import write_image
from tests.support.files import AFFINE, mutations, save, save_bold
from tests.support.fuzz import memory_cap


def stacked(image):
    return np.stack(list(image.volumes()), axis=-1)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.Nifti1Image, "a.nii"),
        (nibabel.Nifti1Image, "a.nii.gz"),
        (nibabel.Nifti2Image, "a.nii.gz"),
        (nibabel.Nifti1Pair, "a.img"),
        (nibabel.Nifti1Pair, "a.hdr.gz"),
        (nibabel.Spm2AnalyzeImage, "a.hdr"),
    ],
)
@pytest.mark.parametrize("stored", ["<i2", ">i2", ">f4", "<f8", "<i4", "u1"])
def test_matches_nibabel(tmp_path, kind, name, stored):
    data = np.random.default_rng(0).uniform(0, 900, (3, 4, 5, 6))
    header = kind.header_class(endianness=">" if stored[0] == ">" else "<")
    header.set_data_dtype(stored)
    kind(data, AFFINE, header).to_filename(tmp_path / name)
    for matrix_file in tmp_path.glob("*.mat"):
        matrix_file.unlink()
    image, expected = open_image(tmp_path / name), nibabel.load(tmp_path / name, mmap=False)
    np.testing.assert_allclose(stacked(image), expected.get_fdata(), rtol=1e-6, atol=1e-4)
    np.testing.assert_allclose(image.affine, expected.affine)
    assert next(image.volumes()).dtype.isnative


@pytest.mark.parametrize(
    ("value", "unit", "tr"),
    [(0.72, "sec", 0.72), (720, "msec", 0.72), (2e6, "usec", 2), (2, "hz", None), (0, "sec", None)],
)
def test_tr_is_in_seconds(tmp_path, value, unit, tr):
    assert open_image(save_bold(tmp_path / "a.nii", tr=value, unit=unit)).tr == tr


def test_extensions_are_passed_over(tmp_path):
    image = nibabel.Nifti1Image(np.ones((2, 2, 2), np.int16), AFFINE)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 999))
    image.to_filename(tmp_path / "a.nii.gz")
    assert (read_volume(tmp_path / "a.nii.gz")[0] == 1).all()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("shape", [(3, 4, 5, 6), (40_000, 1, 1, 2)])
def test_nibabel_reads_what_we_write(tmp_path, name, shape):
    data = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    write_image(tmp_path / name, data, AFFINE, 1.5)
    image = nibabel.load(tmp_path / name, mmap=False)
    np.testing.assert_array_equal(image.get_fdata(), data)
    assert image.header.get_zooms() == (3, 3, 4, 1.5)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_every_unfinished_copy_is_refused(tmp_path, name):
    content = save_bold(tmp_path / name).read_bytes()
    for size in range(len(content)):
        with pytest.raises(TruncatedImage):
            stacked(parse_image(content[:size]))


def test_a_wrong_checksum_is_noticed(tmp_path):
    content = bytearray(save_bold(tmp_path / "a.nii.gz", volumes=2000).read_bytes())
    content[-6] ^= 1
    with pytest.raises(InputError, match="damaged"):
        stacked(parse_image(bytes(content)))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((30_000, 30_000, 30_000), "voxels per volume"),
        ((300, 300, 300, 30_000), "bytes unpacked"),
        ((100, 100, 100, 1000), "cut short"),
        ((2, 2, 2, 2, 2), "more than 4 dimensions"),
    ],
)
def test_claims_are_checked_before_reading(shape, cause):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    with pytest.raises(InputError, match=cause):
        parse_image(gzip.compress(header.binaryblock + bytes(1000)))


def test_a_long_run_streams(tmp_path):
    write_image(tmp_path / "a.nii.gz", np.zeros((64, 64, 32, 200), np.int16), AFFINE, 2)
    tracemalloc.start()
    count = sum(1 for _ in open_image(tmp_path / "a.nii.gz").volumes())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < 8e6


def test_wrong_kinds_of_file_are_named(tmp_path):
    with pytest.raises(InputError, match=r"notes\.nii is not a NIfTI"):
        open_image(save(tmp_path / "notes.nii", "hello " * 100))
    with pytest.raises(InputError, match="holds 6 volumes"):
        read_volume(save_bold(tmp_path / "a.nii"))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@memory_cap()
def test_fuzzed_files_are_read_or_refused(tmp_path, name):
    read = 0
    for content in mutations(save_bold(tmp_path / name, volumes=1).read_bytes(), 3000, seed=1):
        with contextlib.suppress(InputError):
            image = parse_image(content)
            assert stacked(image).shape == (*image.shape, image.n_volumes)
            assert np.isfinite(image.affine).all()
            read += 1
    assert 0 < read < 3000
