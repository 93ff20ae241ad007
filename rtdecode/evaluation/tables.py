"""An evaluation as tables in the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rtdecode.evaluation.playback import STAGES
from rtdecode.evaluation.results import Evaluation


def print_tables(result: Evaluation) -> None:
    console = Console(markup=False, highlight=False)

    scored = {stage for stage in STAGES if len(result.rows(stage))}

    def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for i, name in enumerate(header):
            table.add_column(Text(name), justify="right" if i else "left", overflow="fold")
        for row in rows:
            table.add_row(*(Text(str(cell)) for cell in row))
        console.print(Text(title, style="bold"), table)

    def by_stage(name: str, values: dict[str, float], form: str) -> list[str]:
        return [
            name,
            *(
                format(values[stage], form) if stage in scored & set(values) else ""
                for stage in STAGES
            ),
        ]

    stages = [
        by_stage("Accuracy", result.accuracy, ".1%"),
        by_stage("Accuracy from clicks alone", result.clicks_only, ".1%"),
        by_stage("State exactly right", result.state_accuracy, ".1%"),
        by_stage("Calibration error", result.calibration_error, ".3f"),
        by_stage("Seconds after onset", result.delay, ".1f"),
    ]
    show(f"{result.steps:,} steps, leaving out one {result.leave_out}", ["", *STAGES], stages)
    for title, shares in (
        ("Sources, offline", result.sources),
        ("Single scans, by training data", result.single_scan),
    ):
        if shares:
            show(
                title, ["", "accuracy"], [(name, f"{share:.1%}") for name, share in shares.items()]
            )
    numbered = [f"{i} {name}" for i, name in enumerate(result.categories, 1)]
    counts = [[name, *row] for name, row in zip(numbered, result.confusion(), strict=True)]
    header = ["true", *map(str, range(1, len(numbered) + 1))]
    show("Confusion: smoothed labels across", header, counts)
    if result.leave_out == "person":
        rows = [(number, f"{share:.1%}") for number, share in result.by_episode().items()]
        show("A new person's episodes in order", ["episode", "smoothed"], rows)
    show("Imaging evidence used", ["", "folds"], result.notes.most_common())
