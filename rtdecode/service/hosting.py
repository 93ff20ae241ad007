"""Gives a service its event loop: in the main thread until a signal, or in the background."""

import asyncio
import contextlib
import gc
import logging
import queue
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from logging.handlers import QueueHandler, QueueListener

from rtdecode.model import Model
from rtdecode.service.service import Service
from rtdecode.service.settings import ServiceSettings

SWITCH_SECONDS = 0.0005  # the longest that a thread waits for Python's lock, in place of 5 ms

Companion = Callable[[Service], contextlib.AbstractAsyncContextManager[object]]
"""Something that lives on the service's loop for as long as it does, such as the monitor."""


def run(
    model: Model | None, settings: ServiceSettings, companions: Sequence[Companion] = ()
) -> None:
    """Serves until SIGINT or SIGTERM. A second signal ends the process at once."""
    stop = asyncio.Event()
    stop_signals = (signal.SIGINT, signal.SIGTERM)

    def on_signal(*_: object) -> None:
        for number in stop_signals:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    with _runner() as runner:
        loop = runner.get_loop()
        previous = {number: signal.signal(number, on_signal) for number in stop_signals}
        try:
            runner.run(
                _serve(Service(model, settings), [*companions, _no_pauses], stop, lambda: None)
            )
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


@contextlib.contextmanager
def running(
    model: Model | None, settings: ServiceSettings, companions: Sequence[Companion] = ()
) -> Iterator[Service]:
    """Serves from a background thread within the block. Connect to `service.address`."""
    service, stop = Service(model, settings), asyncio.Event()
    ready: Future[None] = Future()
    runner = _runner()
    loop = runner.get_loop()

    def host() -> None:
        with runner:
            runner.run(_serve(service, companions, stop, lambda: ready.set_result(None)))

    with ThreadPoolExecutor(1, "rtdecode service") as thread:
        ended = thread.submit(host)
        try:
            wait([ready, ended], return_when=FIRST_COMPLETED)
            if ready.done():
                yield service
        finally:
            with contextlib.suppress(RuntimeError):  # it has ended already
                loop.call_soon_threadsafe(stop.set)
            ended.result()


@contextlib.asynccontextmanager
async def _no_pauses(_: Service) -> AsyncIterator[None]:
    """No volume waits for a paused terminal, a busy thread or the collector's walk over code."""
    gc.freeze()
    switch_seconds = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    handlers, records = logging.root.handlers, queue.SimpleQueue[logging.LogRecord]()
    listener = QueueListener(records, *handlers, respect_handler_level=True)
    logging.root.handlers = [QueueHandler(records)]
    listener.start()
    try:
        yield
    finally:
        logging.root.handlers = handlers
        listener.stop()
        sys.setswitchinterval(switch_seconds)
        gc.unfreeze()


def _runner() -> asyncio.Runner:
    # Windows' default loop cannot watch ZeroMQ's sockets.
    return asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)


async def _serve(
    service: Service,
    companions: Sequence[Companion],
    stop: asyncio.Event,
    on_ready: Callable[[], None],
) -> None:
    async with service, contextlib.AsyncExitStack() as stack:
        for companion in companions:
            await stack.enter_async_context(companion(service))
        on_ready()
        await service.serve_until(stop)
