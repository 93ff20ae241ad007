import nibabel
import numpy as np
import pytest

from streams import nifti_writer
from streams.nifti_writer import TYPE_CODES, write_image, write_volumes

OBLIQUE = np.array([[0, -2, 0.5, 10], [3, 0, 0, -20], [0, 0.25, 4, 30], [0, 0, 0, 1]])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 3, 4, 5), (2**15, 1, 1, 2)])
@pytest.mark.parametrize("kind", [*TYPE_CODES, ">i2"])
def test_nibabel_reads_what_is_written(tmp_path, name, shape, kind):
    data = np.random.default_rng(0).integers(0, 100, shape).astype(kind)
    write_image(tmp_path / name, data, OBLIQUE, 0.75)
    image = nibabel.load(tmp_path / name, mmap=False)
    assert not image.header.diagnose_binaryblock(image.header.binaryblock)
    assert image.get_data_dtype() == data.dtype.newbyteorder("<")
    assert (image.header["pixdim"][4], image.header.get_xyzt_units()) == (0.75, ("mm", "sec"))
    np.testing.assert_allclose(image.header.get_zooms()[:3], nibabel.affines.voxel_sizes(OBLIQUE))
    np.testing.assert_array_equal(image.affine, OBLIQUE)
    np.testing.assert_array_equal(image.dataobj, data)


def test_packing_in_threads_gives_the_same_voxels(tmp_path, monkeypatch):
    monkeypatch.setattr(nifti_writer, "THREADED_VOXELS", 0)
    data = np.random.default_rng(0).integers(0, 999, (64, 64, 33, 12), np.int16)
    write_image(tmp_path / "a.nii.gz", data, OBLIQUE)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii.gz").dataobj, data)


def test_an_interrupted_write_leaves_nothing_that_could_pass_for_a_run(tmp_path):
    def volumes():
        yield np.ones((2, 2, 2))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_volumes(tmp_path / "a.nii.gz", volumes(), (2, 2, 2, 2), np.dtype("f4"), OBLIQUE, 1)
    assert not any(tmp_path.iterdir())
