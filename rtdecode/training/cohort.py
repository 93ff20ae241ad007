"""A data set's people, and the plan for a model of any one of them or of someone new."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from rtdecode.arrays import Ints
from rtdecode.parallel import parallel_map
from rtdecode.training.data import LabelledRun, Setup
from rtdecode.training.fit import Plan, summarise
from rtdecode.training.folds import fold_numbers
from rtdecode.training.group import Group, Summary
from streams.errors import InputError

# A group's model is calibrated on this many of its people at most, spread evenly through it.
CALIBRATION_PEOPLE = 8
# Below this many scans in all, starting worker processes takes longer than the work.
PARALLEL_ABOVE_SCANS = 20_000


class Cohort:
    def __init__(self, setup: Setup, runs: Iterable[LabelledRun]) -> None:
        self.setup = setup
        self.runs: dict[str, list[LabelledRun]] = defaultdict(list)
        for run in runs:
            self.runs[run.subject].append(run)
        self._summaries: dict[str, Summary] = {}
        if len(self.runs) > 1:
            n_scans = sum(len(run.weights) for run in chain(*self.runs.values()))
            small = n_scans < PARALLEL_ABOVE_SCANS or setup.config.imaging.method in ("lda", "none")
            calls = [(setup, own) for own in self.runs.values()]
            summaries = parallel_map(summarise, calls, "Fitting people", serial=small)
            self._summaries = dict(zip(self.runs, summaries, strict=True))

    def plan(self, subject: str | None) -> Plan:
        """For that person, or for someone new. A data set of one person gives that person's."""
        if subject is None:
            return self.plan_for_newcomer(list(self.runs))
        name = subject if subject in self.runs else subject.removeprefix("sub-")
        if name not in self.runs:
            raise InputError(
                f"No run is of subject {subject}. The subjects: {', '.join(self.runs)}."
            )
        others = [other for other in self.runs if other != name]
        return Plan(name, self.runs[name], self._group(others), sequences=self._sequences(others))

    def plan_for_newcomer(self, people: list[str]) -> Plan:
        if len(people) == 1:
            return Plan(people[0], self.runs[people[0]], None)
        sample = people[:: -(-len(people) // CALIBRATION_PEOPLE)]
        folds, inner = fold_numbers(sample), []
        if self.setup.config.imaging.method in ("auto", "response"):
            members = [
                [p for p in people if folds.get(p) != k] for k in sorted(set(folds.values()))
            ]
            inner = [Group([self._summaries[p] for p in kept]) for kept in members]
        runs = [run for person in sample for run in self.runs[person]]
        return Plan(None, runs, self._group(people), inner, self._sequences(people))

    def _group(self, people: list[str]) -> Group | None:
        return Group([self._summaries[person] for person in people]) if people else None

    def _sequences(self, people: list[str]) -> list[Ints]:
        paced = self.setup.config.scan_paced
        return [run.category for person in people for run in self.runs[person]] if paced else []
