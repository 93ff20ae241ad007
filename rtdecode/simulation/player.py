"""A synthetic player's turns and click times, with the statistics that the paper reports."""

from typing import NamedTuple

import numpy as np

from replay.events import Events
from rtdecode.tasks.imperfect_memory import NOTHING_SEEN, turns

FIXATION_SECONDS = 16.0
FORGETTING_RANGE = (0.07, 0.92)
# Mean seconds on a card, and the ratios between the levels of each of the paper's other factors.
VISIT_SECONDS = {"first": 6.33, "return": 2.05}
MATH_RATIO, FIRST_CARD_RATIO, FAILURE_RATIO = 4.85 / 3.53, 4.66 / 3.72, 5.18 / 3.20
BETWEEN_TURNS_SECONDS = {"nonmatch": 1.12, "match": 1.42}
# A log-normal time with this width has a standard deviation near its mean.
LOG_WIDTH = 0.75
SECONDS_RANGE = (0.2, 60.0)


class Player(NamedTuple):
    forgetting: float
    pace: float
    math_ratio: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Player":
        least, most = FORGETTING_RANGE
        forgetting = least + (most - least) * rng.beta(1.4, 1.4)
        return cls(forgetting, rng.lognormal(-0.04, 0.28), MATH_RATIO * rng.lognormal(0, 0.25))

    def play(self, n_games: int, rng: np.random.Generator) -> Events:
        """One run. A fixation period comes before each game."""
        labels: list[str] = []
        onsets, durations, episodes, now = [], [], [], 0.0
        for game in range(n_games):
            now += FIXATION_SECONDS
            known = NOTHING_SEEN
            while options := turns(known):
                turn = options[
                    rng.choice(len(options), p=[t.probability(self.forgetting) for t in options])
                ]
                known = turn.after
                for slot, label in enumerate(turn.steps):
                    seconds = self._mean_seconds(label, slot, turn.steps[-1])
                    seconds *= rng.lognormal(-(LOG_WIDTH**2) / 2, LOG_WIDTH)
                    labels.append(label)
                    episodes.append(game)
                    onsets.append(round(now, 3))
                    durations.append(round(float(np.clip(seconds, *SECONDS_RANGE)), 3))
                    now += durations[-1]
        return Events(np.array(onsets), np.array(durations), labels, np.array(episodes))

    def _mean_seconds(self, label: str, slot: int, outcome: str) -> float:
        if label in BETWEEN_TURNS_SECONDS:
            return BETWEEN_TURNS_SECONDS[label]
        kind, visit = label.split("_")
        seconds = VISIT_SECONDS[visit] * self.pace
        for ratio, is_slower in (
            (self.math_ratio, kind == "math"),
            (FIRST_CARD_RATIO, slot == 0),
            (FAILURE_RATIO, outcome == "nonmatch"),
        ):
            seconds *= 2 * (ratio if is_slower else 1) / (1 + ratio)
        return seconds
