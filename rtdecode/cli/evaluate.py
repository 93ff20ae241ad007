from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rtdecode import api
from rtdecode.cli.options import ConfigName, Jobs, Overrides, Scheduler, Sources, Tasks


class Control(StrEnum):
    SHUFFLED_LABELS = "shuffled-labels"
    NOISE = "noise"
    NOISE_WHEN_DECODING = "noise-when-decoding"


def command(
    sources: Sources,
    config: ConfigName = "generic",
    overrides: Overrides = None,
    as_json: Annotated[bool, Option("--json", help="Prints only JSON.")] = False,
    report: Annotated[Path | None, Option(metavar="HTML", help="Also writes a report.")] = None,
    control: Annotated[
        Control | None,
        Option(help="Spoils the imaging, which should leave the clicks-only result."),
    ] = None,
    task: Tasks = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Cross-validate, through the same engine as the live service."""
    import json

    from rtdecode.evaluation.tables import print_tables

    spoiled: Any = control and control.value
    result = api.evaluate(
        sources,
        config,
        overrides=overrides or (),
        task=task,
        control=spoiled,
        jobs=jobs,
        scheduler=scheduler,
    )
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print_tables(result)
    if report:
        from rtdecode.report.evaluation import write_evaluation_report

        write_evaluation_report(result, report)
