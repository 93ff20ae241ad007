"""The memory game of Anderson et al. (2012): 8 math and 8 verbal cards, three clicks a turn."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from rtdecode.arrays import Floats
from rtdecode.tasks.base import Move, Task
from rtdecode.tasks.space import StateSpace

KINDS = ("math", "verbal")
CARDS = 8


class Pile(NamedTuple):
    """How many cards of one kind have been visited, and how many of those are matched."""

    visited: int
    matched: int


class Board(NamedTuple):
    math: Pile
    verbal: Pile
    last_miss: str | None  # the kind of the last turn's second card, unless that turn matched


PILES = [Pile(v, m) for v in range(CARDS + 1) for m in range(0, v + 1, 2)]


class MemoryGame(Task):
    start = Board(Pile(0, 0), Pile(0, 0), None)

    def states(self) -> Iterator[Board]:
        return (Board(*state) for state in product(PILES, PILES, (None, *KINDS)))

    def moves(self, state: Board) -> list[Move]:
        return _moves(state.math, state.verbal)

    def is_final(self, state: Board) -> bool:
        return state.math.matched == state.verbal.matched == CARDS

    def describe(self, state: Board) -> str:
        piles = zip(KINDS, state[:2], strict=True)
        return "; ".join(f"{kind}: {p.visited} seen, {p.matched} matched" for kind, p in piles)

    def progress(self, state: Board) -> float:
        return (state.math.matched + state.verbal.matched) / (2 * CARDS)

    def edge_weights(self, space: StateSpace, mean_turns: float) -> Floats:
        # SciPy's sparse solver is slow to import, and only training needs it.
        from rtdecode.tasks.imperfect_memory import expected_edge_counts, forgetting_for

        return expected_edge_counts(forgetting_for(mean_turns))


@cache
def _moves(math: Pile, verbal: Pile) -> list[Move]:
    moves = []
    for cards in product(product(KINDS, ("first", "return")), repeat=2):
        piles = {"math": math, "verbal": verbal}
        if any(
            cards.count((kind, "first")) > CARDS - pile.visited
            or cards.count((kind, "return")) > pile.visited - pile.matched
            for kind, pile in piles.items()
        ):
            continue
        for kind, visit in cards:
            piles[kind] = Pile(piles[kind].visited + (visit == "first"), piles[kind].matched)
        names = tuple(f"{kind}_{visit}" for kind, visit in cards)
        kind = cards[1][0]
        same_kind = cards[0][0] == kind
        if not (same_kind and piles[kind].matched == CARDS - 2):
            moves.append(Move((*names, "nonmatch"), Board(piles["math"], piles["verbal"], kind)))
        if same_kind:
            piles[kind] = Pile(piles[kind].visited, piles[kind].matched + 2)
            moves.append(Move((*names, "match"), Board(piles["math"], piles["verbal"], None)))
    return moves
