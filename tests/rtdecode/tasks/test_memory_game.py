from functools import cache

import numpy as np
import pytest

from replay.bids import find_runs
from rtdecode.tasks.imperfect_memory import expected_edge_counts, forgetting_for
from rtdecode.tasks.memory_game import MemoryGame
from rtdecode.tasks.space import unroll
from streams.errors import InputError

SPACE, STATES = unroll(MemoryGame())


def numbers(labels):
    return np.array([SPACE.categories.index(label) for label in labels])


def test_the_state_space_has_the_counts_that_the_rules_give():
    assert (len(STATES), len(set(SPACE.descriptions))) == (1875, 625)
    assert (len(SPACE.operators), len(SPACE.source)) == (24, 28_200)
    assert sum(STATES[source].last_miss is None for source in SPACE.source) == 9400


def test_the_number_of_paths_without_loops():
    game = MemoryGame()

    @cache
    def paths(board):
        onward = [move.target._replace(last_miss=None) for move in game.moves(board)]
        return game.is_final(board) + sum(paths(target) for target in onward if target != board)

    assert paths(game.start) == 2_429_646_032_786_307_986


@pytest.mark.parametrize(("forgetting", "turns"), [(0, 12.39), (0.07, 12.7), (0.92, 25.0)])
def test_mean_turns_of_the_imperfect_memory_model(forgetting, turns):
    assert expected_edge_counts(forgetting).sum() == pytest.approx(turns, abs=0.03)
    assert forgetting_for(turns) == pytest.approx(forgetting, abs=0.01)


def test_every_game_of_the_cohort_is_a_legal_path_to_the_end(data):
    ends = []
    for run in find_runs(data / "memory-cohort"):
        events = run.events(labels=True)
        for episode in np.unique(events.episode):
            edges = SPACE.path(numbers(events.label)[events.episode == episode])
            ends.append(SPACE.final[SPACE.target[edges[-1]]])
    assert ends == [True] * 252


def test_an_illegal_turn_is_named():
    game = ["math_first", "math_first", "nonmatch", "verbal_return", "math_first", "nonmatch"]
    with pytest.raises(InputError, match=r"no \[verbal_return, math_first, nonmatch\] at step 4"):
        SPACE.path(numbers(game))
