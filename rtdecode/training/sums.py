"""Sufficient statistics, which add up across runs, folds and people."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import reduce
from operator import add
from typing import Self, TypeVar


@dataclass
class Sums:
    """Every field of a subclass is a sum."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def __mul__(self, factor: float) -> Self:
        return type(self)(*(getattr(self, f.name) * factor for f in fields(self)))


S = TypeVar("S", bound=Sums)


def total(parts: Iterable[S]) -> S:
    return reduce(add, parts)


def total_without(parts: list[S], left_out: int | None) -> S:
    return total(part for i, part in enumerate(parts) if i != left_out)
