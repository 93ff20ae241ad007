from typing import Annotated

from typer import Option


def command(
    speed: Annotated[float, Option(min=0, help="Times real pace; 0 is as fast as it goes.")] = 10.0,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Simulate, fit, serve and replay a run, and show the tracked state."""
    from rtdecode.demo import run_demo

    run_demo(speed, seed)
