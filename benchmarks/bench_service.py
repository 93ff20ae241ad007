"""The live edge: the client's calls, start-up, a volume's round trip, and resuming."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace

from benchmarks.measure import Result, median_seconds
from streams.client import Client
from streams.messages import Input, RunEnd, RunStart, Trigger, Volume
from streams.sender import Sender
from tests.support.service import ServeProcess, free_port, read_until, rehearsal

FRAME = 1 / 60
RESUME_VOLUMES, RESUME_SECONDS = 400, 5.0


def run() -> Iterator[Result]:
    yield from clicks(f"tcp://127.0.0.1:{free_port()}", "down")
    for size, game in (("regions", rehearsal()), ("whole brain", rehearsal(whole_brain=True))):
        with tempfile.TemporaryDirectory() as folder:
            game.model.save(Path(folder) / "model")
            with ServeProcess(folder, "--model", "model") as service:
                yield start_up(service, size)
                yield from round_trips(service, game.messages, size)
                yield resuming(service, game.messages, size)
    with tempfile.TemporaryDirectory() as folder, ServeProcess(folder) as service:
        yield from clicks(service.address, "up")
        noise = np.random.default_rng(0).integers(900, 1100, (8, 104, 104, 72), np.int16)
        large = [Volume(index=index, tr=0.4, data=noise[index % 8]) for index in range(100)]
        yield from round_trips(service, large, "104×104×72 with no model")


def clicks(address: str, condition: str) -> Iterator[Result]:
    """One click a frame, with the time between spent asleep, as in waiting for the display."""
    seconds = []
    with Client(address) as client:
        client.run_start("p", "r")
        for _ in range(500):
            time.sleep(FRAME)
            started = time.perf_counter()
            client.click()
            seconds.append(time.perf_counter() - started)
        client.run_end(volumes=0)
        client.close(2 * client.connected)
    for name, value in zip(
        ("median", "99th percentile"), np.percentile(seconds, [50, 99]), strict=True
    ):
        yield Result(f"click, service {condition}, {name}", value, FRAME / 100, "1% of a frame", 1)


def start_up(service: ServeProcess, size: str) -> Result:
    def restart() -> None:
        service.kill()
        for recording in service.folder.glob("recordings/*"):
            recording.unlink()
        service.start()

    imports = [sys.executable, "-c", "import numba, scipy.signal"]
    peer = median_seconds(lambda: subprocess.run(imports, check=True), repeats=3)
    ours = median_seconds(restart, repeats=3)
    return Result(f"serve ready, {size}", ours, peer, "importing numba and scipy.signal", 1 / 3)


def round_trips(service: ServeProcess, messages: list[Input], size: str) -> Iterator[Result]:
    """From handing a volume to the sender until it is stored, decoded and its outputs are back."""
    seconds, peak = [], 0
    with Sender(service.address, subscribe=True) as sender:
        for message in messages:
            started = time.perf_counter()
            sender.put(message)
            sender.finish()
            if isinstance(message, Volume):
                seconds.append(time.perf_counter() - started)
                peak = max(peak, psutil.Process(service.process.pid).memory_info().rss)
    median, worst = np.percentile(seconds, [50, 99])
    yield Result(f"volume round trip, {size}, median", median, peak_mb=peak / 1e6)
    yield Result(f"volume round trip, {size}, 99th percentile", worst)


def resuming(service: ServeProcess, messages: list[Input], size: str) -> Result:
    """From the restart until the next volume's state arrives."""
    volumes = [message for message in messages if isinstance(message, Volume)]
    with Sender(service.address, subscribe=True, quiet=True) as sender:
        for message in long_run(messages, RESUME_VOLUMES):
            sender.put(message)
        sender.finish()
        service.kill()
        seq = sender.put(replace(volumes[-1], index=RESUME_VOLUMES, series="long"))
        started = time.perf_counter()
        service.launch()
        read_until(sender, lambda o: o["type"] == "state" and o["cause"] == [sender.sender, seq])
        seconds = time.perf_counter() - started
    name = f"states again after a kill {RESUME_VOLUMES} volumes into a run, {size}"
    return Result(name, seconds, RESUME_SECONDS, "allowed", 1)


def long_run(messages: list[Input], length: int) -> Iterator[Input]:
    """The run's volumes and games, over and over, until it has `length` volumes."""
    volumes = [message for message in messages if isinstance(message, Volume)]
    for first in range(0, length, len(volumes)):
        for message in messages:
            if isinstance(message, Volume):
                if first + message.index == length:
                    return
                yield replace(message, index=first + message.index, series="long")
            elif isinstance(message, RunStart | Trigger):
                yield from [] if first else [message]
            elif not isinstance(message, RunEnd):
                yield replace(message, time=message.time + first * volumes[0].tr)
