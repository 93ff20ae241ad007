"""PAR/REC, NIfTI and Analyze."""

from pathlib import Path

import nibabel
import numpy as np
import pytest

from streams.errors import InputError
from streams.messages import Volume
from streams.nifti_writer import write_image
from streams.scanner import ExportWriter, read_export
from tests.support.scanner import AFFINE, assert_run, sample_files, voxels, watching

DATA = voxels()
NIBABEL_DATA = Path(nibabel.__file__).parent / "tests" / "data"


@pytest.mark.parametrize("name", ["phantom_EPI_asc_CLEAR_2_1.PAR", "phantom_varscale.PAR"])
def test_a_whole_run_in_one_par_matches_nibabel(name):
    path = NIBABEL_DATA / name
    with path.open() as par, path.with_suffix(".REC").open("rb") as rec:
        header = nibabel.parrec.PARRECHeader.from_fileobj(par)
        expected = nibabel.parrec.PARRECArrayProxy(rec, header, mmap=False)[...]
    export = read_export(path)
    assert_run(export.volumes(), expected, header.get_affine())
    assert export.tr == 2


def test_an_aborted_par_keeps_its_whole_volumes():
    assert read_export(NIBABEL_DATA / "phantom_truncated.PAR").n_volumes == 3


def test_a_rec_may_come_before_its_par_in_any_letter_case(data, tmp_path):
    files = sample_files(data, "philips_parrec_realtime")
    with watching(tmp_path) as received:
        for name, content in files[1::2]:
            (tmp_path / name.replace(".rec", ".REC")).write_bytes(content)
        for name, content in files[::2]:
            (tmp_path / name).write_bytes(content)
        assert sorted(volume.index for volume in received.wait(4)) == [0, 1, 2, 3]


def test_a_damaged_par_is_not_quoted(data, tmp_path):
    for name, content in sample_files(data, "philips_parrec_realtime")[:2]:
        (tmp_path / name).write_bytes(content.replace(b"Patient name   ", b"Plantedname"))
    with pytest.raises(InputError, match="damaged PAR header") as refusal:
        read_export(tmp_path)
    assert "Plantedname" not in str(refusal.value)


@pytest.mark.parametrize(
    ("pattern", "first"),
    [
        ("vol{:04d}.nii", 0),
        ("sub-01_run-2_vol{}_bold.nii.gz", 1),
        ("fanon-0007-{0:05d}-{0:06d}-01.nii", 1),
        ("DRIN-{:05d}.img", 1),
    ],
)
def test_numbered_volumes(tmp_path, pattern, first):
    kind = nibabel.Nifti1Pair if pattern.endswith(".img") else nibabel.Nifti1Image
    with watching(tmp_path) as received:
        for t in (1, 0, 3, 2):
            kind(DATA[..., t], AFFINE).to_filename(tmp_path / pattern.format(t + first))
        write_image(tmp_path / "mask.nii", DATA[..., 0], AFFINE)
        write_image(tmp_path / "T1.nii", DATA[..., 0], AFFINE)
        assert_run(received.wait(4), DATA)
    assert_run(read_export(tmp_path).volumes(), DATA)


def test_analyze_with_a_scale(tmp_path):
    for t in range(4):
        image = nibabel.Spm2AnalyzeImage(DATA[..., t] / 8, np.diag([-3, 2, 4, 1]), dtype="i2")
        image.to_filename(tmp_path / f"f{t:03d}.img")
    volumes = list(read_export(tmp_path).volumes())
    np.testing.assert_allclose(volumes[2].data, DATA[..., 2] / 8, atol=0.01)


def test_a_run_in_one_file(tmp_path):
    write_image(tmp_path / "run-7.nii.gz", DATA, AFFINE, 0.72)
    export = read_export(tmp_path)
    assert_run(export.volumes(), DATA)
    assert export.tr == 0.72


@pytest.mark.parametrize("events", [True, False])
def test_a_run_that_writes_over_the_last_one_is_a_new_series(tmp_path, events):
    runs = [DATA, voxels(seed=1)]
    with watching(tmp_path, events=events) as received:
        for number, run in enumerate(runs):
            for t in range(4):
                write_image(tmp_path / f"vol{t:03d}.nii", run[..., t], AFFINE, 1.0)
                received.wait(4 * number + t + 1)
    assert_run(received.volumes[:4], runs[0])
    assert_run(received.volumes[4:], runs[1])
    assert received.volumes[0].series != received.volumes[4].series


def test_each_rehearsal_is_watched_as_a_run_of_its_own(tmp_path):
    with watching(tmp_path / "export") as received:
        for count in (4, 8):
            writer = ExportWriter(tmp_path / "export")
            for t in range(4):
                writer.write(Volume(index=t, tr=1.5, affine=AFFINE.tolist(), data=DATA[..., t]))
            assert_run(received.wait(count)[-4:], DATA)
    assert len({volume.series for volume in received.volumes}) == 2
    assert {volume.tr for volume in received.volumes} == {1.5}
