"""Kills a service at random points of a replay, and checks what a tutor and the recording hold."""

import random
import time

import msgspec

from replay.recording import Recording
from streams.client import Client
from streams.sender import Sender
from tests.support.service import ServeProcess, committed, read_until, run_ended, wait_until


def replay_through_kills(folder, run, kills, seed):
    """Raises AssertionError on a lost input, a gap, a contradiction or a different label."""
    rng = random.Random(seed)
    run.model.save(folder / "model")
    points = set(rng.sample(range(len(run.messages)), kills))
    with (
        ServeProcess(folder, "--model", "model") as service,
        Client(service.address, name="tutor", history=True) as tutor,
        Sender(service.address, quiet=True) as sender,
    ):
        for position, message in enumerate(run.messages):
            sender.put(message)
            if position in points:
                # Some way behind the sender, so that inputs are at every stage of their journey.
                reached = position - rng.randrange(12)
                wait_until(lambda reached=reached: sender._acked >= reached)
                time.sleep(rng.uniform(0, 0.003))
                service.kill()
                acknowledged = sender._acked
                assert _recorded(service, sender)[:acknowledged] == [*range(1, acknowledged + 1)]
                service.start()
        sender.finish()
        told = read_until(tutor, run_ended)
    assert _recorded(service, sender) == list(range(1, len(run.messages) + 1))
    assert committed(told) == run.labels
    assert [output["seq"] for output in told] == list(range(1, len(told) + 1))
    with Recording(service.recordings()[0]) as recording:
        stored = [msgspec.json.encode(entry.message) for entry in recording.outputs()]
    assert [msgspec.json.decode(output) for output in stored[: len(told)]] == told
    assert not {"resume_differs", "input_lost"} & {output.get("code") for output in told}


def _recorded(service, sender):
    (path,) = service.recordings()
    with Recording(path) as recording:
        inputs = [entry.message for entry in recording.inputs(data=False)]
    return [message.seq for message in inputs if message.sender == sender.sender]
