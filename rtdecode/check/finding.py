"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Unless `grade` is ok, `text` says what to do about it."""

    subject: str
    grade: Literal["ok", "skip", "warn", "FAIL"]
    text: str
