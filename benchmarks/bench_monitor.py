"""What open monitors cost the service, how soon an alarm reaches them, and HTTP and reports."""

import asyncio
import contextlib
import http.client
import json
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.measure import Result, median_seconds, run_command
from streams.messages import AbortRun, Input, RunStart, Volume
from streams.sender import Sender
from tests.support.service import ServeProcess, rehearsal, wait_until

MONITORS, ALLOWED_RISE = 5, 1.2
RUNS_A_SIDE = 3
BLOCK_VOLUMES = 20
# Seconds between volumes. They vary, so that volumes meet every phase of the monitors' updates.
PAUSES = (0.01, 0.07)

Opener = Callable[[ServeProcess, int], contextlib.AbstractContextManager[object]]


def run() -> Iterator[Result]:
    game = rehearsal(whole_brain=True)
    with tempfile.TemporaryDirectory() as folder:
        game.model.save(Path(folder) / "model")
        with ServeProcess(folder, "--model", "model") as service:
            yield from latency(service, game.messages * 2 * RUNS_A_SIDE, "whole brain")
            yield http_click(service)
        yield run_command(
            f"report of {2 * RUNS_A_SIDE + 1} runs", "report", service.recordings()[0]
        )
        yield run_command("check", "check", "--model", Path(folder) / "model", "--port", "0")
    with tempfile.TemporaryDirectory() as folder, ServeProcess(folder) as service:
        noise = np.random.default_rng(0).integers(900, 1100, (8, 104, 104, 72), np.int16)
        large = [Volume(index=index, tr=0.4, data=noise[index % 8]) for index in range(600)]
        yield from latency(service, large, "104×104×72 with no model")
        yield from (alarm(service, tr) for tr in (0.4, 1.5))


def token(service: ServeProcess) -> str:
    return re.findall(r"#token=(\S+)", service.log.read_text())[-1]


@contextlib.contextmanager
def monitors(service: ServeProcess, count: int) -> Iterator[list[float]]:
    """Reads the feed as pages do, but draws nothing. Yields the times at which alarms came."""
    alarms, current, stop = [], set(), threading.Event()

    async def follow(session: aiohttp.ClientSession) -> None:
        async with session.ws_connect(f"/feed?token={token(service)}") as socket:
            while not stop.is_set():
                update = await socket.receive_str()
                if socket in current and '"level":"alarm"' in update:
                    alarms.append(time.perf_counter())
                if '"labels":' in update:
                    current.add(socket)

    async def follow_all() -> None:
        async with aiohttp.ClientSession(service.web_address) as session:
            await asyncio.gather(*(follow(session) for _ in range(count)))

    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(asyncio.run, follow_all())
        try:
            wait_until(lambda: len(current) == count or following.done())
            yield alarms
        finally:
            stop.set()
            following.result()


def latency(
    service: ServeProcess,
    messages: list[Input],
    size: str,
    opened: Opener = monitors,
    pauses: tuple[float, float] = PAUSES,
) -> Iterator[Result]:
    """A volume's round trip. Blocks with and without monitors alternate, to share any drift."""
    rng, seconds = np.random.default_rng(0), {0: [], MONITORS: []}
    blocks: list[tuple[int, list[Input]]] = []
    n_runs = 0
    for message in messages:
        n_runs += isinstance(message, RunStart)
        block = message.index // BLOCK_VOLUMES if isinstance(message, Volume) else None
        # Each part of a run is played as often with monitors as without.
        count = MONITORS * (((block or 0) + n_runs) % 2)
        if not blocks or (block is not None and count != blocks[-1][0]):
            blocks.append((count, []))
        blocks[-1][1].append(message)
    with monitors(service, 1):
        pass  # the web server has now finished starting, which would count against one side
    with Sender(service.address, subscribe=True, quiet=True) as sender:
        for count, block_messages in blocks:
            with opened(service, count):
                warm = False
                for message in block_messages:
                    if isinstance(message, Volume):
                        time.sleep(rng.uniform(*pauses))
                    started = time.perf_counter()
                    sender.put(message)
                    sender.finish()
                    if isinstance(message, Volume):
                        if warm:  # a block's first volume follows a long pause on one side only
                            seconds[count].append(time.perf_counter() - started)
                        warm = True
    for name, percentile, target in (
        ("median", 50, None),
        ("99th percentile", 99, 1 / ALLOWED_RISE),
    ):
        ours, alone = (np.percentile(seconds[count], percentile) for count in (MONITORS, 0))
        yield Result(
            f"volume round trip with five monitors, {size}, {name}",
            ours,
            alone,
            "with none",
            target,
        )


def alarm(service: ServeProcess, tr: float) -> Result:
    data = np.random.default_rng(0).normal(1000, 10, (6, 6, 1))
    with Sender(service.address) as sender:
        for message in (AbortRun(), RunStart(participant="p", run="alarm")):
            sender.put(message)
        sender.finish()
        with monitors(service, 1) as alarms:
            started = time.perf_counter()
            sender.put(Volume(index=0, series=f"at {tr}", tr=tr, data=data))
            wait_until(lambda: alarms)
    return Result(
        f"last volume to an alarm at the monitor, TR {tr} s",
        alarms[0] - started,
        2 * tr,
        "two TRs",
        1,
    )


def http_click(service: ServeProcess) -> Result:
    path = f"/inputs?token={token(service)}"
    with contextlib.closing(
        http.client.HTTPConnection(service.web_address.removeprefix("http://"))
    ) as server:

        def post(**fields: object) -> None:
            server.request("POST", path, json.dumps(fields))
            assert json.load(server.getresponse())["receipts"][0]["refusal"] is None

        post(type="run_start", participant="01", run="http")
        times = iter(range(1000))
        seconds = median_seconds(lambda: post(type="click", time=next(times)), repeats=41)
    return Result("a click over HTTP, until its state is back", seconds)
