import subprocess
import sys

import nibabel
import numpy as np

from tests.support.scanner import NAME, mosaics, voxels, write

DATA = voxels()


def convert(*arguments):
    command = [sys.executable, "-m", "rtdecode", "convert", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_convert_writes_the_chosen_run_and_no_name(tmp_path):
    write(tmp_path / "in" / NAME, mosaics(DATA) + mosaics(voxels(seed=1), series=6), NAME)
    out = tmp_path / "new" / "run.nii"

    refusal = convert(tmp_path / "in", "--out", out)
    assert refusal.returncode == 1
    assert refusal.stderr.startswith("Error: The folder holds several series: 5 (4 volumes), 6")

    result = convert(tmp_path / "in", "--out", out, "--series", 5, "--dummy-volumes", 1)
    assert "3 volumes of 12×10×5 voxels, TR 1.5 s" in result.stdout
    np.testing.assert_array_equal(nibabel.load(out).dataobj, DATA[..., 1:])
    assert NAME.encode() not in out.read_bytes() + (result.stdout + result.stderr).encode()


def test_converting_dicom_imports_no_slow_library(tmp_path):
    write(tmp_path / "in", mosaics(voxels()))
    code = (
        "import sys, rtdecode; rtdecode.convert(*sys.argv[1:]);"
        "assert not {'nibabel', 'pydicom', 'scipy', 'numba'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "in", tmp_path / "a.nii"], check=True)
