"""The task seam. Subclass `Task` to describe a generated state space."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rtdecode.arrays import Floats
    from rtdecode.tasks.space import StateSpace


class Move(NamedTuple):
    """`steps` are the operator's categories. `weight` is its prior odds among a state's moves."""

    steps: tuple[str, ...]
    target: Hashable
    weight: float = 1.0


class Task(ABC):
    """A state is any hashable value. Only training runs this code: a model stores the graph."""

    start: Hashable

    @abstractmethod
    def moves(self, state: Any) -> Iterable[Move]:
        """The legal operators in a state. All of a task's operators have as many steps."""

    def states(self) -> Iterable[Hashable]:
        """States to include besides those that can be reached from the start."""
        return ()

    def is_final(self, state: Any) -> bool:
        """Whether an episode may end here."""
        return True

    def describe(self, state: Any) -> str:
        """The state in words, for tutors and the monitor."""
        return str(state)

    def progress(self, state: Any) -> float | None:
        """How much of the task is done, from 0 to 1."""
        return None

    def edge_weights(self, space: "StateSpace", mean_turns: float) -> "Floats":
        """Prior odds of each edge, for a person who takes `mean_turns` operators an episode."""
        return space.weight
