"""What is kept of each person's training runs, and what a group of them says about someone else."""

from collections.abc import Sequence
from dataclasses import dataclass

from rtdecode.arrays import Floats
from rtdecode.training.lda import CaseSums
from rtdecode.training.response import GroupResponse, PersonResponse
from rtdecode.training.sums import total
from rtdecode.training.timing import DurationSums, group_timing
from rtdecode.training.transitions import MoveSums


@dataclass
class Summary:
    """`looks` counts the steps of each category (row) that looked like each other (column)."""

    moves: MoveSums
    durations: DurationSums
    looks: Floats
    cases: CaseSums | None = None
    response: PersonResponse | None = None


class Group:
    def __init__(self, people: Sequence[Summary]) -> None:
        self.n_people = len(people)
        self.moves = total(person.moves for person in people)
        self.durations = total(person.durations for person in people)
        self.timing = group_timing([person.durations for person in people])
        self.looks = sum(person.looks for person in people)
        cases = [person.cases for person in people if person.cases]
        self.cases = total(cases) if cases else None
        responses = [person.response for person in people if person.response]
        self.response = GroupResponse(responses) if responses else None
