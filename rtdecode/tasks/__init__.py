"""Tasks: the states a person passes through, and the operators that lead between them."""

from rtdecode.tasks.base import Move, Task
from rtdecode.tasks.space import StateSpace

__all__ = ["Move", "StateSpace", "Task"]
