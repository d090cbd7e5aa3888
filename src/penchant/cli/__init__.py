"""The penchant command. Each command imports what it needs when it runs, so help is instant."""

import logging
import sys

import typer

from penchant.cli import init, lake, run, up
from penchant.errors import PenchantError, RefusedError

REFUSED = 3

app = typer.Typer(
    help="Recommendations and category preferences from a shop's purchase and rating exports.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

PANELS = {
    "Run": (run.demo, init.init, run.run, up.up),
    "Look after": (
        lake.report,
        lake.status,
        lake.versions,
        lake.compare,
        lake.promote,
        lake.rollback,
        lake.forget,
    ),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    from penchant.cli.terminal import printable

    logger = logging.getLogger("penchant")
    logger.setLevel(logging.INFO)
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    try:
        app(prog_name="penchant")
    except RefusedError as refusal:
        print(printable(str(refusal)), file=sys.stderr)
        sys.exit(REFUSED)
    except (PenchantError, PermissionError) as error:
        sys.exit(f"Error: {printable(str(error))}")
