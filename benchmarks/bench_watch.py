"""From a scanner file's last byte to the state at a client, against python-rtspm's time per volume.

The service is a process of its own, records to disk, and decodes the memory game. The files have a
real Siemens XA header and synthetic voxels, and share one folder with 20,000 older files.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

import rtdecode
from benchmarks.measure import Result
from benchmarks.moved_heads import regridded
from benchmarks.rtspm_peer import NAME, seconds_per_volume
from benchmarks.xa_export import XaFiles
from replay.bids import BidsRun, find_runs
from replay.timeline import run_messages
from streams.messages import Volume
from streams.sender import Sender

OLDER_FILES = 20_000
# The first volumes wait for the run's registration, so the clock starts once states have caught up.
UNTIMED_VOLUMES, TIMED_VOLUMES = 5, 200
DISTINCT_VOLUMES = 12
PAUSE_SECONDS = (0.04, 0.08)
GRIDS = (((64, 64, 33), 3.4), ((104, 104, 72), 2.0))


def crowded_folder(folder: Path) -> Path:
    folder.mkdir()
    for number in range(OLDER_FILES):
        path = folder / f"001_{number // 500:06d}_{number % 500:06d}.dcm"
        path.touch()
        os.utime(path, (time.time() - 86_400 + number,) * 2)
    return folder


@contextlib.contextmanager
def serving(scratch: Path, *options: object) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "rtdecode", "serve", "--port", "0", *map(str, options)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=scratch, text=True, **pipes) as process:
        try:
            ready = next(line for line in process.stdout if line.startswith("Ready at"))
            yield ready.split()[2], psutil.Process(process.pid)
        finally:
            process.terminate()


def latencies(
    address: str, scan: BidsRun, folder: Path, files: XaFiles, volumes: list[np.ndarray]
) -> list[float]:
    rng, times = np.random.default_rng(0), []
    cycle = volumes + volumes[-2:0:-1]
    with Sender(address, subscribe=True) as task:
        for _, message in run_messages(scan):
            if not isinstance(message, Volume):
                task.put(message)
                continue
            content = files.content(message.index, cycle[message.index % len(cycle)])
            task.finish()
            time.sleep(rng.uniform(*PAUSE_SECONDS))
            with (folder / f"new_{message.index:06d}.dcm").open("wb", buffering=0) as file:
                # Before the write, or the service could take this core and get a head start.
                written = time.perf_counter()
                file.write(content)
            while not has_scan(task.receive(60), message.index):
                pass
            times.append(time.perf_counter() - written)
            if len(times) == UNTIMED_VOLUMES + TIMED_VOLUMES:
                break
    for path in folder.glob("new_*"):
        path.unlink()
    return times[UNTIMED_VOLUMES:]


def has_scan(output: dict | None, index: int) -> bool:
    assert output is not None, f"no state came for volume {index}"
    return output["type"] == "state" and output["scans"] > index


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        rtdecode.simulate(scratch / "bids", subjects=1, seed=1, runs=3, games=3)
        rtdecode.fit(scratch / "bids", "memory-game").save(scratch / "model")
        scan = max(find_runs(scratch / "bids"), key=lambda run: run.n_volumes)
        sources = [
            volume for _, volume in zip(range(DISTINCT_VOLUMES), scan.volumes(), strict=False)
        ]
        folder = crowded_folder(scratch / "export")
        for shape, voxel_mm in GRIDS:
            grids = [regridded(volume, scan.affine, shape, voxel_mm) for volume in sources]
            volumes, affine = [volume for volume, _ in grids], grids[0][1]
            peer = seconds_per_volume(volumes[:6], affine)
            files = XaFiles(shape, affine, scan.tr, series=7)
            for how, option, target in (("events", "--", 10), ("polling", "--no-", 4)):
                options = ("--model", "model", "--watch", folder, f"{option}file-events")
                with serving(scratch, *options) as (address, process):
                    times = latencies(address, scan, folder, files, volumes)
                    memory = process.memory_info().rss / 1e6
                what = f"last byte to state, {'×'.join(map(str, shape))}, {how}"
                yield Result(f"{what}, median", float(np.median(times)), peer, NAME)
                slow = float(np.percentile(times, 99))
                yield Result(
                    f"{what}, p99 of {len(times)}", slow, peer, NAME, target, peak_mb=memory
                )
