"""The rtdecode client. It needs only pyzmq and Python 3.8: copy this file next to your task.

    with Client() as client:
        client.run_start("p01", "run-1")
        client.trigger()                # at the scanner's first trigger
        client.episode_start()
        client.click()                  # at each action
        print(client.state)             # the latest belief, or None

A background thread does all the talking, so only `receive`, `flush` and `close` ever wait.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import logging
import math
import socket
import threading
import uuid
from collections import deque
from pathlib import Path
from time import monotonic, perf_counter
from typing import Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

import zmq

DEFAULT_PORT = 5570
DEFAULT_ADDRESS = f"tcp://127.0.0.1:{DEFAULT_PORT}"
MAX_HEADER_BYTES = 64 * 1024
MAX_DATA_BYTES = 64 * 1024**2
WINDOW_INPUTS = 256  # sent but not yet decoded
WINDOW_BYTES = 32 * 1024**2
MAX_KEPT_BYTES = 1024**3  # inputs kept while the service is away
CLICK_BYTES = 500  # what a click counts for, as it is kept before it is encoded
MAX_UNREAD = 20_000
HELLO_SECONDS = 0.5
HELLO_OUTPUTS = 100
RESEND_SECONDS = 1.0
SILENCE_SECONDS = 2.0
RECONNECT_SECONDS = 0.05
REDIAL_SECONDS = 3.0

log = logging.getLogger(__name__)
_Self = TypeVar("_Self", bound="Link")


class _Input(NamedTuple):
    seq: int
    frames: Sequence[Any]
    size: int


class Link:
    """Numbers, keeps and resends inputs, and gathers outputs, across restarts of the service.

    `key` is the path of a file from `rtdecode keys`. `history` asks for the whole run so far, in
    place of its committed steps and current state. `name` is shown to the operator.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        key: str | Path | None = None,
        subscribe: bool = True,
        history: bool = False,
        name: str = "task",
        clock: Callable[[], float] = perf_counter,
    ) -> None:
        self.address = address if "://" in address else f"tcp://{address}"
        self.sender = f"{name[:100]}-{uuid.uuid4().hex[:12]}"
        self.clock = clock
        self.stored = True  # whether the service is recording this client's inputs
        self.session: dict[str, Any] | None = None  # the latest `session` output
        self.errors: deque[dict[str, Any]] = deque(maxlen=100)  # the latest refusals
        self._hello = {"name": name[:100], "subscribe": subscribe, "history": history}
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._waiting: deque[tuple[int, Sequence[Any] | dict[str, Any], int]] = deque()
        self._flying: list[_Input] = []
        self._unread: deque[dict[str, Any]] = deque()
        self._state: dict[str, Any] | None = None
        self._numbered = self._acked = self._handled = self._kept_bytes = 0
        self._stream, self._after, self._confirmed = "", 0, 0
        self._heard = self._greeted = self._progressed = -math.inf
        self._closed = self._offline = False
        self._socket = _connect(self.address, key)
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._thread = threading.Thread(target=self._talk, name="rtdecode client", daemon=True)
        self._thread.start()
        atexit.register(self._close)

    @property
    def connected(self) -> bool:
        return not self._closed and monotonic() - self._heard < SILENCE_SECONDS

    @property
    def state(self) -> dict[str, Any] | None:
        """The run's latest `state` output. Its status is `stale` while the service is silent."""
        state = self._state
        return state if state is None or self.connected else {**state, "status": "stale"}

    def poll(self) -> list[dict[str, Any]]:
        """The outputs that have arrived since the last call, oldest first."""
        with self._changed:
            outputs = list(self._unread)
            self._unread.clear()
        return outputs

    def run_start(self, participant: str, run: str) -> int:
        return self.send("run_start", participant=str(participant), run=str(run))

    def trigger(self, time: float | None = None, index: int | None = None) -> int:
        """Marks a scanner trigger. As in every call, `time` defaults to now on `clock`."""
        return self.send("trigger", time=self._when(time), index=index)

    def episode_start(self, time: float | None = None) -> int:
        return self.send("episode_start", time=self._when(time))

    def click(self, time: float | None = None, label: str | None = None) -> int:
        """Starts a step. `label` is its true category, if the task knows it, for training."""
        time = self._when(time)
        is_plain = label is None or (type(label) is str and len(label) < CLICK_BYTES)
        if not (is_plain and isinstance(time, float)):
            return self.send("click", time=time, label=label)
        # Nothing here can fail to encode, so a display frame need not wait for that.
        with self._lock:
            seq = self._numbered + 1
            self._keep(seq, {"type": "click", "time": time, "label": label}, CLICK_BYTES)
        self._ring_if_online()
        return seq

    def step_end(self, time: float | None = None) -> int:
        return self.send("step_end", time=self._when(time))

    def episode_end(self, time: float | None = None) -> int:
        return self.send("episode_end", time=self._when(time))

    def run_end(self, time: float | None = None, volumes: int | None = None) -> int:
        return self.send("run_end", time=self._when(time), volumes=volumes)

    def choice(
        self,
        options: Sequence[str],
        choice: str | None,
        outcome: float | None = None,
        features: Mapping[str, float] | None = None,
    ) -> int:
        return self.send(
            "choice", options=options, choice=choice, outcome=outcome, features=features
        )

    def send(self, type: str, data: bytes | None = None, **fields: Any) -> int:
        """Queues any input of the protocol, and returns its number."""
        with self._lock:
            seq = self._numbered + 1
            header = self._header(seq, {**fields, "type": type})
            self._queue(seq, [header] if data is None else [header, bytes(data)])
        self._ring_if_online()
        return seq

    def _header(self, seq: int, fields: dict[str, Any]) -> bytes:
        return json.dumps({**_plain(fields), "sender": self.sender, "seq": seq}).encode()

    def _when(self, time: float | None) -> float:
        return self.clock() if time is None else time

    def _queue(self, seq: int, frames: Sequence[Any]) -> None:
        size = sum(map(len, frames))
        if len(frames[0]) > MAX_HEADER_BYTES or len(frames[-1]) > MAX_DATA_BYTES:
            raise ValueError(f"A message of {size:,} bytes is past the protocol's limit.")
        self._keep(seq, frames, size)

    def _keep(self, seq: int, content: Sequence[Any] | dict[str, Any], size: int) -> None:
        """`content` is frames, or fields for the background thread to encode."""
        if self._closed:
            raise ValueError("This client is closed.")
        if self._kept_bytes + size > MAX_KEPT_BYTES:
            raise BufferError(f"1 GiB of inputs is waiting for the service at {self.address}.")
        if seq > self._numbered:
            self._numbered = seq
        self._kept_bytes += size
        self._waiting.append((seq, content, size))

    def _ring_if_online(self) -> None:
        if not self._offline:  # otherwise the connection, when it comes, wakes the thread
            self._ring()

    def _ring(self) -> None:
        try:  # contextlib.suppress would add a quarter to this call, inside a display frame
            self._ringer.send(b"!")
        except BlockingIOError:  # it is ringing already
            return

    def _wait(self, ready: Callable[[], object], timeout: float | None) -> bool:
        deadline = math.inf if timeout is None else monotonic() + timeout
        with self._changed:
            while not ready() and not self._closed and monotonic() < deadline:
                # Short waits let Ctrl-C through on Windows.
                self._changed.wait(min(0.2, deadline - monotonic()))
            return bool(ready())

    def _flushed(self) -> bool:
        return not self._kept_bytes

    def _next_output(self) -> dict[str, Any] | None:
        with self._changed:
            return self._unread.popleft() if self._unread else None

    def _close(self, timeout: float = 2.0) -> None:
        if self._closed:
            return
        if not self._wait(lambda: self._acked >= self._numbered, timeout):
            lost = self._numbered - self._acked
            self._complain(f"{lost} input(s) were not acknowledged by {self.address}.")
        self._closed = True
        self._ring()
        self._thread.join()
        self._bell.close()
        self._ringer.close()
        atexit.unregister(self._close)
        self._announce()

    def _complain(self, text: str) -> None:
        log.warning("rtdecode: %s", text)

    def _announce(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._close(0 if error_type is KeyboardInterrupt else 2.0)

    # All that follows runs in the background thread.

    def _talk(self) -> None:
        poller = zmq.Poller()
        bell = self._bell.fileno()
        poller.register(bell, zmq.POLLIN)
        dialled = monotonic()
        while not self._closed:
            try:
                self._offline = False
                self._transmit()
                poller.register(self._socket, zmq.POLLIN)
            except zmq.Again:  # no connection: greet and resend as soon as there is one
                self._offline = True
                self._greeted = self._progressed = -math.inf
                poller.register(self._socket, zmq.POLLIN | zmq.POLLOUT)
                if monotonic() - max(dialled, self._heard) > REDIAL_SECONDS:
                    # ZeroMQ stops trying after a refused handshake, but keys can be put right.
                    with contextlib.suppress(zmq.ZMQError):
                        self._socket.disconnect(self.address)
                    self._socket.connect(self.address)
                    dialled = monotonic()
            ready = dict(poller.poll(100))
            if bell in ready:
                self._bell.recv(4096)
            if ready.get(self._socket, 0) & zmq.POLLIN:
                with contextlib.suppress(zmq.Again):
                    for _ in range(HELLO_OUTPUTS):
                        self._take(self._socket.recv(zmq.NOBLOCK))
                self._announce()
        self._socket.context.destroy()

    def _transmit(self) -> None:
        now = monotonic()
        # After a silence the connection may be a new one, whose first message should be a hello.
        may_be_new = self._waiting and now - max(self._heard, self._greeted) > RECONNECT_SECONDS
        unconfirmed = self._after - self._confirmed
        if may_be_new or now - self._greeted > HELLO_SECONDS or unconfirmed >= HELLO_OUTPUTS:
            hello = {"type": "hello", "protocol": 1, "sender": self.sender, "acked": self._acked}
            hello.update(self._hello, stream=self._stream, after=self._after)
            self._socket.send(json.dumps(hello).encode(), zmq.NOBLOCK)
            self._greeted, self._confirmed = now, self._after
        unacked = [sent for sent in self._flying if sent.seq > self._acked]
        if not unacked:
            self._progressed = now
        elif now - self._progressed > RESEND_SECONDS and self._heard > self._progressed:
            for sent in unacked:
                self._socket.send_multipart(sent.frames, zmq.NOBLOCK, copy=False)
            self._progressed = now
        room = WINDOW_BYTES - sum(sent.size for sent in self._flying)
        while self._waiting and len(self._flying) < WINDOW_INPUTS and room > 0:
            seq, content, size = self._waiting[0]
            frames = [self._header(seq, content)] if isinstance(content, dict) else content
            self._socket.send_multipart(frames, zmq.NOBLOCK, copy=False)
            room -= size
            self._flying.append(_Input(seq, frames, size))
            self._waiting.popleft()

    def _take(self, frame: bytes) -> None:
        try:
            message = json.loads(frame)
            kind = message["type"]
        except (ValueError, KeyError, TypeError):
            self._complain(f"The program at {self.address} is not an rtdecode service.")
            return
        if kind != "error" or message["seq"]:  # a service that turns us away is no connection
            self._heard = monotonic()
        if kind == "ack":
            self._take_ack(message)
        elif kind == "error":
            if message["code"] != "busy" or not message["seq"]:  # a resend mends the rest
                self._complain(message["text"])
                self.errors.append(message)
        elif kind == "welcome":
            self.session = message["session"]
            if message["stream"] != self._stream:
                if message["after"] != self._after:
                    self._state = None
                self._stream, self._after = message["stream"], message["after"]
                self._greeted = -math.inf
        elif message.get("seq", 0) > self._after:
            self._take_output(message)

    def _take_ack(self, ack: dict[str, Any]) -> None:
        if ack["seq"] > self._acked:
            self._acked, self._progressed, self.stored = ack["seq"], self._heard, ack["stored"]
        self._handled = max(self._handled, ack["handled"])
        done = sum(sent.size for sent in self._flying if sent.seq <= self._handled)
        self._flying = [sent for sent in self._flying if sent.seq > self._handled]
        with self._changed:
            self._kept_bytes -= done

    def _take_output(self, output: dict[str, Any]) -> None:
        self._after = output["seq"]
        if output["type"] == "state":
            self._state = output
        elif output["type"] == "session":
            if self.session is None or output["seq"] >= self.session["seq"]:  # not catching up
                self.session = output
            same_run = self._state and self._state["run_number"] == output["run_number"]
            if not same_run or output["phase"] in ("idle", "aborted"):
                self._state = None
        with self._changed:
            self._unread.append(output)
            if len(self._unread) > MAX_UNREAD:  # nobody reads: of the old, keep only labels
                outputs, part = list(self._unread), MAX_UNREAD // 4
                labels = [old for old in outputs[:-part] if old["type"] == "steps"]
                self._unread = deque(labels[-2 * part :] + outputs[-part:])


class Client(Link):
    """Connects a task or tutor to the service, which may start before or after it."""

    def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """Waits for the next output. None if `timeout` seconds pass first."""
        self._wait(lambda: self._unread, timeout)
        return self._next_output()

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until the service has decoded every input sent. False on a time-out."""
        return self._wait(self._flushed, timeout)

    def close(self, timeout: float = 2.0) -> None:
        """Gives the last inputs `timeout` seconds to be acknowledged, and disconnects."""
        self._close(timeout)


def _plain(value: Any) -> Any:
    """JSON's types for NumPy's. NaN becomes null, for the service to judge: a task never stops."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def _connect(address: str, key: str | Path | None) -> zmq.Socket:
    context = zmq.Context()
    dealer = context.socket(zmq.DEALER)
    dealer.linger = 0
    dealer.immediate = True  # queue nothing in ZeroMQ while there is no connection
    dealer.ipv6 = "[" in address
    dealer.reconnect_ivl = round(1000 * RECONNECT_SECONDS)
    dealer.heartbeat_ivl, dealer.heartbeat_timeout = 2000, 10_000  # notices a pulled cable
    problem = f"{key} is not a client key. Make one with: rtdecode keys"
    try:
        if key is not None:
            keys = json.loads(Path(key).read_bytes())
            dealer.curve_serverkey = keys["service_key"].encode()
            dealer.curve_publickey = keys["public_key"].encode()
            dealer.curve_secretkey = keys["secret_key"].encode()
        problem = f"{address} is not a service's address, such as {DEFAULT_ADDRESS}"
        dealer.connect(address)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, zmq.ZMQError) as error:
        context.destroy()
        raise ValueError(f"{problem} ({error})") from None
    return dealer
