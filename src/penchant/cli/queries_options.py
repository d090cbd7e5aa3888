"""What the commands that ask questions share."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from penchant.cli.terminal import print_table, printable
from penchant.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from penchant.serving.model import Model
    from penchant.serving.questions import Choice


def several(metavar: str, text: str) -> Any:
    """An option that may be given more than once."""
    return typer.Option(metavar=metavar, help=f"{text} Repeatable.")


Texts = list[str] | None
CategoryOption = Annotated[Texts, several("NAME", "Only items of this category.")]
ItemOption = Annotated[Texts, several("ID", "Only this item.")]
WhereOption = Annotated[Texts, several("COLUMN=VALUE", "Only items with this value.")]
TitleOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Only items with this in their title.")
]
SizeOption = Annotated[int | None, typer.Option(min=1, help="The most customers in the audience.")]
LeastScoreOption = Annotated[
    float | None, typer.Option(help="Only customers with this score; the average one has 1.")
]
NewBuyersOption = Annotated[
    bool, typer.Option("--new-buyers", help="Only customers who have bought none of the items.")
]


def open_model(lake: str | None, version: str | None) -> "Model":
    from penchant import load
    from penchant.schemas.layers import lake_folder

    return load(lake_folder(lake), version)


def choice_of(category: Texts, item: Texts, where: Texts, title_matches: str | None) -> "Choice":
    return {
        "category": category or None,
        "item": item or None,
        "where": assignments(where, "--where"),
        "title_matches": title_matches,
    }


def assignments(texts: Texts, option: str) -> dict[str, list[str]]:
    """Each name with the values given for it."""
    found: dict[str, list[str]] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise InputError(f"{option} is written like NAME=VALUE, not {text!r}.")
        found.setdefault(name, []).append(value)
    return found


def single_assignments(texts: Texts, option: str) -> dict[str, str]:
    found = assignments(texts, option)
    for name, values in found.items():
        if len(set(values)) > 1:
            raise InputError(f"{option} gives {name} several values: {', '.join(values)}.")
    return {name: values[0] for name, values in found.items()}


def remark(text: str) -> None:
    """Beside the answer, so that piped output stays clean."""
    print(printable(text), file=sys.stderr)


def show(table: "pl.DataFrame", as_json: bool, title: str, columns: Iterable[str]) -> None:
    """Every column as JSON; for a person, those of `columns` that hold anything."""
    if as_json:
        return print_table(table.to_dicts(), as_json)
    filled = [name for name in columns if name in table and table[name].count()]
    return print_table(table.select(filled).to_dicts(), title=title)
