"""Runs the examples, and the snippets of docs/tutors.md, as their users would."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from replay.recording import Recording
from tests.support.service import PATIENCE, committed, free_port, rehearsal, wait_until
from tests.support.web import chromium, tab, web_service

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
WHOLE_RUN = ["RunStart", "Trigger", "EpisodeStart", "Click", "EpisodeEnd", "RunEnd"]


def snippet(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/tutors.md").read_text(), re.S)[1]


def inputs(service):
    with Recording(service.recording) as recording:
        return [message for *_, message in recording.inputs() if message.sender != "service"]


def kinds(service):
    return [type(message).__name__ for message in inputs(service)]


def run(command, folder, **variables):
    env = os.environ | {"no_proxy": "*", "PYTHONPATH": ""} | variables
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def served(tmp_path):
    with web_service(
        rehearsal().model, record=tmp_path, web={"page": EXAMPLES / "memory_game.html"}
    ) as both:
        yield both


@pytest.fixture
def old_python(missing, tmp_path):
    python = os.environ.get("RTDECODE_OLD_PYTHON") or shutil.which("python3.8")
    probe = "import sys, zmq; assert sys.version_info[:2] == (3, 8)"
    if not python or subprocess.run([python, "-c", probe], capture_output=True).returncode:
        missing("no Python 3.8 with pyzmq: name one in RTDECODE_OLD_PYTHON")
    for source in (ROOT / "streams/client.py", EXAMPLES / "frame_loop.py"):
        shutil.copy(source, tmp_path)
    return lambda *arguments: run([Path(python).absolute(), *arguments], tmp_path)


@pytest.fixture
def octave(missing):
    if not (program := shutil.which("octave-cli")):
        missing("Octave is not on the PATH")
    return lambda code, **variables: run(
        [program, "--norc", "--no-history", "--eval", code], EXAMPLES, **variables
    )


@pytest.fixture
def page(missing):
    with chromium(missing) as browser, tab(browser) as page:
        yield page


def test_the_frame_loop_runs_on_old_python_with_the_copied_client(old_python, served):
    service, _ = served
    printed = old_python(
        "frame_loop.py", "--address", service.address, "--clicks", "6", "--pace", "0.1"
    )
    assert re.search(r"ended at: math: \d seen", printed)
    assert kinds(service) == ["RunStart", "EpisodeStart", *["Click"] * 6, "EpisodeEnd", "RunEnd"]


def test_the_python_snippet(old_python, served):
    service, _ = served
    old_python("-c", snippet("python").replace("tcp://127.0.0.1:5570", service.address))
    wait_until(lambda: kinds(service) == WHOLE_RUN)


def test_the_matlab_script_gets_a_belief_for_each_click(octave, served):
    service, monitor = served
    printed = octave("matlab_tutor", RTDECODE_URL=monitor.url)
    assert re.findall(r"Step (\d): \w+, \d+%", printed) == list("012345")
    assert [message.time for message in inputs(service)[2:4]] == [1.0, 7.5]
    assert kinds(service)[-1] == "RunEnd"


def test_the_matlab_snippet(octave, served):
    service, monitor = served
    assert "confidence" in octave(re.sub("http://[^']*", monitor.url, snippet("matlab")))
    assert kinds(service) == WHOLE_RUN


def test_the_matlab_client_keeps_inputs_until_a_service_comes(octave, tmp_path):
    port, name, model = free_port(), 'a&b=c+%é "<i>', rehearsal().model
    code = """
        client = RtdecodeClient(getenv('URL'));
        client.runStart(7, getenv('NAME'));
        for second = 1:120, client.click(1.7e9 + second + 0.001, 'label', 'match'); end
        client.click('soon');
        client.sync();
        fclose(fopen(getenv('TRIED'), 'w'));
        while ~client.connected, pause(0.05); client.sync(); end
        printf('step %d', client.state.step);
    """
    url = f"http://127.0.0.1:{port}/#token=0123456789abcdef"
    with ThreadPoolExecutor() as pool:
        task = pool.submit(octave, code, URL=url, NAME=name, TRIED=str(tmp_path / "tried"))
        wait_until(lambda: task.done() or (tmp_path / "tried").exists())
        with web_service(model, record=tmp_path, web={"port": port, "token": url[-16:]}) as (
            service,
            _,
        ):
            printed = task.result()
    assert "step 119" in printed
    assert "kept for later" in printed
    assert "$.time" in printed
    start, *clicks = inputs(service)
    assert (start.participant, start.run) == ("7", name)
    assert [click.time - 1.7e9 for click in clicks] == pytest.approx(
        [s + 0.001 for s in range(1, 121)], abs=2e-5
    )


def test_the_browser_snippet(page, tmp_path):
    (tmp_path / "tutor.html").write_text(snippet("html"))
    with web_service(rehearsal().model, record=tmp_path, web={"page": tmp_path / "tutor.html"}) as (
        service,
        monitor,
    ):
        page.goto(monitor.link("/page"))
        page.keyboard.press("5")
        page.click("button")
        expect(page.locator("output")).to_contain_text("_first")
        assert kinds(service) == ["RunStart", "EpisodeStart", "Trigger", "Click"]


def test_the_memory_game_can_be_played_to_its_end_from_clicks_alone(page, served):
    service, monitor = served
    page.goto(monitor.link("/page"))
    page.click("#start")
    words = re.findall(r'\["(\w+)", "(\w+)"\]', (EXAMPLES / "memory_game.html").read_text())
    related = {"".join(sorted(word.upper())): pair for pair in words for word in pair}
    cards, places = page.locator("#board button"), {}

    def solve(problem):
        numbers = [int(number) for number in re.findall(r"\d+", problem)]
        return (
            (numbers[2] - numbers[1]) / numbers[0] if numbers else related["".join(sorted(problem))]
        )

    def take_turn(*pair):
        for place in pair:
            cards.nth(place).click(delay=10)
            places.setdefault(solve(cards.nth(place).inner_text()), set()).add(place)
        page.click("#end", delay=10)

    for place in range(0, 16, 2):
        take_turn(place, place + 1)
    expect(page.locator("#source")).to_contain_text("clicks alone")
    expect(page.locator("#category")).to_contain_text("match")
    for first, second in [sorted(pair) for pair in places.values()]:
        if first // 2 != second // 2:
            take_turn(first, second)
    expect(page.locator("#inferred")).to_contain_text("seen")
    wait_until(lambda: service.session.phase == "ended")
    labels = [message.label for message in inputs(service)[2:-2]]
    assert [labels.count(label) for label in ("math_first", "verbal_first", "match")] == [8, 8, 8]
    with Recording(service.recording) as recording:
        assert len(committed(output for *_, output in recording.outputs())) == 2 * len(labels)
