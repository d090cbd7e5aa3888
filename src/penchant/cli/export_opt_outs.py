"""Reading a file of people who have opted out, in any form that a users file may take."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from penchant.cli.terminal import say
from penchant.errors import InputError, UnknownNameError
from penchant.intake import AmbiguityError
from penchant.intake.cells import LINE, LINES
from penchant.intake.files import SourceFile
from penchant.intake.formats import read_cells
from penchant.intake.headers import is_header, map_columns
from penchant.intake.raw import refusing_damage
from penchant.schemas.columns import USER_ID
from penchant.schemas.ids import BLANKS, as_ids
from penchant.schemas.rules import FAULT
from penchant.schemas.sources import UserSource
from penchant.serving.opt_outs import matches

ASK = "Say which holds the customers' ids with --opt-out-column, by name or by number from 1."


def read_opt_outs(path: Path, column: str | None, customers: pl.Series) -> pl.Series:
    """The distinct ids in the file."""
    if not path.is_file():
        raise InputError(f"The opt-out file {path} does not exist.")
    name = None if column is None or column.isdecimal() else column
    file = SourceFile("users", UserSource(path=str(path), user_id=name), 0, path, str(path), ())
    names, columns, rows = _read(file, customers)
    if not names:
        raise file.refusal("it is empty. If nobody has opted out, leave --opt-out off.")
    if column and not name:
        place = int(column) - 1
        if not 0 <= place < len(columns):
            raise file.refusal(f"it has no column {column}, only {len(columns)}.")
    elif is_header(file, names):
        try:
            place = map_columns(file, names)[USER_ID]
        except AmbiguityError as error:
            raise InputError(f"{error.finding} {ASK}") from None
    elif name:
        raise UnknownNameError.among(f"column in {path}", name, names)
    else:
        place = _place_of_customers(file, columns, customers)
    _check_rows_without_id(file, rows, len(names), place, customers)
    return columns[place]


def _place_of_customers(file: SourceFile, columns: list[pl.Series], customers: pl.Series) -> int:
    fitting = [
        place
        for place, each in enumerate(columns)
        if len(columns) == 1 or matches(each, customers).height
    ]
    if len(fitting) != 1:
        raise file.refusal(f"{len(fitting) or 'none'} of its columns hold customers' ids. {ASK}")
    return fitting[0]


def _read(
    file: SourceFile, customers: pl.Series
) -> tuple[list[str], list[pl.Series], pl.DataFrame]:
    """The header, each column's distinct values, and the rows below the header."""
    try:
        names, rows = _rows(file)
    except AmbiguityError as error:
        if error.setting != "users.columns":
            raise InputError(f"{error.finding} Save the opt-outs as a file of their own.") from None
        (likely_names,) = error.choices.values()
        names, rows = _rows(_without_header(file, len(likely_names)))
    _refuse_lost_rows(file, rows, customers)
    header = names if is_header(file, names) else [""] * len(names)
    # What stands above a header passes for a title, but in joined files it is opt-outs.
    may_have_title = file.format == "delimited" and any(header)
    whole = _rows(_without_header(file, len(names)))[1] if may_have_title else rows
    cells = (_cells(whole, place) for place in range(len(names)))
    columns = [
        each.filter(~each.is_in(["", name])).unique(maintain_order=True)
        for each, name in zip(cells, header, strict=True)
    ]
    return names, columns, rows


def _cells(rows: pl.DataFrame, place: int) -> pl.Series:
    return as_ids(rows[str(place)]).str.strip_chars(BLANKS).fill_null("")


def _rows(file: SourceFile) -> tuple[list[str], pl.DataFrame]:
    with refusing_damage(file):
        try:
            cells = read_cells(file)
            batches = list(cells.batches)
        except UnicodeError:  # no setting gives this file's encoding
            raise file.refusal("it is not text in one encoding. Save it as UTF-8.") from None
    blank = pl.DataFrame(schema={str(place): pl.Null for place in range(len(cells.names))} | LINES)
    return cells.names, pl.concat([blank, *batches], how="diagonal_relaxed")


def _without_header(file: SourceFile, width: int) -> SourceFile:
    numbered = [f"column {place + 1}" for place in range(width)]
    return replace(file, source=file.source.model_copy(update={"columns": numbered}))


def _refuse_lost_rows(file: SourceFile, rows: pl.DataFrame, customers: pl.Series) -> None:
    """A malformed row, or one that a stray quote has made part of the cell above."""
    below = pl.selectors.string().str.extract(r"(?s)\n(.*)").str.extract_all(r"[^,;|\s]+")
    swallows = pl.any_horizontal(
        below.list.eval(pl.element().is_in(customers.implode())).list.any()
    )
    fault = pl.coalesce(FAULT, pl.when(swallows).then(pl.lit("a quote is not closed")))
    for problem, line in rows.select(fault, LINE).drop_nulls().head(1).rows():
        raise file.refusal(f"{problem}, so an opt-out could be missed.", line)


def _check_rows_without_id(
    file: SourceFile, rows: pl.DataFrame, width: int, place: int, customers: pl.Series
) -> None:
    """Some may be guests'. But an id may have slipped into another column, or all be missing."""
    cells, has_id = pl.DataFrame(_cells(rows, n) for n in range(width)), _cells(rows, place) != ""
    is_filled = cells.select(pl.any_horizontal(pl.all() != "")).to_series()
    names_someone = cells.select(pl.any_horizontal(pl.all().is_in(customers.implode()))).to_series()
    for line in rows[LINE].filter(~has_id & (names_someone if has_id.any() else is_filled))[:1]:
        raise file.refusal("the id is missing, so an opt-out could be missed.", line)
    if guests := (is_filled & ~has_id).sum():
        say(f"{file.name} has no id in {guests:,} of its rows, which opt out nobody.")
