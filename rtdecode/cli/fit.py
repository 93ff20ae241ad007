from pathlib import Path
from typing import Annotated

from typer import Option

from rtdecode import api
from rtdecode.cli.options import ConfigName, Jobs, Overrides, Scheduler, Sources, Tasks
from streams.errors import InputError


def command(
    sources: Sources,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    config: ConfigName = "generic",
    subject: Annotated[str | None, Option(help="Weights the model to this person.")] = None,
    overrides: Overrides = None,
    task: Tasks = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Train a model on labelled runs."""
    from rtdecode.model import is_model

    if out.exists() and out.stat().st_size and not is_model(out):
        raise InputError(f"{out} exists and is not a model, so it is kept. Choose another --out.")
    model = api.fit(
        sources,
        config,
        subject,
        overrides=overrides or (),
        task=task,
        jobs=jobs,
        scheduler=scheduler,
    )
    model.save(out)
    print(*model.notes, sep="\n", end="\n" * bool(model.notes))
    print(
        f"Wrote {out}: {len(model.categories)} categories, {model.space.n_regions} regions, "
        f"{len(model.states.descriptions):,} states, TR {model.tr:g} s."
    )
