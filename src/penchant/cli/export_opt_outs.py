"""Reading a file of people who have opted out, in any form that a users file may take."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from penchant.errors import InputError, UnknownNameError
from penchant.intake import AmbiguityError
from penchant.intake.cells import LINE, LINES
from penchant.intake.files import SourceFile
from penchant.intake.formats import read_cells
from penchant.intake.headers import is_header, map_columns
from penchant.intake.raw import refusing_damage
from penchant.schemas.columns import USER_ID
from penchant.schemas.ids import as_ids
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
    names, columns = _read(file, customers)
    if not names:
        raise file.refusal("it is empty. If nobody has opted out, leave --opt-out off.")
    if column and not name:
        if not 1 <= int(column) <= len(columns):
            raise file.refusal(f"it has no column {column}, only {len(columns)}.")
        return columns[int(column) - 1]
    if is_header(file, names):
        try:
            return columns[map_columns(file, names)[USER_ID]]
        except AmbiguityError as error:
            raise InputError(f"{error.finding} {ASK}") from None
    if name:
        raise UnknownNameError.among(f"column in {path}", name, names)
    fitting = [each for each in columns if len(columns) == 1 or matches(each, customers).height]
    if len(fitting) != 1:
        raise file.refusal(f"{len(fitting) or 'none'} of its columns hold customers' ids. {ASK}")
    return fitting[0]


def _read(file: SourceFile, customers: pl.Series) -> tuple[list[str], list[pl.Series]]:
    """The header, and each column's distinct values."""
    try:
        names, rows = _rows(file)
    except AmbiguityError as error:
        if error.setting != "users.columns":
            raise InputError(f"{error.finding} Save the opt-outs as a file of their own.") from None
        (likely_names,) = error.choices.values()
        names, rows = _rows(_without_header(file, len(likely_names)))
    _refuse_lost_rows(file, rows, customers)
    header = names if is_header(file, names) else [""] * len(names)
    if file.format == "delimited" and any(header):
        # What stands above a header passes for a title, but in joined files it is opt-outs.
        _, rows = _rows(_without_header(file, len(names)))
    columns = (as_ids(rows[str(place)]).str.strip_chars() for place in range(len(names)))
    return names, [
        each.filter(~each.is_in(["", name])).unique(maintain_order=True)
        for each, name in zip(columns, header, strict=True)
    ]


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
