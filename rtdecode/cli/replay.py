"""`rtdecode replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rtdecode.cli.connection import DEFAULT_ADDRESS, Address, Key


def _pick(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="What to play")


def _fault(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Faults to rehearse")


def command(
    source: Annotated[
        Path,
        typer.Argument(help="A BOLD file, BIDS folder, recording, scanner export or choice table."),
    ],
    speed: Annotated[
        float, typer.Option(help="1 is real time, and 0 is as fast as the service accepts.")
    ] = 1.0,
    start: Annotated[
        float, typer.Option("--from", help="Send all before this many seconds at once.")
    ] = 0.0,
    model: Annotated[
        Path | None, typer.Option(help="Have the service load this model, or a recording's, first.")
    ] = None,
    to_folder: Annotated[
        Path | None, typer.Option(help="Write the volumes here, as a scanner would.")
    ] = None,
    volumes_only: Annotated[
        bool, typer.Option("--volumes-only", help="Play only the scanner. Your task does the rest.")
    ] = False,
    address: Address = DEFAULT_ADDRESS,
    key: Key = None,
    wait: Annotated[float, typer.Option(help="Seconds to wait for a silent service.")] = 60.0,
    subject: Annotated[str | None, _pick("Only this participant.")] = None,
    session: Annotated[str | None, _pick("Only this BIDS session.")] = None,
    task: Annotated[str | None, _pick("Only this BIDS task.")] = None,
    run: Annotated[str | None, _pick("Only this run of a BIDS folder or a recording.")] = None,
    events: Annotated[
        Path | None, _pick("A BOLD file's events, if not the ones beside it.")
    ] = None,
    series: Annotated[int | None, _pick("An export's series number, if it has several.")] = None,
    dummy_volumes: Annotated[int | None, _pick("Volumes to drop from an export's start.")] = None,
    column: Annotated[
        list[str] | None, _pick("Name a choice table's column, as in choice=response.")
    ] = None,
    delay: Annotated[float, _fault("Delay each message by up to this many seconds.")] = 0.0,
    loss: Annotated[float, _fault("The fraction of volumes to lose.")] = 0.0,
    click_loss: Annotated[float, _fault("The fraction of clicks to lose.")] = 0.0,
    duplicate: Annotated[float, _fault("The fraction of messages to send twice.")] = 0.0,
    reorder: Annotated[float, _fault("The fraction of messages to send out of order.")] = 0.0,
    seed: Annotated[int, _fault("The same seed gives the same faults.")] = 0,
) -> None:
    """Feed stored data to a running service, as the scanner and the task would."""
    from replay.faults import Faults
    from rtdecode.rehearsal import Pick, replay

    played = replay(
        source,
        address,
        key=key,
        speed=speed,
        start=start,
        model=model,
        pick=Pick(
            subject=subject,
            session=session,
            task=task,
            run=run,
            events=events,
            series=series,
            dummy_volumes=dummy_volumes,
            column=dict(pair.partition("=")[::2] for pair in column) if column else None,
        ),
        faults=Faults(delay, loss, click_loss, duplicate, reorder, seed),
        to_folder=to_folder,
        volumes_only=volumes_only,
        wait=wait,
    )
    typer.echo(
        f"Played {played.messages:,} messages, {played.volumes:,} of them volumes, "
        f"in {played.seconds:.1f} s."
    )
