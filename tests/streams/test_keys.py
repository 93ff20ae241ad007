import asyncio
import contextlib
import json
import os
import socket
import ssl

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from streams.client import Client
from streams.errors import InputError
from streams.keys import CERTIFICATE, issue, web_tls, web_token
from streams.router import is_loopback
from tests.support.service import PATIENCE, free_port, serving, wait_until

FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


def failed_handshakes(service):
    """ZeroMQ's own reports, so that a test knows when a client has been turned away."""

    async def monitor():
        return service._router._socket.get_monitor_socket(FAILED)

    events = asyncio.run_coroutine_threadsafe(monitor(), service._loop).result()
    events.rcvtimeo = PATIENCE * 1000
    return events


@pytest.fixture
def keys(tmp_path):
    issue(tmp_path / "keys", ["task", "stranger"], ["console.example"])
    (tmp_path / "keys/clients/stranger.key").rename(tmp_path / "stranger.key")
    return tmp_path / "keys"


@pytest.mark.parametrize("key", [None, "stranger.key"])
def test_a_client_with_no_key_or_an_unlisted_one_can_neither_send_nor_read(keys, key):
    with serving(keys=keys) as service:
        events = failed_handshakes(service)
        with events, Client(service.address, key=key and keys.parent / key) as stranger:
            stranger.run_start("intruder", "r")
            recv_monitor_message(events)
            with Client(service.address, key=keys / "clients/task.key") as listed:
                listed.run_start("p", "r")
                assert listed.flush(PATIENCE)
                assert [output["participant"] for output in listed.poll()] == ["p"]
            assert not stranger.connected
            assert not stranger.poll()
            assert service.status().clients == ["task"]
            stranger.close(0)


def test_a_refused_client_gets_in_once_its_key_is_listed(keys, monkeypatch):
    monkeypatch.setattr("streams.client.REDIAL_SECONDS", 0.5)
    port, key = free_port(), keys.parent / "stranger.key"
    with Client(f"127.0.0.1:{port}", key=key) as client:
        with serving(keys=keys, port=port) as service, failed_handshakes(service) as events:
            recv_monitor_message(events)
        key.rename(keys / "clients/stranger.key")
        with serving(keys=keys, port=port):
            wait_until(lambda: client.connected)


def test_the_framing_that_a_web_page_can_imitate_is_shut_out():
    message = json.dumps(
        {"type": "run_start", "sender": "page", "seq": 1, "participant": "x", "run": "r"}
    ).encode()
    # Read as ZMTP 1.0, "P" is the length of an identity, and the body is a message.
    request = b"POST / HTTP/1.1\r\n".ljust(81) + bytes([len(message) + 1, 0]) + message
    with serving() as service:
        port = int(service.address.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), timeout=PATIENCE) as page:
            page.sendall(request)
            with contextlib.suppress(ConnectionResetError):
                while page.recv(1000):
                    pass
        assert not service.hub.peers


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "*", "eth0", "127.0.0.1.example.org", ""])
def test_only_loopback_counts_as_loopback(host):
    assert not is_loopback(host)


def test_any_other_address_is_refused_without_keys(monkeypatch):
    monkeypatch.setattr("streams.router.is_loopback", lambda host: False)
    with pytest.raises(InputError, match="rtdecode keys"):
        serving().__enter__()


def test_keys_are_private_and_never_replaced(keys):
    before = {path: path.read_bytes() for path in keys.rglob("*.*")}
    assert issue(keys, ["task", "tutor"], []) == [keys / "clients/tutor.key"]
    assert all(path.read_bytes() == content for path, content in before.items())
    assert os.name == "nt" or all(path.stat().st_mode & 0o077 == 0 for path in keys.rglob("*"))
    assert len(web_token(keys)) > 40


@pytest.mark.parametrize("host", ["console.example", "127.0.0.1"])
def test_the_certificate_is_valid_for_its_hosts(keys, host):
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    trusting = ssl.create_default_context(cafile=keys / CERTIFICATE)
    client = trusting.wrap_bio(back, there, server_hostname=host)
    server = web_tls(keys).wrap_bio(there, back, server_side=True)
    for side in (client, server):
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
    assert client.getpeercert()


def test_bad_names_and_broken_folders_are_named(keys):
    with pytest.raises(InputError, match="cannot name a client"):
        issue(keys, ["../up"], [])
    (keys / "clients/task.key").write_text('{"public_key": "short"}')
    with pytest.raises(InputError, match=r"task\.key is not a key"):
        serving(keys=keys).__enter__()
    with pytest.raises(InputError, match="Run: rtdecode keys"):
        serving(keys=keys / "absent").__enter__()


def test_a_token_saved_again_by_notepad_is_the_same(keys):
    token = web_token(keys)
    (keys / "web-token.txt").write_text(f"{token}\r\n", encoding="utf-8-sig")
    assert web_token(keys) == token
