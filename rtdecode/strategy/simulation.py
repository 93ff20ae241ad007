"""Synthetic learners: any model playing either experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from replay.tables import write_table
from rtdecode.strategy.decision import choice_probabilities
from rtdecode.strategy.likelihood import sensory_traces
from rtdecode.strategy.models import ALPHA_R, ALPHA_S, PARAMETERS, StrategyModel, model_named
from rtdecode.strategy.parameters import named_values, parameter_names, with_values
from rtdecode.strategy.reward import reward_memory, reward_trace
from rtdecode.strategy.table import MAX_TRIALS, write_choices
from rtdecode.strategy.tasks import EXPERIMENTS, Schedule
from rtdecode.strategy.trials import Trials
from streams.errors import InputError

MAX_TOTAL_TRIALS = 800_000  # Their table stays within the size that can be read back.

# Each learner's parameters are drawn evenly from these.
RANGES = {
    "alpha_s": (0.3, 0.6),
    "kappa_s": (0.5, 2.0),
    "alpha_r": (0.05, 0.15),
    "kappa_r": (2.0, 5.0),
    "lapse": (0.05, 0.2),
}
LOG_BIAS_RANGE = (-0.7, 0.7)


@dataclass(frozen=True)
class Simulation:
    model: StrategyModel
    people: dict[str, Trials]
    parameters: dict[str, np.ndarray]

    def save(self, path: str | Path) -> Path:
        """Writes the choice table, and beside it the true parameters, whose path it returns."""
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_choices(path, self.people)
        options = next(iter(self.people.values())).options
        rows = (
            (subject, self.model.name, *named_values(self.model, vector, options).values())
            for subject, vector in self.parameters.items()
        )
        truth = path.with_name(f"{path.stem}_parameters.tsv")
        write_table(truth, ["subject", "model", *parameter_names(options)], rows)
        return truth


def simulate(
    model: str = "SPK-SR-NB-L",
    *,
    experiment: int = 2,
    subjects: int = 24,
    trials: int | None = None,
    seed: int = 0,
    parameters: Mapping[str, float] | None = None,
) -> Simulation:
    """`parameters` fixes some by name, for everyone. The rest are drawn for each person."""
    player = model_named(model)
    if experiment not in EXPERIMENTS:
        raise InputError(f"There is no experiment {experiment}. Choose 1 or 2.")
    options, usual_trials, schedule = EXPERIMENTS[experiment]
    trials = usual_trials if trials is None else trials
    if not (0 < trials <= MAX_TRIALS and 0 < subjects * trials <= MAX_TOTAL_TRIALS):
        raise InputError(
            f"Cannot simulate {subjects:,} people with {trials:,} trials each. The limits are "
            f"{MAX_TRIALS:,} trials a person, and 1 to {MAX_TOTAL_TRIALS:,} in all."
        )
    ranges = np.array([*map(RANGES.get, PARAMETERS), *[LOG_BIAS_RANGE] * (len(options) - 1)])
    simulation = Simulation(player, {}, {})
    for number in range(1, subjects + 1):
        rng = np.random.default_rng([seed, number])
        drawn = player.restrict(rng.uniform(*ranges.T))
        vector = with_values(player, drawn, options, parameters or {})
        simulation.parameters[str(number)] = vector
        simulation.people[str(number)] = play(player, vector, options, schedule(trials, rng), rng)
    return simulation


def play(
    model: StrategyModel,
    parameters: np.ndarray,
    options: tuple[str, ...],
    schedule: Schedule,
    rng: np.random.Generator,
) -> Trials:
    n_trials = len(schedule.features)
    features = schedule.features.round(4)  # As written to the table.
    choices, outcomes = np.zeros(n_trials, dtype=int), np.zeros(n_trials)
    trials = Trials(options, choices, outcomes, features)
    sensory = sensory_traces(model, trials, parameters[[ALPHA_S]])[0, 0]
    reward = np.zeros((len(options), 1))
    rate, memory = parameters[[ALPHA_R]], reward_memory(1, len(options))
    for t, (pick, luck) in enumerate(rng.random((n_trials, 2))):
        now = slice(t, t + 1)
        chances = choice_probabilities(sensory[:, now], reward, parameters[:, None])
        choices[t] = chances[:-1].cumsum().searchsorted(pick)
        outcomes[t] = luck < schedule.success_chances[t, choices[t]]
        reward = reward_trace(choices[now], outcomes[now], rate, memory)[0, 0, :, 1:]
    return trials
