"""Spreads cohort work over the local cores, or over a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rtdecode.progress import progress
from streams.errors import InputError

T = TypeVar("T")


@contextmanager
def workers(jobs: int = -1, scheduler: str | None = None) -> Iterator[None]:
    """Within the block, `parallel_map` uses `jobs` cores (-1 is all), or a Dask scheduler."""
    from joblib import parallel_config

    if scheduler is None:
        with parallel_config(n_jobs=jobs):
            yield
        return
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"'
        ) from None
    # Each job carries its person's data, so workers need no shared disk once runs are reduced.
    large_jobs = dask.config.set({"distributed.admin.large-graph-warning-threshold": "2 GB"})
    with large_jobs, Client(scheduler, timeout=10), parallel_config(backend="dask", n_jobs=-1):
        yield


def parallel_map(
    function: Callable[..., T],
    calls: Sequence[tuple[Any, ...]],
    description: str,
    *,
    serial: bool = False,
    threads: bool = False,
) -> list[T]:
    """`function(*arguments)` for each call, in order. Always serial outside a `workers` block.

    `threads` start at once, and suit work that is mostly in compiled code.
    """
    if serial or len(calls) < 2:
        return [function(*arguments) for arguments in progress(calls, description)]
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streams_results = get_active_backend()[0].supports_return_generator
    pool = Parallel(
        return_as="generator" if streams_results else "list", prefer="threads" if threads else None
    )
    results = pool(delayed(function)(*arguments) for arguments in calls)
    return list(progress(results, description, len(calls)))
