"""What clicks alone say: durations, how often each category occurs, and which look alike."""

from collections.abc import Sequence

import numpy as np

from rtdecode.arrays import Floats
from rtdecode.evidence.operators import OperatorEvidence
from rtdecode.evidence.timing import Timing
from rtdecode.training.data import LabelledRun, Setup, known_looks, per_run
from rtdecode.training.group import Group
from rtdecode.training.timing import duration_sums, flat_timing, kernel_timing, pooled_timing

LOOKALIKE_ITERATIONS = 6
STARTING_LOOKALIKE = 0.03


class Behaviour:
    """Fitted to a person's `runs` and the group, or to the group alone."""

    def __init__(self, setup: Setup, runs: Sequence[LabelledRun], group: Group | None) -> None:
        self._setup, self._group = setup, group
        n = setup.n_categories
        self.looks = sum((_look_counts(run) for run in runs), np.zeros((n, n)))
        self.own = duration_sums(setup, runs) if runs else None
        self.timing = self._timing()
        counts = (self.own.counts if self.own else 0) + (group.durations.counts if group else 0)
        possible = np.zeros((setup.contexts.max() + 1, n))
        possible[setup.contexts, setup.states.operators.T] = 1
        looks = self.looks + (group.looks if group else 0) + np.eye(n)
        lookalikes = looks / looks.sum(axis=1, keepdims=True)
        self.evidence = OperatorEvidence(setup.states.operators, counts + possible, lookalikes)

    def guess(self, run: LabelledRun) -> Floats:
        """P(look | duration) of each step."""
        timing = self.timing.likelihoods(run.end - run.onset)
        return np.vstack(
            [self.evidence.looks_before_imaging(timing[steps]) for steps in run.episodes()]
        )

    def _timing(self) -> Timing:
        group, method = self._group, self._setup.config.timing.method
        sums = self.own or (group.durations if group else None)
        assert sums
        if method != "pooled":
            return kernel_timing(sums) if method == "kernel" else flat_timing(sums)
        if self.own:
            return pooled_timing(self.own, group.timing if group else None)
        assert group
        return group.timing.given(np.zeros_like(sums.counts), np.zeros_like(sums.totals))


def find_lookalikes(
    setup: Setup, runs: Sequence[LabelledRun], group: Group | None, imaging: Floats
) -> list[LabelledRun]:
    """The runs, with how each step really looked. `imaging` is held-out evidence for every step."""
    in_slot = setup.states.membership.max(axis=1)
    lookalikes = np.eye(setup.n_categories) + STARTING_LOOKALIKE * (in_slot.T @ in_slot)
    behaviour = Behaviour(setup, runs, group)
    for _ in range(LOOKALIKE_ITERATIONS):
        relabelled = []
        for run, evidence in zip(runs, per_run(imaging, runs), strict=True):
            joint = behaviour.evidence.joint(
                behaviour.timing.likelihoods(run.end - run.onset), evidence
            )
            looks = known_looks(run.category, setup.n_categories) @ lookalikes
            looks *= joint[np.arange(len(joint)), run.context]
            relabelled.append(run.looking(looks / looks.sum(axis=1, keepdims=True)))
        runs = relabelled
        behaviour = Behaviour(setup, runs, group)
        lookalikes = behaviour.evidence.lookalikes
    return list(runs)


def _look_counts(run: LabelledRun) -> Floats:
    labelled = run.category >= 0
    return np.eye(run.looks.shape[1])[run.category[labelled]].T @ run.looks[labelled]
