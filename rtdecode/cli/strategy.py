"""`rtdecode strategy`: simulate and fit the decision-strategy models."""

from pathlib import Path
from typing import Annotated

import typer

from rtdecode.cli.options import Jobs, Scheduler

app = typer.Typer(no_args_is_help=True, help="Infer decision strategies from choices.")


@app.command()
def simulate(
    out: Annotated[Path, typer.Argument(dir_okay=False, help="The choice table to write (TSV).")],
    model: Annotated[str, typer.Option(help="The model that plays.")] = "SPK-SR-NB-L",
    experiment: Annotated[
        int, typer.Option(min=1, max=2, help="1: two rules, long blocks. 2: three, short blocks.")
    ] = 2,
    subjects: Annotated[int, typer.Option(min=1, help="How many people.")] = 24,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Trials each.", show_default="465 or 950")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same table.")] = 0,
    fixed: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Fix a parameter, as in alpha_r=0.1."),
    ] = None,
) -> None:
    """Write a synthetic choice table, and the parameters behind it."""
    from rtdecode import strategy

    try:
        parameters = {name: float(value) for name, value in _pairs(fixed, "--set").items()}
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--set") from None
    simulation = strategy.simulate(
        model,
        experiment=experiment,
        subjects=subjects,
        trials=trials,
        seed=seed,
        parameters=parameters,
    )
    truth = simulation.save(out)
    print(f"Wrote synthetic choices of {simulation.model.name} to {out}, parameters to {truth}.")


@app.command()
def fit(
    table: Annotated[
        Path, typer.Argument(help="Columns: subject trial choice outcome, and feature_<option>.")
    ],
    out: Annotated[Path, typer.Option(file_okay=False, help="Folder for the tables and report.")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=YOURS", help="Name a column, as in choice=response or feature_a=size_a."
        ),
    ] = None,
    scale_features: Annotated[
        bool, typer.Option("--scale-features", help="For features measured in different units.")
    ] = False,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Fit every model to every person, and compare the models."""
    from rtdecode import strategy

    analysis = strategy.fit(
        table,
        columns=_pairs(column, "--column"),
        scale_features=scale_features,
        jobs=jobs,
        scheduler=scheduler,
    )
    analysis.save(out)
    print(analysis.summary())
    print(f"Wrote fits.tsv, comparison.tsv, factors.tsv and report.html to {out}.")


def _pairs(items: list[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for item in items or []:
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value):
            raise typer.BadParameter(f"{item!r} is not of the form a=b.", param_hint=option)
        pairs[name] = value
    return pairs
