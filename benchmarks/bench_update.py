"""The cost of decoding one scan, early and late in a run, against preprocessing one volume."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np

import rtdecode
from benchmarks.measure import DATA, Result, median_seconds
from replay.timeline import event_messages
from rtdecode.engine import Engine
from rtdecode.model import Model
from rtdecode.preprocess import PreprocessSettings, RunPreprocessor, build_space
from rtdecode.simulation.player import Player
from streams.messages import RunStart, Trigger, Volume

SCANS, SPAN = 10_100, 200


def preprocessing_seconds() -> float:
    image = nibabel.load(DATA / "scanner" / "motion_run_whole_brain" / "bold.nii.gz")
    volumes = list(np.moveaxis(np.asarray(image.dataobj), 3, 0))
    space = build_space(volumes[0], image.affine, PreprocessSettings())
    preprocessor = RunPreprocessor(space, PreprocessSettings(), volumes[0], image.affine)
    return median_seconds(lambda: [preprocessor.process(v) for v in volumes]) / len(volumes)


def seconds_per_scan(model: Model, volumes: list[np.ndarray]) -> np.ndarray:
    """All the work between one volume and the next, clicks and commits included."""
    rng = np.random.default_rng(0)
    events = iter(event_messages(Player.draw(rng).play(200, rng)))
    engine, seconds = Engine(model), np.zeros(SCANS)
    engine.warm_up()
    engine.handle(RunStart(participant="01", run="long"))
    engine.handle(Trigger(time=0))
    due, event = next(events)
    for index in range(SCANS):
        start = time.perf_counter()
        while due < (index + 1) * model.tr:
            engine.handle(event)
            due, event = next(events)
        engine.handle(Volume(index=index, data=volumes[index % len(volumes)]))
        seconds[index] = time.perf_counter() - start
    return seconds


def run() -> Iterator[Result]:
    limit = preprocessing_seconds()
    with tempfile.TemporaryDirectory() as folder:
        bolds = rtdecode.simulate(Path(folder), 4, seed=8, whole_brain=False)
        volumes = list(np.moveaxis(np.asarray(nibabel.load(bolds[0]).dataobj), 3, 0))
        models = {
            "a person's model": rtdecode.fit(folder, "memory-game", "01"),
            "a group's model, adapting": rtdecode.fit(folder, "memory-game"),
        }
    for name, model in models.items():
        seconds = seconds_per_scan(model, volumes)
        for scan in (100, 10_000):
            mean = seconds[scan - SPAN // 2 : scan + SPAN // 2].mean()
            yield Result(
                f"update at scan {scan:,}, {name}", mean, limit, "preprocessing 64×64×33", 0.5
            )
        yield Result(f"slowest 1% of updates, {name}", np.percentile(seconds, 99))
