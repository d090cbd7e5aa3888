"""Ratings, quantities and times that were not plain, read with all of a source's files in view."""

from collections.abc import Callable

import numpy as np
import polars as pl

from penchant.errors import InputError
from penchant.intake.dates import parse_times
from penchant.intake.errors import AmbiguityError, shown
from penchant.intake.numbers import has_decimal_point, is_missing, parse_numbers, parse_words
from penchant.intake.readings import UndecidedError
from penchant.intake.tables import FILE, ROW, RawTable, as_written
from penchant.schemas.columns import EVENTS, RATING, TIMESTAMP
from penchant.schemas.rules import unreadable
from penchant.schemas.sources import EventSource

TEXT = "text"


def read_measure(raw: RawTable, name: str) -> list[pl.Series]:
    """The column's values, and a flag on the rows whose cell could not be read."""
    values = raw.column(name, EVENTS[name])
    failed = pl.repeat(False, raw.height, eager=True).alias(unreadable(name))
    if not raw.has(as_written(name)):
        return [values, failed]
    cells = pl.DataFrame({TEXT: raw.labels(as_written(name)), FILE: raw.file_of_rows()})
    cells = cells.with_row_index(ROW).drop_nulls()
    for position in range(len(raw.sources)):
        files = [number for number, file in enumerate(raw.files) if file.source == position]
        own = cells.filter(pl.col(FILE).is_in(files))
        distinct = own.unique(TEXT, keep="first", maintain_order=True)
        texts = distinct[TEXT].cast(pl.String)
        try:
            parsed = _parser(raw, name, position)(texts)
        except UndecidedError as doubt:
            place = raw.place(distinct.filter(texts == doubt.text)[ROW][0])
            finding = f"{place}: the {name} {shown(doubt.text)} can be read in two ways."
            raise AmbiguityError(finding, f"events.{doubt.setting}", doubt.choices) from None
        outcomes = distinct.select(TEXT, value=parsed, failed=parsed.is_null() & ~is_missing(texts))
        own = own.join(outcomes, on=TEXT, maintain_order="left")
        values = values.scatter(own[ROW], own["value"])
        failed = failed.scatter(own[ROW], own["failed"])
        _refuse_wrong_column(raw, name, own.filter("failed"), values)
    return [values, failed]


def _parser(raw: RawTable, name: str, position: int) -> Callable[[pl.Series], pl.Series]:
    source = raw.sources[position]
    assert isinstance(source, EventSource)
    if name == TIMESTAMP and source.date_format:
        return lambda texts: pl.Series(dtype=EVENTS[name]).clear(len(texts))
    if name == TIMESTAMP:
        return lambda texts: parse_times(texts, source.timezone, source.date_order)
    readings = [file.reading for file in raw.files if file.source == position]
    point = all(has_decimal_point(source, reading) for reading in readings)
    if name == RATING:
        return lambda texts: parse_numbers(texts, source.decimal, point).fill_null(
            parse_words(texts)
        )
    return lambda texts: parse_numbers(texts, source.decimal, point)


def _refuse_wrong_column(raw: RawTable, name: str, failed: pl.DataFrame, values: pl.Series) -> None:
    """A column that is mostly unreadable is the wrong column, not a few faulty rows."""
    if failed.height < 2:
        return
    read = np.bincount(raw.file_of_rows().filter(values.is_not_null()), minlength=len(raw.files))
    for (position,), own in failed.group_by(FILE, maintain_order=True):
        if own.height > max(read[position], 1):
            header = raw.files[position].reading.columns[name]
            kind = "date in a known events.date_format" if name == TIMESTAMP else "number"
            raise InputError(
                f"{raw.place(own[ROW][0])}: {shown(own[TEXT][0])} is not a {kind}, and nor are "
                f"most values of the column {shown(header)}. Set events.{name} to the right "
                'column, or to "" for none.'
            )
