"""30,000 synthetic whole-brain volumes, recorded, with 20 subscribers of which 5 never read.

The recording takes about 10 GB in the temporary folder.
"""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace

from benchmarks.measure import Result
from streams.client import Client
from streams.messages import Volume
from streams.sender import Sender
from tests.support.service import RawClient, ServeProcess, rehearsal

READING, STALLED = 15, 5
FLAT = 1 / 1.2  # the last fifth may be this much worse than the second, by when buffers are full


def run(volumes: int = 30_000) -> Iterator[Result]:
    game = rehearsal(whole_brain=True)
    latency: list[float] = []
    memory: list[float] = []
    cpu: list[float] = []
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        game.model.save(Path(folder) / "model")
        service = stack.enter_context(ServeProcess(folder, "--model", "model"))
        process = psutil.Process(service.process.pid)
        sender = stack.enter_context(Sender(service.address))
        readers = [stack.enter_context(Client(service.address)) for _ in range(READING)]
        stalled = [stack.enter_context(RawClient(service.address)) for _ in range(STALLED)]
        while len(latency) < volumes:
            series = str(len(latency))
            for message in game.messages:
                if not isinstance(message, Volume):
                    sender.put(message)
                    continue
                sender.finish()
                started = time.perf_counter()
                sender.put(replace(message, series=series))
                sender.finish()
                latency.append(time.perf_counter() - started)
                memory.append(process.memory_info().rss / 1e6)
                cpu.append(sum(process.cpu_times()[:2]))
                if len(latency) % 20 == 1:
                    for reader in readers:
                        reader.poll()
                    for raw in stalled:  # still there, but confirming nothing
                        raw.send(type="hello", subscribe=True)
        assert all(reader.connected and reader.state for reader in readers)
    for name, values, percentile, unit in (
        ("median latency", latency, 50, "s"),
        ("99th-percentile latency", latency, 99, "s"),
        ("median memory", memory, 50, "MB"),
    ):
        fifths = [float(np.percentile(part, percentile)) for part in np.array_split(values, 5)]
        trend = ", ".join(f"{fifth:.3g}" for fifth in fifths)
        title = f"{name} ({trend}) in the last fifth of {len(values):,} volumes"
        yield Result(title, fifths[4], fifths[1], "second fifth", FLAT, unit)
    # Unlike latency, this does not depend on what else the machine is doing.
    fifths = [(part[-1] - part[0]) / len(part) for part in np.array_split(cpu, 5)]
    yield Result(
        "service CPU per volume in the last fifth", fifths[4], fifths[1], "second fifth", FLAT
    )
