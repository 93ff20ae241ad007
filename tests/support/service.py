"""Services to test against, in a thread or a process, and a synthetic run to feed them."""

import contextlib
import functools
import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import zmq

import rtdecode
from replay.bids import find_runs
from replay.timeline import run_messages
from rtdecode.engine import Engine, drive
from rtdecode.service import ServiceSettings, running
from streams.codec import encode

PATIENCE = 120  # long, for a loaded machine: passing tests never wait this out


def serving(model=None, **settings):
    """A service in a thread, on a free port. It records only if given `record=folder`."""
    return running(model, ServiceSettings(**{"port": 0, "record": None, **settings}))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)
    return result


def read_until(client, wanted):
    """The client's outputs up to and including the first that is `wanted`."""
    outputs = []
    while not outputs or not wanted(outputs[-1]):
        outputs.append(client.receive(PATIENCE))
        assert outputs[-1] is not None, f"no such output came after {outputs[-4:-1]}"
    return outputs


def run_ended(output):
    return output["type"] == "session" and output["phase"] == "ended"


def committed(outputs):
    """(stage, step, category) of each committed label, from dicts or structs."""
    return [
        (output["stage"], step["index"], step["category"])
        for output in msgspec.to_builtins(list(outputs))
        if output["type"] == "steps" and output["status"] == "committed"
        for step in output["steps"]
    ]


class Rehearsal:
    """A model of synthetic memory games, one run as inputs, and its labels decoded offline."""

    def __init__(self, whole_brain=False):
        with tempfile.TemporaryDirectory() as folder:
            bids = Path(folder) / "bids"
            rtdecode.simulate(bids, 1, seed=1, runs=3, whole_brain=whole_brain, jobs=1)
            self.model = rtdecode.fit(bids, "memory-game", jobs=1)
            self.timeline = list(run_messages(find_runs(bids)[0], labels=True))
        self.messages = [message for _, message in self.timeline]
        self.labels = committed(drive(Engine(self.model), self.messages))


rehearsal = functools.cache(Rehearsal)


class ServeProcess:
    """`rtdecode serve` on a port of its own, which can be killed and started again."""

    def __init__(self, folder, *options, launcher=("-m", "rtdecode")):
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.folder = Path(folder)
        self.web_address = f"http://127.0.0.1:{(web_port := free_port())}"
        options = ("--port", port, "--web-port", web_port, *options)
        self.command = [sys.executable, *launcher, "serve", *map(str, options)]
        self.log = self.folder / "serve.log"

    def launch(self):
        self._log_start = self.log.stat().st_size if self.log.exists() else 0
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)

    def start(self):
        self.launch()
        wait_until(lambda: self.process.poll() is not None or self._is_ready())
        assert self._is_ready(), self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def recordings(self):
        return sorted((self.folder / "recordings").glob("*.sqlite"))

    def _is_ready(self):
        return b"Ready at" in self.log.read_bytes()[self._log_start :]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class RawClient(contextlib.AbstractContextManager):
    """A bare socket, as a client in another language would have."""

    def __init__(self, address):
        self.socket = zmq.Context().socket(zmq.DEALER)
        self.socket.rcvtimeo = self.socket.sndtimeo = PATIENCE * 1000
        self.socket.connect(address)

    def send(self, **fields):
        self.socket.send_json(fields)

    def put(self, message, seq, sender="raw"):
        self.socket.send_multipart(encode(msgspec.structs.replace(message, sender=sender, seq=seq)))

    def receive(self, timeout=None):
        return json.loads(self.socket.recv())

    def next(self, kind):
        return read_until(self, lambda message: message["type"] == kind)[-1]

    def __exit__(self, *_):
        self.socket.context.destroy(linger=0)
