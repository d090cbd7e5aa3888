"""Commands that look after a lake: its versions, its freshness and the people in it."""

import time
from dataclasses import asdict
from typing import Annotated

import typer

from penchant.cli.options import JsonOption, LakeOption, VersionOption, open_lake
from penchant.cli.terminal import print_json, print_table, say

SECONDS_FOR_THE_BROWSER = 15

WhyOption = Annotated[str, typer.Option(help="The reason, for the history.")]


def report(
    version: VersionOption = None,
    show: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
    lake: LakeOption = None,
) -> None:
    """Print where a version's HTML report is."""
    from penchant.lake.versions import open_version

    opened = open_version(open_lake(lake), version)
    say(str(opened.report))
    if show:
        path = opened.part(opened.report.name)
        typer.launch(path.absolute().as_uri())
        if path != opened.report:  # a copy from a store, which goes when this command ends
            time.sleep(SECONDS_FOR_THE_BROWSER)


def status(
    max_age: Annotated[
        str | None,
        typer.Option(metavar="36h", help="Fail if the data or the current version is older."),
    ] = None,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the current version and how fresh it and its data are."""
    from penchant.operations.status import parse_age, read_status

    found = read_status(open_lake(lake), None if max_age is None else parse_age(max_age))
    if as_json:
        print_json(asdict(found))
    else:
        say(str(found))
    raise typer.Exit(1 if found.stale else 0)


def versions(
    show_history: Annotated[
        bool, typer.Option("--history", help="Show who moved the pointer, when and why.")
    ] = False,
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the versions, oldest first."""
    from penchant.lake.pointer import history
    from penchant.operations.comparison import version_rows

    store = open_lake(lake)
    store.require()
    print_table(list(map(asdict, history(store))) if show_history else version_rows(store), as_json)


def compare(
    first: str,
    second: Annotated[str, typer.Argument(help="Default: the current version.")] = "current",
    lake: LakeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how two versions differ in data, metrics, lists and settings."""
    from penchant.lake.versions import open_version
    from penchant.operations.comparison import comparison_rows

    pair = (open_version(open_lake(lake), name) for name in (first, second))
    print_table(comparison_rows(*pair), as_json)


def promote(
    version: str,
    why: WhyOption = "promoted by hand",
    force: Annotated[bool, typer.Option("--force", help="Even if the gate refused it.")] = False,
    lake: LakeOption = None,
) -> None:
    """Make a version the current one."""
    from penchant.operations.publishing import promote_by_hand

    say(f"The current version is {promote_by_hand(open_lake(lake), version, why, force)}.")


def rollback(why: WhyOption = "rolled back by hand", lake: LakeOption = None) -> None:
    """Return to the version that was current before this one."""
    from penchant.lake import pointer

    say(f"The current version is {pointer.rollback(open_lake(lake), why)}.")


def forget(
    users: Annotated[list[str], typer.Argument(metavar="USER...")], lake: LakeOption = None
) -> None:
    """Erase people from everything in the lake, and keep them out of later runs."""
    from penchant.operations.forgetting import forget as erase

    for user, was_found in erase(open_lake(lake), users).items():
        was = "Erased" if was_found else "Found nothing stored about"
        say(f"{was} {user!r}. Later runs will leave that id out.")
