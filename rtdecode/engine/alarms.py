"""Collects a run's notices, so that a standing fault is announced once and cleared once."""

from typing import Literal

from streams.messages import AnyOutput, Notice


class Alarms:
    def __init__(self, outputs: list[AnyOutput]) -> None:
        self._outputs = outputs
        self._standing: set[str] = set()
        self._said: set[str] = set()

    def __contains__(self, code: str) -> bool:
        return code in self._standing

    def sound(self, code: str, text: str) -> None:
        if code not in self._standing:
            self._standing.add(code)
            self._outputs.append(Notice(level="alarm", code=code, text=text))

    def clear(self, code: str, text: str) -> None:
        if code in self._standing:
            self._standing.remove(code)
            self._outputs.append(Notice(level="cleared", code=code, text=text))

    def warn(self, code: str, text: str) -> None:
        self._outputs.append(Notice(level="warning", code=code, text=text))

    def once(self, level: Literal["info", "warning"], code: str, text: str) -> None:
        if code not in self._said:
            self._said.add(code)
            self._outputs.append(Notice(level=level, code=code, text=text))
