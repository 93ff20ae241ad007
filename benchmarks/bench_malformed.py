"""100,000 malformed messages between a run's inputs, under a memory cap. Linux only."""

import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.measure import Result
from streams.sender import Sender
from tests.support.fuzz import malformed_messages
from tests.support.service import RawClient, ServeProcess, committed, read_until, rehearsal

HEADROOM = 512 * 2**20  # of address space, beyond what the ready service has


def run(count: int = 100_000) -> Iterator[Result]:
    game, malformed = rehearsal(), malformed_messages(count)
    with tempfile.TemporaryDirectory() as folder:
        game.model.save(Path(folder) / "model")
        with (
            ServeProcess(folder, "--model", "model") as service,
            RawClient(service.address) as raw,
            Sender(service.address, subscribe=True) as sender,
        ):
            process = psutil.Process(service.process.pid)
            before = process.memory_info()
            process.rlimit(psutil.RLIMIT_AS, (before.vms + HEADROOM,) * 2)
            started, peak = time.perf_counter(), 0
            for message in game.messages:
                burst = list(islice(malformed, count // len(game.messages) + 1))
                for frames in burst:
                    raw.socket.send_multipart(frames)
                sender.put(message)
                for _ in burst:
                    read_until(raw, lambda reply: reply.get("code") == "refused")
                peak = max(peak, process.memory_info().rss)
            sender.finish()
            assert committed(sender.poll()) == game.labels
            assert "Traceback" not in service.log.read_text()
    name = f"{count:,} malformed messages, each refused, with the run's labels unchanged"
    yield Result(name, time.perf_counter() - started, peak_mb=peak / 1e6)
    yield Result("memory gained meanwhile", (peak - before.rss) / 1e6, unit="MB")
