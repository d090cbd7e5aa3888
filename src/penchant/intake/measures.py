"""Ratings, quantities and times that were not plain, read with all like files in view."""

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
    for files in _alike_files(raw):
        own = cells.filter(pl.col(FILE).is_in(files))
        distinct = own.unique(TEXT, keep="first", maintain_order=True)
        texts = distinct[TEXT].cast(pl.String)
        try:
            parsed = _parser(raw, name, files)(texts)
        except UndecidedError as doubt:
            row, file = distinct.filter(texts == doubt.text).select(ROW, FILE).row(0)
            place, position = raw.place(row), raw.files[file].source
            finding = f"{place}: the {name} {shown(doubt.text)} can be read in two ways."
            raise AmbiguityError(
                finding, f"events.{doubt.setting}", doubt.choices, position
            ) from None
        outcomes = distinct.select(TEXT, value=parsed, failed=parsed.is_null() & ~is_missing(texts))
        own = own.join(outcomes, on=TEXT, maintain_order="left")
        values = values.scatter(own[ROW], own["value"])
        failed = failed.scatter(own[ROW], own["failed"])
        _refuse_wrong_column(raw, name, own.filter("failed"), values)
    return [values, failed]


def _alike_files(raw: RawTable) -> list[list[int]]:
    """Files with the same settings and headers come from one exporter, and write values alike."""
    groups: dict[str, list[int]] = {}
    for position, file in enumerate(raw.files):
        settings = raw.sources[file.source].model_dump(exclude={"path"})
        layout = file.reading.model_dump(include={"format", "separator", "columns", "others"})
        groups.setdefault(repr([settings, layout]), []).append(position)
    return list(groups.values())


def _parser(raw: RawTable, name: str, files: list[int]) -> Callable[[pl.Series], pl.Series]:
    first = raw.files[files[0]]
    source = raw.sources[first.source]
    assert isinstance(source, EventSource)
    if name == TIMESTAMP and source.date_format:
        return lambda texts: pl.Series(dtype=EVENTS[name]).clear(len(texts))
    if name == TIMESTAMP:
        return lambda texts: parse_times(texts, source.timezone, source.date_order)
    point = has_decimal_point(source, first.reading)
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
