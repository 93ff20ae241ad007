"""The synchronous core that every interface drives: one message in, the messages it causes out."""

from rtdecode.engine.core import Engine
from rtdecode.engine.driver import drive
from rtdecode.engine.volumes import Job, Timer

__all__ = ["Engine", "Job", "Timer", "drive"]
