"""The command line. Each subcommand has a file, and imports what is slow only when it runs."""

import importlib
import logging
import sys

import typer

from streams.errors import InputError

# In the order that --help lists them. Each module defines `command`, or `app` for a group.
COMMANDS = (
    "demo",
    "simulate",
    "fit",
    "decode",
    "evaluate",
    "serve",
    "watch",
    "replay",
    "control",
    "convert",
    "export",
    "check",
    "keys",
    "report",
    "strategy",
)


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Decode what a person in an MRI scanner is doing, live.")(lambda: None)
    for name in names:
        module = importlib.import_module(f"{__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def main() -> None:
    logging.basicConfig(format="%(message)s")
    for package in ("rtdecode", "replay", "streams"):
        logging.getLogger(package).setLevel(logging.INFO)
    chosen = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build_app(chosen or COMMANDS)(prog_name="rtdecode")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
