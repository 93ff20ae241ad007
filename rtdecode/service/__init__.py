"""The live edge around the engine: sockets, time-outs, the recording and recovery."""

from rtdecode.service.hosting import run, running
from rtdecode.service.service import Receipt, Service
from rtdecode.service.settings import ServiceSettings
from rtdecode.service.status import Status

__all__ = ["Receipt", "Service", "ServiceSettings", "Status", "run", "running"]
