import io
import logging

from rtdecode.monitor.status_line import status_line
from rtdecode.service import ServiceSettings, running
from streams.client import Client
from tests.support.service import rehearsal, wait_until


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def lines(self):
        """As they look once each carriage return has had its effect."""
        shown = []
        for line in self.getvalue().split("\n"):
            visible = ""
            for part in line.split("\r"):
                visible = part + visible[len(part) :]
            shown.append(visible.rstrip())
        return shown


def test_one_line_follows_the_run_and_makes_way_for_messages(monkeypatch):
    terminal, model = Terminal(), rehearsal().model
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(terminal)])
    monkeypatch.setenv("COLUMNS", "60")
    with (
        running(model, ServiceSettings(port=0, record=None), [status_line]) as service,
        Client(service.address) as client,
    ):
        client.run_start("01", "one\x1b[2J")
        client.click()
        wait_until(
            lambda: terminal.lines()[-1].startswith("01 one?[2J | ") and "%" in terminal.lines()[-1]
        )
        client.send("source_status", code="export_folder", text="Gone")
        wait_until(lambda: terminal.lines()[-1].startswith("ALARM export folder | 01"))
        assert len(terminal.lines()[-1]) < 60
        logging.root.warning("Hello")
    assert terminal.lines()[-2:] == ["Hello", ""]
    assert "\x1b" not in terminal.getvalue()
