import asyncio
import socket
import ssl
import subprocess
import sys

import aiohttp
import pytest

from rtdecode.monitor import WebSettings, access, hosting
from rtdecode.monitor.access import access_for
from streams.errors import InputError
from streams.keys import CERTIFICATE, issue, web_token
from tests.support.web import TOKEN, call, web_service

START = {"type": "run_start", "participant": "p", "run": "r"}
PRIVATE = [
    ("/state", None),
    ("/outputs", None),
    ("/inputs", START),
    ("/socket", None),
    ("/feed", None),
]


@pytest.fixture(scope="module")
def served():
    with web_service(web={"origins": ("HTTP://LocalHost:8000/game.html",)}) as both:
        yield both


@pytest.mark.parametrize(("path", "body"), PRIVATE)
@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"token": None}, 401),
        ({"token": TOKEN[:-1]}, 401),
        ({"token": "é" * 20}, 401),
        ({"headers": {"Host": "elsewhere.example"}}, 403),
        ({"headers": {"Host": "127.0.0.1.elsewhere.example"}}, 403),
        ({"headers": {"Host": "["}}, 403),
        ({"headers": {"Origin": "http://elsewhere.example"}}, 403),
        ({"headers": {"Origin": "http://127.0.0.1:1"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
    ],
)
def test_a_stranger_neither_reads_nor_sends(served, path, body, options, status):
    service, monitor = served
    answer, reply = call(monitor, path, body, **options)
    assert (answer, reply["type"]) == (status, "error")
    assert service.session.phase == "idle"


def test_own_and_allowed_sites_get_in(served):
    _, monitor = served
    for headers in (
        {"Origin": monitor.address},
        {"Origin": "http://localhost:8000"},
        {"Host": "localhost:9"},
    ):
        assert call(monitor, "/state", headers=headers)[0] == 200
    assert call(monitor, f"/state?token={TOKEN}", token=None)[0] == 200


@pytest.mark.parametrize(
    "origin", ["*", "null", "localhost:8000", "http://*.example", "http://a:b"]
)
def test_an_allowed_origin_is_one_site(origin):
    with pytest.raises(InputError, match="one site"):
        access_for("127.0.0.1", None, WebSettings(token=TOKEN, origins=(origin,)))


def test_loopback_needs_no_set_up_and_keeps_its_token(tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    monkeypatch.delenv("RTDECODE_TOKEN", raising=False)
    first, second = (access_for("127.0.0.1", None, WebSettings()) for _ in range(2))
    kept = tmp_path / ".rtdecode" / "web-token.txt"
    assert first.token == second.token == kept.read_text()
    assert first.tls is None
    assert kept.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("RTDECODE_TOKEN", "short")
    with pytest.raises(InputError, match="16 characters"):
        access_for("127.0.0.1", None, WebSettings())


def test_a_home_that_cannot_be_written_does_not_stop_a_scan(tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path / "absent")
    monkeypatch.delenv("RTDECODE_TOKEN", raising=False)
    assert len(access_for("127.0.0.1", None, WebSettings()).token) >= 32


def test_leaving_loopback_takes_keys_and_tls(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="rtdecode keys"):
        access_for("192.0.2.1", None, WebSettings())
    issue(tmp_path, ["task"], ["Console.example"])
    monkeypatch.setattr(access, "is_loopback", lambda host: False)  # so that no test leaves it
    with web_service(keys=tmp_path, web={"token": None}) as (_, monitor):
        trusting = {
            "token": web_token(tmp_path),
            "tls": ssl.create_default_context(cafile=tmp_path / CERTIFICATE),
        }
        assert monitor.url.startswith("https://")
        assert call(monitor, "/state", **trusting)[0] == 200
        assert call(monitor, "/state", headers={"Host": "console.example:1"}, **trusting)[0] == 200
        assert call(monitor, "/state", headers={"Host": "other.example"}, **trusting)[0] == 403
        monitor.address = monitor.address.replace("https", "http")
        with pytest.raises(OSError):
            call(monitor, "/state", **trusting)


def test_a_taken_port_is_refused_if_chosen_and_avoided_if_not(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with (
            pytest.raises(InputError, match=f"Port {port} is taken.*--web-port"),
            web_service(web={"port": port}),
        ):
            pass
        monkeypatch.setattr(hosting, "DEFAULT_WEB_PORT", port)
        with web_service(web={"port": None}) as (_, monitor):
            assert call(monitor, "/state")[0] == 200


def test_only_the_named_page_is_served(tmp_path):
    (tmp_path / "tutor.html").write_text("<p>Hello")
    (tmp_path / "secret.txt").write_text("secret")

    async def fetch(address):
        async with aiohttp.ClientSession(address) as http, http.get("/page") as reply:
            return await reply.text(), reply.headers["Content-Security-Policy"]

    with web_service(web={"page": tmp_path / "tutor.html"}) as (_, monitor):
        assert asyncio.run(fetch(monitor.address)) == ("<p>Hello", "frame-ancestors 'none'")
        for path in ("/secret.txt", "/page/secret.txt", "/../access.py"):
            assert call(monitor, path)[0] == 404
    with pytest.raises(InputError, match="--page"), web_service(web={"page": tmp_path}):
        pass


def test_serve_does_not_wait_for_aiohttp():
    code = "import sys, rtdecode.monitor.status_line; print('aiohttp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
