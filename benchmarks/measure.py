"""Timing and result rows shared by the benchmarks."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Result:
    """`ours` and `peer` share a unit in which less is better. `target` is the least peer/ours."""

    name: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    target: float | None = None
    unit: str = "s"
    peak_mb: float | None = None

    @property
    def missed(self) -> bool:
        return bool(self.target and self.peer is not None and self.peer < self.target * self.ours)

    def __str__(self) -> str:
        line = f"{self.name}: {self._amount(self.ours)}"
        if self.peak_mb is not None:
            line += f", peak {self.peak_mb:.0f} MB"
        if self.peer is not None:
            line += f" | {self.peer_name}: {self._amount(self.peer)}"
            if self.ours > 0:
                line += f" | {self.peer / self.ours:.2f}×"
        if self.target:
            line += f" (target {self.target:.3g}×: {'MISSED' if self.missed else 'met'})"
        return line

    def _amount(self, value: float) -> str:
        if self.unit == "s" and value < 1:
            return f"{value * 1e3:.3g} ms"
        return f"{value:.4g} {self.unit}"


def median_seconds(call: Callable[[], object], repeats: int = 7, calls: int = 1) -> float:
    """The median time of one call, after a warm-up call."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)


def peak_mb(call: Callable[[], object]) -> float:
    """The most that one call has allocated at any moment."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def run_command(name: str, *arguments: object) -> Result:
    """Times one `rtdecode` command. Its peak memory includes its workers'."""
    line = [sys.executable, "-m", "rtdecode", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.05)
    if process.returncode:
        raise RuntimeError(f"This failed: {' '.join(line)}")
    return Result(name, time.perf_counter() - start, peak_mb=peak / 1e6)


def scaled(large: Result, usual: Result, factor: float) -> Result:
    """Compares a job that is `factor` times the usual size with that many usual ones."""
    large.peer, large.peer_name, large.target = factor * usual.ours, f"{factor:g} usual jobs", 1
    return large
