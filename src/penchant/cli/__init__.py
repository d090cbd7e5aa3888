"""The penchant command. Each command imports what it needs when it runs, so help is instant."""

import io
import sys

import typer

from penchant.cli import export, init, lake, queries, queries_shop, run, up
from penchant.cli.terminal import logging_to_terminal, printable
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
    "Ask": (
        queries.recommend,
        queries.similar,
        queries.preferences,
        queries.explain,
        queries_shop.audience,
        queries_shop.segments,
        queries_shop.query,
        export.export,
    ),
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


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack a title's letters
    try:
        with logging_to_terminal():
            app(arguments, prog_name="penchant")
    except (PenchantError, PermissionError) as error:
        is_refusal = isinstance(error, RefusedError)
        print(printable(f"{error}" if is_refusal else f"Error: {error}"), file=sys.stderr)
        sys.exit(REFUSED if is_refusal else 1)
