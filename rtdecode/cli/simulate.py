from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtdecode import api
from rtdecode.cli.options import Jobs


def command(
    out: Annotated[Path, Argument(help="A new or empty folder.")],
    subjects: Annotated[int, Option(help="People to simulate.")] = 3,
    seed: int = 0,
    runs: Annotated[int, Option(help="Runs for each person.")] = 4,
    games: Annotated[int, Option(help="Games in each run.")] = 2,
    whole_brain: Annotated[
        bool,
        Option(
            "--whole-brain/--regions", help="64×64×26 scans of a moving head, or 345 region means."
        ),
    ] = True,
    jobs: Jobs = -1,
) -> None:
    """Write a synthetic memory-game BIDS folder."""
    written = api.simulate(
        out, subjects, seed, runs=runs, games=games, whole_brain=whole_brain, jobs=jobs
    )
    print(f"Wrote {len(written)} synthetic runs to {out}")
