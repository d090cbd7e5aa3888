"""Frames and matrices that Python callers hand in, as clean tables."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from penchant.errors import InputError
from penchant.schemas.columns import (
    AVAILABLE,
    CATEGORY,
    EVENTS,
    ITEM_ID,
    LISTED,
    QUANTITY,
    RATING,
    TIMESTAMP,
    UNSTATED_QUANTITY,
    USER_ID,
)
from penchant.schemas.ids import as_ids

# Beyond the year 3800, so milliseconds since 1972 are not taken for seconds.
MOST_EPOCH_SECONDS = 6e10


def as_frame(frame: Any, *id_columns: str) -> pl.DataFrame:
    """A polars frame, from polars, pandas or a dict, with these columns present and as text."""
    table = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    for name in id_columns:
        if name not in table.columns:
            raise InputError(f"The frame has no {name!r} column; it has {table.columns}.")
        table = table.with_columns(as_ids(table[name]))
        if table[name].has_nulls():
            raise InputError(f"{table[name].null_count()} rows have no {name}.")
    return table


def as_events(frame: Any) -> pl.DataFrame:
    """The clean events' columns."""
    events = as_frame(frame, USER_ID, ITEM_ID)
    if TIMESTAMP in events.columns and events[TIMESTAMP].dtype.is_numeric():
        events = events.with_columns(_microseconds(events[TIMESTAMP]))
    elif TIMESTAMP in events.columns and events[TIMESTAMP].dtype == pl.String:
        raise InputError("The timestamp column holds text; give datetimes or epoch seconds.")
    events = _conform(events, EVENTS).select(EVENTS.names())
    events = events.with_columns(pl.col(RATING, QUANTITY).fill_nan(None))
    for name in (RATING, QUANTITY):
        if events[name].is_infinite().any():
            raise InputError(f"The {name} column holds an infinite value.")
    return events.with_columns(pl.col(QUANTITY).fill_null(UNSTATED_QUANTITY))


def _microseconds(epoch_seconds: pl.Series) -> pl.Series:
    seconds = epoch_seconds.cast(pl.Float64).fill_nan(None)
    if (far := seconds.abs() > MOST_EPOCH_SECONDS).any():
        raise InputError(
            f"The timestamp {epoch_seconds.filter(far)[0]} is too large for epoch seconds; "
            "give those, or datetimes."
        )
    return (seconds * 1_000_000).cast(pl.Int64)


def as_catalogue(frame: Any, schema: pl.Schema) -> pl.DataFrame:
    """A clean items or users table: the schema's columns, then any attributes."""
    id_column = schema.names()[0]
    table = schema.to_frame() if frame is None else as_frame(frame, id_column)
    if table[id_column].n_unique() < table.height:
        raise InputError(f"Some {id_column} has more than one row.")
    if CATEGORY in schema and table.schema.get(CATEGORY, pl.List) != pl.List:
        category = pl.col(CATEGORY).cast(pl.String)
        table = table.with_columns(pl.when(category.is_not_null()).then(pl.concat_list(category)))
    flags = [name for name in (AVAILABLE, LISTED) if name in schema]
    return _conform(table, schema).with_columns(pl.col(flags).fill_null(True))


def numbered(count: int, schema: pl.Schema) -> pl.DataFrame:
    """A catalogue of nothing but the ids 0, 1, 2 and so on."""
    id_column, *others = schema
    facts = (pl.Series(name, [schema[name] == pl.Boolean or None], schema[name]) for name in others)
    ids = pl.Series(id_column, np.arange(count)).cast(pl.String)
    return pl.DataFrame([ids, *(each.new_from_index(0, count) for each in facts)])


def as_matrix(matrix: Any) -> scipy.sparse.csr_array:
    """A SciPy matrix of users × items in canonical form, without touching the caller's."""
    rows = scipy.sparse.csr_array(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if not np.isfinite(rows.data).all():
        raise InputError("The matrix holds NaN or an infinite value.")
    return rows


def _conform(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    for name, dtype in schema.items():
        column = pl.col(name) if name in table.columns else pl.lit(None)
        try:
            table = table.with_columns(column.cast(dtype).alias(name))
        except pl.exceptions.InvalidOperationError as error:
            raise InputError(f"The {name} column cannot be read as {dtype}: {error}") from None
    return table.select(*schema.names(), pl.exclude(schema.names()))
