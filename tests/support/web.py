"""A service with its web server, and a browser that talks to nothing else."""

import contextlib
import json
import shutil
import urllib.error
import urllib.request

from playwright.sync_api import expect, sync_playwright

from rtdecode.monitor import Monitor, WebSettings
from rtdecode.service import ServiceSettings, running
from tests.support.service import PATIENCE

TOKEN = "a-token-only-for-tests"
MARKUP = "<img src=x onerror=document.title='run'>"
FORMULA = "=1+1"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextlib.contextmanager
def web_service(model=None, *, web=None, **settings):
    """Yields (service, monitor), each on a free port. `web` holds WebSettings."""
    monitor = Monitor(WebSettings(**{"port": 0, "token": TOKEN, **(web or {})}))
    settings = ServiceSettings(**{"port": 0, "record": None, **settings})
    with running(model, settings, [monitor]) as service:
        yield service, monitor


def call(monitor, path, body=None, *, token=TOKEN, headers=None, tls=None):
    """(status, JSON) of a GET, or of a POST if there is a body."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    try:
        reply = opener.open(
            urllib.request.Request(monitor.address + path, data, headers), timeout=PATIENCE
        )
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


@contextlib.contextmanager
def chromium(missing):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        missing("Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextlib.contextmanager
def tab(browser, **options):
    """A page of its own, in which any uncaught error fails the test."""
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error.stack))
        yield page
    assert not errors
