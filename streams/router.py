"""The service's one ZeroMQ socket."""

import asyncio
import errno
import functools
import ipaddress
from pathlib import Path
from typing import cast

import zmq
from zmq.auth.thread import ThreadAuthenticator

from streams.client import MAX_DATA_BYTES
from streams.errors import InputError
from streams.hub import MAX_UNCONFIRMED, Hub
from streams.keys import ServiceKeys

DOMAIN = "rtdecode"
READ_AHEAD = 16  # messages that ZeroMQ reads from one connection before we take them
BATCH = 64  # messages taken before the event loop gets a turn

# Plain numbers, as arithmetic on pyzmq's flags costs more than a send.
_EVENTS, _READABLE = int(zmq.EVENTS), int(zmq.POLLIN)
_LAST, _MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Router:
    """Binds when made, so that a taken port is found before anything else is touched."""

    def __init__(self, host: str, port: int, keys: Path | None = None) -> None:
        if keys is None and not is_loopback(host):
            raise InputError(
                f"Other computers could reach {host}, so it needs keys. "
                "Run `rtdecode keys`, and add --keys with the folder that it makes."
            )
        service_keys = None if keys is None else ServiceKeys(keys)
        self._context = zmq.Context()
        self._guard = ThreadAuthenticator(self._context)
        self._guard.start()
        self._socket = router = self._context.socket(zmq.ROUTER)
        self._hub: Hub | None = None
        self._reading: asyncio.Handle | None = None
        router.router_mandatory = True
        router.maxmsgsize = MAX_DATA_BYTES
        router.rcvhwm, router.sndhwm = READ_AHEAD, 8 * MAX_UNCONFIRMED
        # A domain also shuts out ZeroMQ's oldest framing, which a web page's POST can imitate.
        router.zap_domain = DOMAIN.encode()
        if service_keys is not None:
            self._guard.configure_curve_callback(DOMAIN, service_keys)
            router.curve_secretkey = service_keys.secret_key
            router.curve_server = True
        router.ipv6 = ":" in host
        interface = f"[{host}]" if ":" in host else host.replace("localhost", "127.0.0.1")
        try:
            router.bind(f"tcp://{interface}:{port}")
        except zmq.ZMQError as error:
            self.close()
            if error.errno in (errno.EADDRINUSE, zmq.EADDRINUSE):
                raise InputError(
                    f"Port {port} is taken, perhaps by an earlier `rtdecode serve`. "
                    "Stop that, or choose another --port."
                ) from None
            raise InputError(
                f"Cannot listen on {host}, port {port} ({zmq.strerror(error.errno or 0)}). "
                "--host takes an IP address of this computer."
            ) from None
        self.address = router.getsockopt_string(zmq.LAST_ENDPOINT)

    def serve(self, hub: Hub) -> None:
        """Feeds `hub` from the running loop, which must be a selector loop."""
        self._hub = hub
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._socket.fileno(), self._read)
        self._read_soon()

    def stop_reading(self) -> None:
        if self._hub is not None:
            self._loop.remove_reader(self._socket.fileno())
            self._hub = None

    def close(self) -> None:
        self.stop_reading()
        self._socket.close(linger=200)
        self._guard.stop()
        self._context.term()

    def _read(self) -> None:
        self._reading = None
        if self._hub is None:
            return
        taken = 0
        while taken < BATCH and cast(int, self._socket.get(_EVENTS)) & _READABLE:
            identity, *frames = self._socket.recv_multipart(copy=False)
            key = identity.bytes
            send = functools.partial(self._send, key)
            self._hub.receive(key, send, [frame.buffer for frame in frames])
            taken += 1
        if taken:
            self._hub.flush()
            self._read_soon()

    def _read_soon(self) -> None:
        if self._reading is None:
            self._reading = self._loop.call_soon(self._read)

    def _send(self, identity: bytes, frame: bytes) -> bool:
        # A send can use up the descriptor's signal that something has arrived.
        self._read_soon()
        try:
            self._socket.send(identity, _MORE)
            self._socket.send(frame, _LAST)
        except zmq.ZMQError:  # the peer has gone, or does not read
            return False
        return True
