"""Reading stored runs, replaying them and exporting a recording. All inputs are synthetic."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

import rtdecode
from benchmarks.measure import Result, median_seconds, peak_mb, run_command, scaled
from replay.bids import BidsRun, find_runs, open_run, write_run
from replay.events import Events, read_events, write_events
from rtdecode.service import ServiceSettings, running


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from tables(folder)
        yield from images(folder)
        yield from sessions(folder)


def steps(count: int) -> Events:
    random = np.random.default_rng(0)
    duration = random.uniform(0.5, 2, count).round(3)
    labels = random.choice(["face", "house", "cat"], count).tolist()
    return Events((duration.cumsum() - duration).round(3), duration, labels, np.arange(count) // 50)


def tables(folder: Path) -> Iterator[Result]:
    path = folder / "events.tsv"

    def with_pandas() -> object:
        table = pd.read_csv(path, sep="\t").dropna(subset="onset")
        table = table.sort_values(["onset", "duration"])
        room = -table["onset"].diff(-1)
        return table["duration"].clip(upper=room), table["episode"].factorize()

    for count in (100, 1000):
        write_events(path, steps(count))
        ours = median_seconds(lambda: read_events(path, True), calls=20)
        peer = median_seconds(with_pandas, calls=20)
        yield Result(f"read {count} events", ours, peer, "pandas", 2)


def drain(run: BidsRun) -> None:
    for _ in run.volumes():
        pass


def images(folder: Path) -> Iterator[Result]:
    random = np.random.default_rng(0)
    for shape in ((15, 23, 1, 300), (64, 64, 33, 300), (104, 104, 72, 500)):
        # Tissue near 1,000 and air near 20 compress about as a real scan does.
        distance = sum(axis**2 for axis in np.ix_(*(np.linspace(-1, 1, n) for n in shape[:2])))
        head = np.where(distance < 0.6, 1000, 20).astype(np.int16)[..., None]
        data = np.empty(shape, np.int16, order="F")
        for index in range(shape[3]):
            data[..., index] = head + random.integers(0, 40, shape[:3], dtype=np.int16)
        path = folder / "run.nii.gz"
        nibabel.Nifti1Image(data, np.eye(4)).to_filename(path)
        del data
        repeats = 1 if shape[0] > 100 else 5

        def ours(path: Path = path) -> None:
            drain(open_run(path))

        peer = median_seconds(lambda path=path: np.asarray(nibabel.load(path).dataobj), repeats)
        name = f"read a gzipped run of {'×'.join(map(str, shape))}"
        yield Result(name, median_seconds(ours, repeats), peer, "nibabel", 2, peak_mb=peak_mb(ours))

    yield (usual := finding(folder, 18))
    yield scaled(finding(folder, 180), usual, 10)


def finding(folder: Path, people: int) -> Result:
    root = folder / f"cohort-{people}"
    for number in range(people * 7):
        subject, data = f"{number // 7:03}", np.zeros((2, 2, 1, 100), np.int16)
        write_run(root, subject, "a", number % 7, data, np.eye(4), 1.5, steps(100))
    seconds = median_seconds(lambda: [run.events(True) for run in find_runs(root)], 3)
    return Result(f"find and check {people * 7:,} runs", seconds)


def day(folder: Path, bold: Path, model: rtdecode.Model, runs: int) -> Iterator[Result]:
    size = f"{runs} whole-brain run{'s' * (runs > 1)} of {open_run(bold).n_volumes} volumes"
    with running(model, ServiceSettings(port=0, record=folder / f"day-{runs}")) as service:
        seconds = sum(rtdecode.replay(bold, service.address, speed=0).seconds for _ in range(runs))
    yield Result(f"replay {size} into a recording service", seconds)
    recording, out = service.recording, folder / f"export-{runs}"
    with running(model, ServiceSettings(port=0, record=None)) as service:
        options = ("--speed", 0, "--address", service.address)
        yield run_command(f"`replay` a recording of {size}", "replay", recording, *options)
    yield run_command(f"`export` a recording of {size}", "export", recording, "--out", out)


def sessions(folder: Path) -> Iterator[Result]:
    (bold,) = rtdecode.simulate(folder / "bids", subjects=1, runs=1)
    model = rtdecode.fit(bold, "memory-game")
    yield from (usual := list(day(folder, bold, model, 1)))
    for large, one in zip(day(folder, bold, model, 10), usual, strict=True):
        yield scaled(large, one, 10)
    with running(model, ServiceSettings(port=0, record=None)) as service:
        played = rtdecode.replay(bold, service.address, speed=40)
    yield Result("worst missed deadline at 40 times real time", played.latest)
