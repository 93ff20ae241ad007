import functools
import http.server
import re
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

import rtdecode
from replay.bids import write_run
from replay.events import Events
from replay.recording import Recording
from rtdecode.report.evaluation import write_evaluation_report
from rtdecode.report.recording import write_recording_report
from streams.client import Client
from streams.messages import Choice, NextParticipant, Volume
from streams.sender import Sender
from tests.support.service import PATIENCE, ServeProcess, rehearsal, wait_until
from tests.support.web import FORMULA, MARKUP, TOKEN, chromium, tab, web_service


@pytest.fixture(scope="module")
def browser(missing):
    with chromium(missing) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


def play(sender, start, end):
    for seconds, message in rehearsal().timeline:
        if start <= seconds < end:
            sender.put(message)
    sender.finish()


def timeline(page):
    return page.locator("#timeline canvas").evaluate("canvas => canvas.toDataURL()")


def test_states_arrive_during_a_replay_and_a_late_page_has_the_history(browser, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with (
        web_service(rehearsal().model) as (service, monitor),
        Sender(service.address, name="replay", subscribe=True) as sender,
    ):
        page.goto(monitor.url)
        expect(page.locator("#category")).to_have_text("Waiting for a run")
        assert TOKEN not in page.url
        for start, end in ((0, 40), (40, 80)):
            play(sender, start, end)
            expect(page.locator("#category")).to_have_text(
                sender.state["category"].replace("_", " ")
            )
            expect(page.locator("#words")).to_have_text(sender.state["state"])
            expect(page.locator("#age small")).to_have_text(f"{sender.state['scans']} in this run")
        expect(page.locator("#clients small")).to_contain_text("replay")
        expect(page.locator("#slices canvas")).to_have_count(1)
        expect(page.locator("#wrong")).to_be_visible()
        with tab(browser) as late:
            late.goto(monitor.url)
            play(sender, 80, np.inf)
            for shown in (page, late):
                expect(shown.locator("#phase")).to_have_text("Ended")
            two_minutes = timeline(page)
            for shown in (page, late):
                shown.select_option("#span", label="Whole run")
            wait_until(lambda: two_minutes != timeline(page) == timeline(late))
    assert all(url.startswith(monitor.address) for url in requested)


def test_an_alarm_shows_within_two_trs_of_the_last_volume(page):
    tr, data = (
        6.0,
        np.random.default_rng(0).normal(1000, 10, (6, 6, 1)),
    )  # room for a loaded machine
    with web_service() as (service, monitor), Sender(service.address) as sender:
        page.goto(monitor.url)
        page.evaluate("""() => new MutationObserver(() => (window.alarmed ??= Date.now() / 1000))
            .observe(document.querySelector("#alarms"), { childList: true })""")
        expect(page.locator("#phase")).to_have_text("Waiting")
        sender.put(Volume(index=0, tr=tr, data=data))
        sender.finish()
        arrived = page.evaluate("() => { window.alarmed = null; return Date.now() / 1000 }")
        expect(page.get_by_role("alert")).to_contain_text("Volume 1 is overdue")
        assert page.evaluate("window.alarmed") - arrived < 2 * tr
        assert "ALARM" in page.title()
        sender.put(Volume(index=1, tr=tr, data=data))
        expect(page.locator("#alarms")).to_be_empty()


def test_the_page_and_a_browser_tutor_recover_after_a_crash(page, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("RTDECODE_TOKEN", raising=False)
    rehearsal().model.save(tmp_path / "model")
    with ServeProcess(tmp_path, "--model", "model") as service:
        page.goto(re.search(r"Monitor at (\S+)", service.log.read_text())[1])
        expect(page.locator("#phase")).to_have_text("Waiting")
        page.evaluate("""async () => {
            const { Client } = await import("/rtdecode.js");
            window.seen = [];
            window.client = new Client({ onOutput: (output) => seen.push(output.seq) });
            client.runStart("01", "crash");
            client.click(0);
        }""")
        wait_until(lambda: page.evaluate("client.state?.step === 0"))
        service.kill()
        expect(page.get_by_role("alert")).to_contain_text("No connection to the service")
        expect(page.locator("#abort")).to_be_disabled()
        wait_until(lambda: page.evaluate("client.state.status") == "stale")
        page.evaluate("client.click(60); client.click(61)")
        service.start()
        expect(page.locator("#alarms")).to_be_empty()
        expect(page.locator("#who")).to_have_text("01 · crash")
        expect(page.locator("#protocol")).to_contain_text("1:01")
        wait_until(lambda: page.evaluate("client.state.step === 2 && !client.waiting"))
        assert set(np.diff(page.evaluate("seen"))) == {1}


def test_controls_act_only_once_confirmed_and_only_on_the_run_asked_about(page, tmp_path):
    with web_service(record=tmp_path) as (service, monitor), Client(service.address) as client:
        page.goto(monitor.url)
        client.run_start("p", "first")
        page.click("#abort")
        expect(page.get_by_role("dialog")).to_contain_text("Abort p · first?")
        page.keyboard.press("Enter")  # Cancel has the focus
        page.click("#abort")
        client.run_start("p", "second")
        expect(page.get_by_role("dialog")).to_be_hidden()
        page.click("#restart")
        page.click("#confirm")
        expect(page.get_by_role("dialog")).to_be_hidden()
        wait_until(lambda: service.session.run_number == 3)
        page.reload()  # which also shows that the token is remembered
        page.click("#abort")
        page.click("#confirm")
        expect(page.locator("#phase")).to_have_text("Aborted")
    with Recording(service.recording) as recording:
        kinds = [type(message).__name__ for *_, message in recording.inputs()]
    assert kinds == ["RunStart", "RunStart", "RestartRun", "AbortRun"]


def test_the_strategy_panel_follows_one_participant(page):
    rng = np.random.default_rng(0)
    with web_service() as (service, monitor), Sender(service.address) as sender:
        page.goto(monitor.url)
        choice = "left"
        for _ in range(60):  # stays after a win, and shifts after a loss
            won = rng.random() < 0.5
            sender.put(Choice(options=["left", "right"], choice=choice, outcome=float(won)))
            choice = choice if won else {"left": "right", "right": "left"}[choice]
        expect(page.locator("#trial")).to_have_text("trial 60")
        expect(page.locator("#verdict")).to_have_text("Tracks rewards")
        expect(page.locator("#shares p", has_text=choice)).to_have_text(
            re.compile(r"([6-9]\d|100)%")
        )
        sender.put(NextParticipant(participant="next"))
        expect(page.locator("#strategy")).to_be_hidden()


def test_markup_and_formulas_stay_text_on_the_page_and_in_reports(page, tmp_path):
    rng, labels = np.random.default_rng(0), [MARKUP, FORMULA, r"$\nonsense{$"]
    for run in (1, 2, 3):
        events = Events(np.arange(12) * 4.0, np.full(12, 4.0), labels * 4, np.zeros(12, int))
        write_run(
            tmp_path / "bids",
            "01",
            "odd",
            run,
            rng.normal(1000, 5, (3, 3, 1, 30)),
            np.eye(4),
            2.0,
            events,
        )
    model = rtdecode.fit(tmp_path / "bids", jobs=1)
    with (
        web_service(model, record=tmp_path) as (service, monitor),
        Client(service.address, name=MARKUP) as client,
    ):
        page.goto(monitor.url)
        client.run_start(FORMULA, MARKUP)
        client.click(label=MARKUP)
        client.send("source_status", code=MARKUP, text=MARKUP)
        client.choice([MARKUP, FORMULA], MARKUP, 1.0)
        page.click("#abort")
        for part in ("#who", "#category", "#alarms", "#messages", "#clients", "#shares", "dialog"):
            expect(page.locator(part)).to_contain_text(MARKUP)
        assert page.locator("img").count() == 0
        client.run_end(volumes=0)
        assert client.flush(PATIENCE)
    write_recording_report(service.recording, tmp_path / "scan.html")
    write_evaluation_report(
        rtdecode.evaluate(tmp_path / "bids", jobs=1), tmp_path / "evaluation.html"
    )
    for name in ("evaluation.html", "scan.html"):
        page.goto((tmp_path / name).as_uri())
        assert set(
            page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth > 0)")
        ) == {True}
    expect(page.locator("#run-1")).to_have_text(f"Run 1: {FORMULA} · {MARKUP}")


def test_a_stalled_engine_raises_an_alarm(page, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("rtdecode.engine.Engine.handle", lambda *_: released.wait(PATIENCE) and [])
    with web_service() as (service, monitor), Client(service.address) as client:
        page.goto(monitor.url)
        client.run_start("p", "r")
        expect(page.get_by_role("alert")).to_contain_text("nothing is being decoded")
        released.set()
        expect(page.locator("#alarms")).to_be_empty()


def test_a_wrong_token_is_explained_and_can_be_put_right(page):
    with web_service() as (_, monitor):
        page.goto(f"{monitor.address}/#token=wrong")
        expect(page.get_by_role("alert")).to_contain_text("token")
        page.goto(monitor.url)
        expect(page.locator("#phase")).to_have_text("Waiting")


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("<p>Another site")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("allowed", [False, True])
def test_another_site_can_neither_read_nor_send_unless_allowed(page, other_site, allowed):
    with web_service(web={"origins": (other_site,) * allowed}) as (service, monitor):
        page.goto(other_site)
        worked = page.evaluate(
            """async ([address, token]) => {
            const at = (path) => `${address}${path}?token=${token}`;
            const read = (...request) => fetch(...request).then((reply) => reply.ok, () => false);
            const opens = (path) => new Promise((done) => Object.assign(
                new WebSocket(at(path).replace("http", "ws")),
                { onopen: () => done(true), onerror: () => done(false) }));
            const body = JSON.stringify({ type: "run_start", participant: "p", run: "r" });
            await read(at("/inputs"), { method: "POST", mode: "no-cors", body });
            const headers = { Authorization: `Bearer ${token}` };
            return Promise.all([
                read(at("/state")), read(`${address}/inputs`, { method: "POST", headers, body }),
                opens("/socket"), opens("/feed")]);
            }""",
            [monitor.address, TOKEN],
        )
        assert worked == [allowed] * 4
        assert service.session.run_number == 2 * allowed
