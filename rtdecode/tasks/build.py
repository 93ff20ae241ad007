"""From a config's `[task]` table to a task."""

import runpy
from collections.abc import Sequence
from pathlib import Path

from rtdecode.config import TaskSettings
from rtdecode.tasks.base import Task
from rtdecode.tasks.described import AnyOrder, GraphTask, OncePerEpisode
from rtdecode.tasks.memory_game import MemoryGame
from streams.errors import InputError

REST = "rest"


def build_task(settings: TaskSettings, labels: Sequence[str]) -> Task:
    """`labels` are the categories of the training events, for tasks that list none."""
    kind = settings.kind
    if kind == "learned":
        kind = "graph" if settings.edges else "python" if settings.python else kind
    if settings.once_per_episode and kind != "learned":
        raise InputError(f'task.once_per_episode does not apply to a task of kind "{kind}".')
    if kind != "graph" and (settings.edges or settings.final or settings.start):
        raise InputError('task.start, task.final and task.edges belong to a task of kind "graph".')
    if kind == "memory-game":
        return MemoryGame()
    if kind == "graph":
        return GraphTask(settings)
    if kind == "python":
        return _from_file(settings.python)
    categories = sorted({*(settings.categories or labels), *([REST] if kind == "scans" else [])})
    if len(categories) < 2:
        origin = "task.categories" if settings.categories else "trial_type"
        raise InputError(f"Decoding needs two categories or more, and {origin} gives {categories}.")
    return OncePerEpisode(categories) if settings.once_per_episode else AnyOrder(categories)


def _from_file(reference: str) -> Task:
    path, _, name = reference.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f'task.python is "{reference}". Write it as "my_task.py:MyTask".')
    found = runpy.run_path(path).get(name)
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise InputError(f"{Path(path).name} has no subclass of rtdecode.Task named {name}.")
    return found()
