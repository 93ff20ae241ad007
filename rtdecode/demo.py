"""The whole product on synthetic data: simulate, fit, serve, replay, and score."""

import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from replay.bids import open_run
from rtdecode import api
from rtdecode.monitor import Monitor, WebSettings
from rtdecode.precompile import compiling_meanwhile
from rtdecode.rehearsal import replay
from rtdecode.service import ServiceSettings, running

TRAINING_RUNS = 4


class Commentary:
    """Prints a line when a step begins and when a turn is committed, and keeps the score."""

    def __init__(self, truth: Sequence[str]) -> None:
        self._truth, self._step = truth, None
        self.right = {"live": 0, "smoothed": 0, "offline": 0}

    def __call__(self, output: dict[str, Any]) -> None:
        if output["type"] == "state" and output["step"] not in (None, self._step):
            self._step = output["step"]
            belief = f"{output['category']} ({output['confidence']:.0%})"
            print(f"{output['time']:6.1f} s  state      {belief:21}{output['state']}", flush=True)
        elif output["type"] == "steps":
            pairs = [(step["category"], self._truth[step["index"]]) for step in output["steps"]]
            self.right[output["stage"]] += sum(said == true for said, true in pairs)
            if output["stage"] == "smoothed":
                marked = (said if said == true else f"{said} (was {true})" for said, true in pairs)
                print(f"{'':10}committed  {', '.join(marked)}", flush=True)


def run_demo(speed: float, seed: int) -> None:
    with tempfile.TemporaryDirectory(prefix="rtdecode-demo-") as scratch:
        folder = Path(scratch)
        print("Simulating whole-brain scans of one memory-game player (synthetic).", flush=True)
        with compiling_meanwhile():
            *training, test = api.simulate(folder / "bids", 1, seed, runs=TRAINING_RUNS + 1)
            print(f"Fitting a model to {TRAINING_RUNS} runs.", flush=True)
            model = api.fit(training, "memory-game")
        truth = open_run(test).events(labels=True).label or []
        commentary, export = Commentary(truth), folder / "export"
        export.mkdir()
        monitor = Monitor(WebSettings(port=0, token=secrets.token_urlsafe(16)))
        settings = ServiceSettings(port=0, record=folder / "recordings", watch=export)
        with running(model, settings, [monitor]) as service:
            print(f"Monitor at {monitor.url}")
            print("Replaying a new run: scans through an export folder, clicks over ZeroMQ.")
            replay(test, service.address, speed=speed, to_folder=export, on_output=commentary)
    scores = ", ".join(f"{stage} {n / len(truth):.0%}" for stage, n in commentary.right.items())
    print(f"Accuracy over {len(truth)} synthetic steps: {scores}")
