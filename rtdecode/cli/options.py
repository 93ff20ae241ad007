"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[
    list[Path], Argument(metavar="BIDS...", help="BIDS folders, BOLD files or recordings.")
]
ConfigName = Annotated[str, Option("--config", help="A preset's name or a TOML file.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Overrides a key of the config.")
]
Tasks = Annotated[
    list[str] | None, Option("--task", help="Uses only this BIDS task's runs. May be repeated.")
]
Jobs = Annotated[int, Option(help="Cores to use; -1 is all of them.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Runs on this Dask scheduler.")]
