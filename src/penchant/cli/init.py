"""`penchant init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.cli.terminal import print_table, say
from penchant.errors import InputError
from penchant.schemas.layers import SETTINGS_FILE

if TYPE_CHECKING:
    from penchant.schemas.quality import Quality


def init(
    events: Annotated[
        list[str], typer.Argument(help="Purchases or ratings: files, folders or globs.")
    ],
    items: Annotated[str | None, typer.Option(metavar="FILE", help="The catalogue.")] = None,
    users: Annotated[str | None, typer.Option(metavar="FILE", help="The customers.")] = None,
    config: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write.")
    ] = SETTINGS_FILE,
    force: Annotated[bool, typer.Option("--force", help="Replace it if it exists.")] = False,
) -> None:
    """Read these files, show what was understood, and write a commented settings file."""
    if config.is_dir():
        raise InputError(f"{config} is a folder. Name a file, such as {config / SETTINGS_FILE}.")
    if config.exists() and not force:
        raise InputError(f"{config} exists. Use --force to replace it, or --config for another.")
    from penchant.intake.survey import Survey

    given: dict[str, list] = {"events": events, "items": [items], "users": [users]}
    survey = Survey(
        {table: [{"path": each} for each in paths] for table, paths in given.items() if all(paths)}
    )
    quality = survey.read()
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(survey.settings_file(quality, config.parent), encoding="utf-8")
    _show(quality)
    for question in survey.questions:
        if question.is_suggestion:
            say(f"\nCheck: {question.finding} Correct the guess in {question.setting}.")
        else:
            say(f"\nChoose: {question}")
    is_open = not all(question.is_suggestion for question in survey.questions)
    command = "penchant run" + ("" if config == SETTINGS_FILE else f" --config {config}")
    if is_open:
        say("\nThe figures above assume the first choice.")
    say(f"\nWrote {config}. {'Choose there, then' if is_open else 'Next,'} run: {command}")


def _show(quality: "Quality") -> None:
    layouts: dict[tuple[str, str], list[str]] = {}
    for file in quality.inputs:
        columns = ", ".join(
            ours if ours == theirs else f"{ours} = {theirs}"
            for ours, theirs in file.reading.columns.items()
        )
        layouts.setdefault((file.table, columns or "(empty)"), []).append(file.name)
    for (table, columns), names in layouts.items():
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        say(f"{table.capitalize()} in {names[0]}{more}: {columns}")
    say()
    for table, rows in quality.rows.items():
        say(f"{table.capitalize()}: {rows}")
        for reason, count in rows.set_aside.items():
            say(f"  {count:,} set aside: {reason}")
    _show_profile(quality)
    further = [
        {
            "table": each.table,
            "column": each.name,
            "used": each in quality.attributes,
            "note": each.note,
        }
        for each in quality.attributes + quality.left_out
    ]
    if further:
        say()
        print_table(further)
    for check in quality.checks:
        if check.result != "passed":
            lead = "This would stop a run" if check.result == "failed" else "Note"
            say(f"\n{lead}: {check.finding}")


def _show_profile(quality: "Quality") -> None:
    profile = quality.profile
    say(f"Users: {profile.users:,}; items: {profile.items:,}; returns: {profile.returns:,}")
    if profile.rating_scale:
        low, high = profile.rating_scale
        say(f"Ratings: from {low:g} to {high:g}, on {profile.rated_share:.0%} of events")
    else:
        say("Ratings: none")
    dates = (
        profile.first_event and f"{profile.first_event:%Y-%m-%d} to {profile.last_event:%Y-%m-%d}"
    )
    say(f"Dates: {dates or 'none'}")
