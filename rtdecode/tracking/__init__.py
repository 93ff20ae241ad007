"""Decodes one run from its step boundaries and region signals."""

from rtdecode.tracking.person import Person
from rtdecode.tracking.tracker import Tracker

__all__ = ["Person", "Tracker"]
