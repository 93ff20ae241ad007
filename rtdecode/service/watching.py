"""Feeds the service from the scanner's export folder."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError

from rtdecode.service.schedule import RETRY_SECONDS
from rtdecode.service.settings import ServiceSettings
from streams.errors import InputError
from streams.messages import Input, Notice, SourceStatus, Volume


@contextlib.asynccontextmanager
async def watching(
    settings: ServiceSettings,
    recorded: set[tuple[str, int]],
    offer: Callable[[Input, bool], object],
    announce: Callable[[Notice], None],
) -> AsyncIterator[None]:
    """After a resume the watcher reads its series from the start, and `recorded` are left out."""
    from streams.scanner import Watcher

    loop = asyncio.get_running_loop()

    async def queue(message: Input) -> None:
        try:
            while not offer(message, isinstance(message, Volume)):
                await asyncio.sleep(RETRY_SECONDS)
        except InputError as error:
            announce(Notice(level="alarm", code="refused", text=str(error)))

    def emit(message: Volume | SourceStatus) -> None:
        if isinstance(message, Volume) and (message.series, message.index) in recorded:
            recorded.remove((message.series, message.index))
            return
        with contextlib.suppress(CancelledError):  # the service is stopping
            if not loop.is_closed():
                asyncio.run_coroutine_threadsafe(queue(message), loop).result()

    assert settings.watch is not None
    watcher = Watcher(
        settings.watch,
        emit,
        dummy_volumes=settings.dummy_volumes,
        resume={series for series, _ in recorded},
        events=settings.file_events,
    )
    await asyncio.to_thread(watcher.start)
    try:
        yield
    finally:
        await asyncio.to_thread(watcher.stop)
