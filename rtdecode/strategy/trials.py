"""Choices as the models see them."""

from typing import NamedTuple

import numpy as np

from streams.messages import Choice

MISSED = -1


class Trials(NamedTuple):
    """One person's trials in order: option indices [T], outcomes [T] and features [T, N]."""

    options: tuple[str, ...]
    choices: np.ndarray
    outcomes: np.ndarray
    features: np.ndarray | None = None

    def answered(self) -> "Trials":
        kept = self.choices != MISSED
        features = None if self.features is None else self.features[kept].astype(float)
        choices, outcomes = self.choices[kept].astype(int), self.outcomes[kept].astype(float)
        return Trials(self.options, choices, outcomes, features)

    def messages(self) -> list[Choice]:
        """The trials as a task would send them."""
        messages = [Choice(options=list(self.options)) for _ in self.choices]
        for t in np.flatnonzero(self.choices != MISSED):
            messages[t].choice = self.options[self.choices[t]]
            messages[t].outcome = float(self.outcomes[t])
            if self.features is not None:
                shown = self.features[t].tolist()
                messages[t].features = dict(zip(self.options, shown, strict=True))
        return messages
