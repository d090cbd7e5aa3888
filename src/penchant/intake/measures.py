"""Ratings, quantities and times that were not plain, read with all like files in view."""

import numpy as np
import polars as pl

from penchant.errors import InputError
from penchant.intake.dates import parse_times
from penchant.intake.errors import AmbiguityError, shown
from penchant.intake.masking import shown_cell
from penchant.intake.numbers import has_decimal_point, is_missing, parse_numbers, parse_words
from penchant.intake.readings import UndecidedError
from penchant.intake.tables import FILE, ROW, RawTable, as_written
from penchant.schemas.columns import EVENTS, RATING, TIMESTAMP, USER_ID
from penchant.schemas.quality import InputFile
from penchant.schemas.rules import unreadable
from penchant.schemas.sources import EventSource

TEXT = "text"


def read_measure(raw: RawTable, name: str) -> list[pl.Series]:
    """The column's values, and a flag on the rows whose cell could not be read."""
    values = raw.column(name, EVENTS[name])
    failed = pl.repeat(False, raw.height, eager=True).alias(unreadable(name))
    if not raw.has(as_written(name)):
        return [values, failed]
    cells = pl.DataFrame({TEXT: raw.column(as_written(name)), FILE: raw.file_of_rows()})
    cells = cells.with_row_index(ROW).drop_nulls()
    for files in _alike_files(raw):
        own = cells.filter(pl.col(FILE).is_in(files))
        if own.is_empty():
            continue
        try:
            parsed = _parse(own[TEXT], name, raw.files[files[0]], raw)
        except UndecidedError as doubt:
            row, file = own.filter(own[TEXT] == doubt.text).select(ROW, FILE).row(0)
            finding = f"{raw.place(row)}: the {name} {shown(doubt.text)} can be read in two ways."
            setting, position = f"events.{doubt.setting}", raw.files[file].source
            raise AmbiguityError(finding, setting, doubt.choices, position) from None
        unread = own.filter(parsed.is_null())
        unread = unread.filter(~is_missing(unread[TEXT]))
        values, failed = values.scatter(own[ROW], parsed), failed.scatter(unread[ROW], True)
        _refuse_wrong_column(raw, name, unread, values)
    return [values, failed]


def _alike_files(raw: RawTable) -> list[list[int]]:
    """Files with the same settings and headers come from one exporter, and write values alike."""
    groups: dict[str, list[int]] = {}
    for position, file in enumerate(raw.files):
        settings = raw.sources[file.source].model_dump(exclude={"path"})
        layout = file.reading.model_dump(include={"format", "separator", "columns", "others"})
        groups.setdefault(repr([settings, layout]), []).append(position)
    return list(groups.values())


def _parse(texts: pl.Series, name: str, file: InputFile, raw: RawTable) -> pl.Series:
    source = raw.sources[file.source]
    assert isinstance(source, EventSource)
    if name == TIMESTAMP and source.date_format:
        return pl.Series(dtype=EVENTS[name]).clear(len(texts))
    if name == TIMESTAMP:
        return parse_times(texts, source.timezone, source.date_order)
    distinct = texts.unique(maintain_order=True)
    numbers = parse_numbers(distinct, source.decimal, has_decimal_point(source, file.reading))
    if name == RATING:
        numbers = numbers.fill_null(parse_words(distinct))
    return texts.replace_strict(distinct, numbers, return_dtype=pl.Float64)


def _refuse_wrong_column(raw: RawTable, name: str, failed: pl.DataFrame, values: pl.Series) -> None:
    """A column that is mostly unreadable is the wrong column, not a few faulty rows."""
    if failed.height < 2:
        return
    read = np.bincount(raw.file_of_rows().filter(values.is_not_null()), minlength=len(raw.files))
    for (position,), own in failed.group_by(FILE, maintain_order=True):
        if own.height > max(read[position], 1):
            header = raw.files[position].reading.columns[name]
            kind = "date in a known events.date_format" if name == TIMESTAMP else "number"
            cell = shown_cell(own[TEXT][0], raw.column(USER_ID).unique())
            raise InputError(
                f"{raw.place(own[ROW][0])}: {cell} is not a {kind}, and nor are "
                f"most values of the column {shown(header)}. Set events.{name} to the right "
                'column, or to "" for none.'
            )
