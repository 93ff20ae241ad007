"""Tasks that need no code: a list of categories, or a graph in TOML."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rtdecode.config import TaskSettings
from rtdecode.tasks.base import Move, Task
from streams.errors import InputError

MAX_ONCE_CATEGORIES = 16


class AnyOrder(Task):
    """Any category may follow any other. The state is the latest one."""

    start = None

    def __init__(self, categories: Sequence[str]) -> None:
        self._moves = [Move((name,), name) for name in categories]

    def moves(self, state: str | None) -> list[Move]:
        return self._moves

    def describe(self, state: str | None) -> str:
        return "start" if state is None else f"after {state}"


class OncePerEpisode(Task):
    """Each category occurs exactly once. The state is a bit mask of those that have."""

    start = 0

    def __init__(self, categories: Sequence[str]) -> None:
        if len(categories) > MAX_ONCE_CATEGORIES:
            raise InputError(
                f"task.once_per_episode takes at most {MAX_ONCE_CATEGORIES} categories, "
                f"and there are {len(categories)}."
            )
        self._bits = {name: 1 << i for i, name in enumerate(categories)}

    def moves(self, state: int) -> Iterator[Move]:
        return (Move((name,), state | bit) for name, bit in self._bits.items() if not state & bit)

    def is_final(self, state: int) -> bool:
        return state.bit_count() == len(self._bits)

    def describe(self, state: int) -> str:
        done = [name for name, bit in self._bits.items() if state & bit]
        return f"done: {', '.join(done)}" if done else "start"

    def progress(self, state: int) -> float:
        return state.bit_count() / len(self._bits)


class GraphTask(Task):
    def __init__(self, settings: TaskSettings) -> None:
        if not settings.edges:
            raise InputError('A task of kind "graph" needs task.edges.')
        self.start = settings.start or settings.edges[0].source
        self._final = set(settings.final)
        self._moves: dict[str, list[Move]] = defaultdict(list)
        for edge in settings.edges:
            steps = (edge.steps,) if isinstance(edge.steps, str) else tuple(edge.steps)
            self._moves[edge.source].append(Move(steps, edge.target, edge.weight))
        targets = {edge.target for edge in settings.edges}
        if self.start not in self._moves:
            raise InputError(f'task.start is "{self.start}", but no edge leads from it.')
        if stranded := (self._final | set(self._moves)) - targets - {self.start}:
            raise InputError(f'No edge leads to the state "{min(stranded)}". Is it misspelt?')
        if self._final and (stuck := targets - set(self._moves) - self._final):
            raise InputError(f'The state "{min(stuck)}" is not final, and no edge leaves it.')

    def moves(self, state: str) -> list[Move]:
        return self._moves.get(state, [])

    def is_final(self, state: str) -> bool:
        return not self._final or state in self._final
