"""Reading scanner files, against nibabel's DICOM wrappers and dcm2niix."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import dcm2niix
import numpy as np

from benchmarks.measure import Result, median_seconds, peak_mb, run_command
from benchmarks.moved_heads import read_run, regridded
from benchmarks.xa_export import SCANNER, XaFiles
from streams.nifti import open_image
from streams.scanner import convert
from streams.scanner.assembler import Assembler
from streams.scanner.formats import read_file

with warnings.catch_warnings(action="ignore"):  # it calls itself experimental
    from nibabel.nicom.dicomwrappers import wrapper_from_file


def reading(name: str, paths: list[Path], volumes: int, target: float) -> Result:
    """From a path to scaled voxels and an affine. Only we also place each file in its run."""

    def ours() -> None:
        assembler, count = Assembler([].append), 0
        for path in paths:
            assembler.add(read_file(str(path)).parts)
            count += len([gathered.volume() for gathered in assembler.release()])
        assert count == volumes

    def theirs() -> None:
        for wrapper in map(wrapper_from_file, paths):
            assert wrapper.get_data().size
            assert wrapper.affine.size

    with warnings.catch_warnings(action="ignore"):
        times = [median_seconds(read, repeats=15) / volumes for read in (ours, theirs)]
    return Result(f"read a volume, {name}", times[0], times[1], "nibabel", target)


def converting(name: str, folder: Path, scratch: Path) -> list[Result]:
    out = scratch / "ours.nii.gz"
    options = "-z i -1 -b n -w 1 -f theirs -o"
    peer = [dcm2niix.bin, *options.split(), scratch, folder]
    theirs = median_seconds(lambda: subprocess.run(peer, check=True, capture_output=True), 3)
    ours = median_seconds(lambda: convert(folder, out), 3)
    assert open_image(scratch / "theirs.nii.gz").n_volumes == open_image(out).n_volumes
    peak = peak_mb(lambda: convert(folder, out))
    command = run_command(f"convert {name}, CLI", "convert", folder, "--out", out)
    return [
        Result(f"convert {name}, Python", ours, theirs, "dcm2niix", 2, peak_mb=peak),
        replace(command, peer=theirs, peer_name="dcm2niix", target=2),
    ]


def export(folder: Path, volumes: list[np.ndarray], affine: np.ndarray, count: int) -> list[Path]:
    folder.mkdir()
    files = XaFiles(volumes[0].shape, affine, 1.0, series=7)
    for index in range(count):
        (folder / f"{index:04d}.dcm").write_bytes(
            files.content(index, volumes[index % len(volumes)])
        )
    return sorted(folder.iterdir())


def run() -> Iterator[Result]:
    for reference in sorted(SCANNER.glob("*/expected.nii.gz")):
        name, paths = reference.parent.name, sorted(reference.with_name("in").iterdir())
        if "parrec" not in name:
            count = len(read_run(reference)[0])
            yield reading(name, paths, count, 5 if "enhanced" in name else 2)
    volumes, affine = read_run(SCANNER / "motion_run_whole_brain" / "bold.nii.gz")
    large = [regridded(volume, affine, (104, 104, 72), 2.0) for volume in volumes[:3]]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        export(scratch / "usual", volumes, affine, 200)
        paths = export(scratch / "large", [volume for volume, _ in large], large[0][1], 300)
        yield reading("enhanced 104×104×72", paths[:3], 3, 5)
        yield from converting("200 volumes of 64×64×33", scratch / "usual", scratch)
        yield from converting("300 volumes of 104×104×72", scratch / "large", scratch)
