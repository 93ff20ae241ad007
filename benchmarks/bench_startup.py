"""How soon the light commands answer, and how soon a fresh install shows its first state."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.measure import Result, median_seconds


def python(*arguments: str) -> float:
    line = [sys.executable, *arguments]
    return median_seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL))


def cold_demo(*caches: str) -> float:
    """The time to the first state, with those cache variables naming an empty folder."""
    with tempfile.TemporaryDirectory() as empty:
        cold = os.environ | dict.fromkeys(caches, empty)
        cold.pop("PYTHONDONTWRITEBYTECODE", None)
        line, start = (
            [sys.executable, "-m", "rtdecode", "demo", "--speed", "10"],
            time.perf_counter(),
        )
        with subprocess.Popen(
            line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=cold
        ) as demo:
            seconds = next(time.perf_counter() - start for text in demo.stdout if " state " in text)
            demo.stdout.read()
    return seconds


def run() -> Iterator[Result]:
    pandas = python("-c", "import pandas")
    yield Result("rtdecode --help", python("-m", "rtdecode", "--help"), pandas, "import pandas", 1)
    client = python("-c", "from rtdecode import Client")
    yield Result("from rtdecode import Client", client, pandas, "import pandas", 1)
    # pip writes bytecode as it installs. Some other installers leave that to the first run.
    for when, caches in (
        ("as after pip", ["NUMBA_CACHE_DIR"]),
        ("with no bytecode, even Python's own", ["NUMBA_CACHE_DIR", "PYTHONPYCACHEPREFIX"]),
    ):
        yield Result(f"demo's first state, {when}", cold_demo(*caches), 30, "limit", 1)
