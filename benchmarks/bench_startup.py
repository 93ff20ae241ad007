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


def cold_demo() -> float:
    """With nothing compiled, by numba or by Python, as after installing."""
    with tempfile.TemporaryDirectory() as empty:
        cold = os.environ | {"NUMBA_CACHE_DIR": empty, "PYTHONPYCACHEPREFIX": empty}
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
    yield Result("demo's first state, nothing compiled", cold_demo(), 30, "limit", 1)
