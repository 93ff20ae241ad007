"""Runs the commands and code in the README and the scan-day page, and follows every link."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from rtdecode import Client
from streams.client import DEFAULT_PORT
from tests.support.service import free_port, wait_until

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def on_port(line, port):
    """So that a test never reaches a service that is really in use."""
    if re.match("rtdecode (serve|check)", line):
        return f"{line} --port {port} --web-port {free_port()}"
    if re.match("rtdecode (replay|control)", line):
        return f"{line} --address tcp://127.0.0.1:{port}"
    return line


def follow(page, folder):
    """Returns what was printed. `.ci/run` runs the lines that install."""
    port, printed = free_port(), ""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    where = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
    with ExitStack() as background:
        for language, code in blocks(page):
            if language == "python":
                script = code.replace(str(DEFAULT_PORT), str(port))
                printed += subprocess.check_output([sys.executable, "-c", script], **where)
                continue
            for line in (text.split("  #")[0].strip() for text in code.splitlines()):
                if line.endswith("&"):
                    service = subprocess.Popen(
                        f"exec {on_port(line[:-1], port)}", shell=True, **where
                    )
                    background.enter_context(service)
                    background.callback(service.terminate)
                    with Client(f"tcp://127.0.0.1:{port}") as client:
                        wait_until(lambda client=client: client.connected)
                elif not re.match("make|pip", line):
                    printed += subprocess.check_output(on_port(line, port), shell=True, **where)
    return printed


def test_the_readme(tmp_path):
    assert re.search(r"^(math|verbal)_first 0\.\d+$", follow("README.md", tmp_path), re.M)


def test_the_scan_day(tmp_path):
    printed = follow("docs/scan-day.md", tmp_path)
    assert "'smoothed': 0." in printed
    for name in ("evaluation.html", "report.html"):
        assert "smoothed" in (tmp_path / name).read_text().lower()
    (events,) = (tmp_path / "study").rglob("*run-*4_events.tsv")
    truth, decoded = (
        [row.split("\t") for row in path.read_text().splitlines()]
        for path in (events, tmp_path / "run-4.tsv")
    )
    true, said = truth[0].index("trial_type"), decoded[0].index("smoothed")
    hits = [a[true] == b[said] for a, b in zip(truth[1:], decoded[1:], strict=True)]
    assert sum(hits) > 0.65 * len(hits)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
