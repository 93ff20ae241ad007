"""The hardest case for monitors: five pages drawn by Chromium on the service's own computer."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.bench_monitor import MONITORS, latency, token
from benchmarks.measure import Result
from tests.support.service import ServeProcess, rehearsal
from tests.support.web import chromium, tab

PAUSES = (0.35, 0.45)  # about the shortest TR in use


def run() -> Iterator[Result]:
    game = rehearsal(whole_brain=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium(sys.exit) as browser,
        contextlib.ExitStack() as stack,
    ):
        pages = [stack.enter_context(tab(browser)) for _ in range(MONITORS)]

        @contextlib.contextmanager
        def opened(service: ServeProcess, count: int) -> Iterator[None]:
            for page in pages[:count]:
                page.goto(f"{service.web_address}/#token={token(service)}")
            for page in pages[:count]:
                expect(page.locator("#protocol")).to_contain_text("model")
            yield
            for page in pages[:count]:
                page.goto("about:blank")

        game.model.save(Path(folder) / "model")
        with ServeProcess(folder, "--model", "model") as service:
            yield from latency(service, game.messages * 2, "drawn by Chromium", opened, PAUSES)
