"""Real-time decoding of what a person in an MRI scanner is doing.

Names load on first use, so a stimulus script that needs only `Client` imports only pyzmq.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from replay.export import export_recording
    from replay.faults import Faults
    from rtdecode.api import decode, evaluate, fit, simulate
    from rtdecode.engine import Engine
    from rtdecode.model import Model
    from rtdecode.rehearsal import Pick, replay
    from rtdecode.tasks import Move, Task
    from streams.async_client import AsyncClient
    from streams.client import Client
    from streams.errors import InputError
    from streams.scanner import convert

__all__ = [
    "AsyncClient",
    "Client",
    "Engine",
    "Faults",
    "InputError",
    "Model",
    "Move",
    "Pick",
    "Task",
    "convert",
    "decode",
    "evaluate",
    "export_recording",
    "fit",
    "replay",
    "simulate",
]

_HOMES = {
    "AsyncClient": "streams.async_client",
    "Client": "streams.client",
    "Engine": "rtdecode.engine",
    "InputError": "streams.errors",
    "Model": "rtdecode.model",
    "Move": "rtdecode.tasks",
    "Task": "rtdecode.tasks",
    "Faults": "replay.faults",
    "Pick": "rtdecode.rehearsal",
    "convert": "streams.scanner",
    "export_recording": "replay.export",
    "replay": "rtdecode.rehearsal",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'rtdecode' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "rtdecode.api")), name)


def __dir__() -> list[str]:
    return __all__
