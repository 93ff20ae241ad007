"""The Imperfect Memory Model of a memory-game player, solved exactly.

The player opens a pair whose cards have both been seen when there is one, and otherwise a new
card. If the open card's partner has been seen, they go to it, unless they have forgotten where it
is: then they guess among the seen, unmatched cards. If it has not, they open another new card.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from rtdecode.arrays import Floats, Ints
from rtdecode.tasks.memory_game import CARDS, KINDS, Board, MemoryGame, Pile
from rtdecode.tasks.space import unroll

# For each kind, the numbers of unmatched pairs with no card, one card and both cards seen.
Knowledge = tuple[tuple[int, ...], ...]
NOTHING_SEEN: Knowledge = ((CARDS // 2, 0, 0),) * 2
FORGETTING = np.linspace(0, 1, 21)


class Turn(NamedTuple):
    steps: tuple[str, ...]
    after: Knowledge
    if_recalled: float
    if_forgotten: float

    def probability(self, forgetting: float) -> float:
        return (1 - forgetting) * self.if_recalled + forgetting * self.if_forgotten


@cache
def turns(known: Knowledge) -> list[Turn]:
    """Every turn that the player may take. A finished game has none."""
    if both_seen := sum(pairs[2] for pairs in known):
        return [
            turn
            for kind, pairs in enumerate(known)
            if pairs[2]
            for turn in _seek_partner(known, kind, "return", pairs[2] / both_seen)
        ]
    options: list[Turn] = []
    for kind, partner_seen, after, chance in _new_cards(known):
        seek = _seek_partner(after, kind, "first", chance)
        options += seek if partner_seen else _try_new_card(after, kind, chance)
    return options


def _new_cards(known: Knowledge) -> Iterator[tuple[int, int, Knowledge, float]]:
    unseen = sum(2 * pairs[0] + pairs[1] for pairs in known)
    for kind, pairs in enumerate(known):
        for seen in (0, 1):
            if pairs[seen]:
                yield kind, seen, _advance(known, kind, seen), (2 - seen) * pairs[seen] / unseen


def _seek_partner(known: Knowledge, kind: int, visit: str, chance: float) -> Iterator[Turn]:
    first = f"{KINDS[kind]}_{visit}"
    wrong = [pairs[1] + 2 * pairs[2] - 2 * (k == kind) for k, pairs in enumerate(known)]
    guess = chance / (sum(wrong) + 1)
    yield Turn((first, f"{KINDS[kind]}_return", "match"), _advance(known, kind, 2), chance, guess)
    for name, cards in zip(KINDS, wrong, strict=True):
        if cards:
            yield Turn((first, f"{name}_return", "nonmatch"), known, 0.0, guess * cards)


def _try_new_card(known: Knowledge, kind: int, chance: float) -> Iterator[Turn]:
    luck = chance / sum(2 * pairs[0] + pairs[1] for pairs in known)
    for second, partner_seen, after, second_chance in _new_cards(known):
        cards = f"{KINDS[kind]}_first", f"{KINDS[second]}_first"
        miss = chance * second_chance
        if second == kind and partner_seen:
            yield Turn((*cards, "match"), _advance(after, kind, 2), luck, luck)
            miss = luck * (known[kind][1] - 1)
        if miss:
            yield Turn((*cards, "nonmatch"), after, miss, miss)


def _advance(known: Knowledge, kind: int, stage: int) -> Knowledge:
    """Moves one pair on from `stage`. After the last stage it is matched, and leaves."""
    pairs = tuple(n - (i == stage) + (i == stage + 1) for i, n in enumerate(known[kind]))
    return (pairs, known[1]) if kind == 0 else (known[0], pairs)


def _pile(pairs: tuple[int, ...]) -> Pile:
    return Pile(CARDS - 2 * pairs[0] - pairs[1], CARDS - 2 * sum(pairs))


@cache
def _chain() -> tuple[Ints, Ints, Ints, Floats, int]:
    """Each turn's source, target, edge in the game and two probabilities; the number of edges."""
    space, boards = unroll(MemoryGame())
    names = [tuple(space.categories[c] for c in steps) for steps in space.operators]
    edges = zip(space.source.tolist(), space.operator.tolist(), strict=True)
    edge_of = {(boards[s], names[o]): e for e, (s, o) in enumerate(edges)}
    states: list[tuple[Knowledge, str | None]] = [(NOTHING_SEEN, None)]
    seen, rows = set(states), []
    for state in states:
        board = Board(_pile(state[0][0]), _pile(state[0][1]), state[1])
        for turn in turns(state[0]):
            miss = None if turn.steps[2] == "match" else turn.steps[1].split("_")[0]
            if (after := (turn.after, miss)) not in seen:
                seen.add(after)
                states.append(after)
            rows.append((state, after, edge_of[board, turn.steps], turn[2:]))
    number = {state: i for i, state in enumerate(states)}
    source, target, edge = np.array([(number[a], number[b], e) for a, b, e, _ in rows]).T
    chances = np.array([row[3] for row in rows])
    return source, target, edge, chances, len(space.source)


@cache
def _counts_by_forgetting() -> Floats:
    source, target, edge, chances, n_edges = _chain()
    n = int(target.max()) + 1
    counts = []
    for forgetting in FORGETTING:
        p = chances @ [1 - forgetting, forgetting]
        flow = sparse.csc_array((p, (target, source)), (n, n))
        visits = spsolve(sparse.eye_array(n, format="csc") - flow, np.eye(1, n)[0])
        counts.append(np.bincount(edge, visits[source] * p, n_edges))
    return np.maximum(counts, 0.0)


def expected_edge_counts(forgetting: float) -> Floats:
    """How often a game uses each edge of `MemoryGame`. Their sum is the mean number of turns."""
    nearness = np.maximum(0, 1 - abs(FORGETTING - forgetting) / FORGETTING[1])
    near = np.flatnonzero(nearness)
    return nearness[near] @ _counts_by_forgetting()[near]


@cache
def _mean_turns() -> Floats:
    return _counts_by_forgetting().sum(axis=1)


def forgetting_for(mean_turns: float) -> float:
    """The probability of forgetting at which games take `mean_turns` turns."""
    return float(np.interp(mean_turns, _mean_turns(), FORGETTING))
