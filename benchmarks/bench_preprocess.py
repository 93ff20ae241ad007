"""Realignment, reslicing, smoothing and region means, against python-rtspm."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, Result, median_seconds, peak_mb, scaled
from benchmarks.moved_heads import Head, moved, read_run, regridded
from benchmarks.rtspm_peer import NAME, RtspmPeer, seconds_per_volume
from rtdecode.preprocess import (
    PreprocessSettings,
    RunPreprocessor,
    build_space,
    reduce_run,
    warm_up,
)
from rtdecode.preprocess.geometry import describe, motion_of

SCANNER = DATA / "scanner"
SETTINGS = PreprocessSettings()


def speed(volumes: list[np.ndarray], affine: np.ndarray, kind: str) -> Result:
    space = build_space(volumes[0], affine, SETTINGS)
    run = RunPreprocessor(space, SETTINGS, volumes[0], affine)
    for volume in (volumes[0], volumes[0] * 1.001):  # The reference is prepared, then confirmed.
        run.process(volume)
    times = []
    for volume in volumes[1:] * 3:
        start = time.perf_counter()
        run.process(volume)
        times.append(time.perf_counter() - start)
    name = f"one {describe(space.shape)} volume, {kind}, {space.n_regions} regions"
    return Result(name, float(np.median(times)), seconds_per_volume(volumes, affine), NAME, 20)


def set_up(volume: np.ndarray, affine: np.ndarray) -> Result:
    space = build_space(volume, affine, SETTINGS)
    elsewhere = moved(volume, affine, Head(volume, affine).pose([6, 6, 5, 8, 0, 0]))
    seconds = median_seconds(lambda: reduce_run(space, SETTINGS, [elsewhere], affine), repeats=3)
    run = [elsewhere * gain for gain in (1, 1.001, 1.002)]
    peak = peak_mb(lambda: reduce_run(space, SETTINGS, run, affine))
    return Result(f"register and prepare a {describe(space.shape)} run", seconds, peak_mb=peak)


def region_series(regions: int) -> Result:
    volumes = list(np.random.default_rng(0).normal(800, 5, (1000, regions, 1, 1)))
    settings = PreprocessSettings(max_regions=regions)
    space = build_space(volumes[0], np.eye(4), settings)
    seconds = median_seconds(lambda: reduce_run(space, settings, volumes, np.eye(4)))
    return Result(f"one volume of {regions} region series", seconds / len(volumes))


def known_motion(file: str, target: float | None = None) -> Iterator[Result]:
    """A run's own motion counts as error, except when only its first volume is used."""
    volumes, affine = read_run(SCANNER / file)
    head, first = Head(volumes[0], affine), volumes[0]
    truth = head.random_poses(len(volumes) - 1)
    for name, sources in (("each volume", volumes[1:]), ("the first volume", [first] * len(truth))):
        run = [moved(volume, affine, pose) for volume, pose in zip(sources, truth, strict=True)]
        peer = RtspmPeer(first, affine)
        ours = head.distance(head.realign([first, *run]), truth)
        theirs = head.distance([peer.realign(volume) for volume in run], truth)
        label = f"{Path(file).parent}: error with known motion added to {name}"
        yield Result(label, ours, theirs, NAME, target, "mm")


def head_turn() -> Iterator[Result]:
    """The head turns during volumes 0, 2 and 5, which no rigid pose fits. The rest are intact."""
    volumes, affine = read_run(SCANNER / "siemens_mosaic_sagittal" / "expected.nii.gz")
    for kind, run in (("intact", [volumes[i] for i in (1, 3, 4)]), ("all", volumes)):
        head, peer = Head(run[0], affine), RtspmPeer(run[0], affine)
        ours, name = head.realign(run), f"real head turn, {kind} volumes"
        yield Result(f"{name}: movement", head.distance(ours, [np.eye(4)] * len(ours)), unit="mm")
        turn = max(abs(motion_of(pose, np.zeros(3))[5]) for pose in ours)
        yield Result(f"{name}: largest turn", turn, unit="°")
        for passes, how in ((1, "as OpenNFT runs it"), (8, "run to convergence")):
            theirs = [peer.realign(volume, passes) for volume in run[1:]]
            yield Result(f"{name}: gap to {NAME} {how}", head.distance(ours, theirs), unit="mm")


def run() -> Iterator[Result]:
    warm_up(None)
    volumes, affine = read_run(SCANNER / "motion_run_whole_brain" / "bold.nii.gz")
    large = [regridded(volume, affine, (104, 104, 72), 2.0) for volume in volumes[:7]]
    for still, grid in ((volumes, affine), ([volume for volume, _ in large], large[0][1])):
        poses = Head(still[0], grid).random_poses(6)
        restless = [moved(v, grid, pose) for v, pose in zip(still[1:], poses, strict=False)]
        yield speed(still, grid, "as scanned")
        yield speed([still[0], *restless], grid, "jumping by up to 2 mm and 3°")
        yield set_up(still[0], grid)
    yield (usual := region_series(345))
    yield scaled(region_series(3450), usual, 10)
    yield from known_motion("motion_run_whole_brain/bold.nii.gz", target=1)
    for other in ("siemens_mosaic_realtime", "siemens_mosaic_multiecho", "philips_parrec_realtime"):
        yield from known_motion(f"{other}/expected.nii.gz")
    yield from head_turn()
