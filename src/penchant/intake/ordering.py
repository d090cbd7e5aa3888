"""One order for the events, whatever the files', in which overlapping exports count once."""

from collections.abc import Iterator
from datetime import time
from functools import cache
from typing import cast

import numpy as np
import polars as pl

from penchant.intake.tables import FILE, OTHER, ROW, RawTable, labels_of
from penchant.schemas.columns import EVENTS, ITEM_ID, ORDER_ID, TIMESTAMP, USER_ID
from penchant.schemas.sources import EventSource

KEY_BITS = 62
ROWS_AT_ONCE = 1 << 20
SECOND = 1_000_000
LAST = np.iinfo(np.int64).max


def canonical_rows(events: pl.DataFrame, passed: pl.Series, raw: RawTable) -> tuple[pl.Series, int]:
    """The rows to keep, by time, user, item and the rest; and how many were merged away.

    One 64-bit key orders nearly all rows. Only those that tie on it are compared in full.
    """
    order, repeats = _sort_by_key(events, passed.to_numpy())
    names, surplus = dict.fromkeys([TIMESTAMP, *EVENTS]), [np.empty(0, np.int64)]
    origins = cache(lambda: _origins(raw))
    for ties in _ties(repeats):
        rows = pl.Series(ROW, order[ties])
        tied = pl.DataFrame([*(events[name].gather(rows) for name in names), rows]).sort(pl.all())
        order[ties] = tied[ROW]
        if len(raw.files) > 1:
            surplus.append(ties[_is_surplus(tied, origins()[tied[ROW]], raw).to_numpy()])
    merged = np.concatenate(surplus)
    return pl.Series(np.delete(order, merged) if len(merged) else order), len(merged)


def _ties(repeats: np.ndarray) -> Iterator[np.ndarray]:
    """The places that tie with a neighbour, a stretch at a time: in some exports, nearly all do."""
    start = 0
    while start < len(repeats) - 1:
        stop = min(start + ROWS_AT_ONCE, len(repeats) - 1)
        stop += int(repeats[stop:].argmin())
        ties = start + np.flatnonzero(repeats[start:stop] | repeats[start + 1 : stop + 1])
        if len(ties):
            yield ties
        start = stop


def _sort_by_key(events: pl.DataFrame, passed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that passed in order; whether each has the key of the one before, then a False."""
    key = _sort_key(events)
    key[~passed] = LAST
    # Most exports are nearly in order, which the stable sort turns to account.
    is_nearly_sorted = np.count_nonzero(key[1000::1000] < key[:-1000:1000]) < len(key) / 3000
    order = np.argsort(key, stable=bool(is_nearly_sorted))[: passed.sum()].astype(np.uint32)
    key = key[order]
    repeats = np.zeros(len(key) + 1, bool)
    repeats[1:-1] = key[1:] == key[:-1]
    return order, repeats


def _sort_key(events: pl.DataFrame) -> np.ndarray:
    """The leading bits of time, user and item, written one after another."""
    moments = events[TIMESTAMP].to_physical()
    # An undated event comes a second before all others.
    key = moments.fill_null(cast(int, moments.min() or 0) - SECOND).to_numpy(writable=True)
    key -= key.min()
    if not (key % SECOND).any():
        key //= SECOND
    spare = max(KEY_BITS - int(key.max()).bit_length(), 0)
    for name in (USER_ID, ITEM_ID):
        bits = len(labels_of(events[name])).bit_length()
        kept = min(bits, spare)
        key <<= kept
        key |= events[name].to_physical().fill_null(0).to_numpy().astype(np.uint32) >> bits - kept
        spare -= kept
    return key


def _origins(raw: RawTable) -> pl.DataFrame:
    """Each row's file, and the further columns that all files have."""
    layouts = [file.reading.others.keys() for file in raw.files if file.reading.columns]
    shared = [OTHER + name for name in raw.others if all(name in layout for layout in layouts)]
    return pl.DataFrame([raw.file_of_rows(), *map(raw.labels, shared)])


def _is_surplus(tied: pl.DataFrame, origins: pl.DataFrame, raw: RawTable) -> pl.Series:
    """Identical rows count as often as in the one file that has most of them."""
    # 2.50 in one format is 2.5 in another.
    is_pinned = _is_pinned(tied, raw)
    further = [
        cells.cast(pl.Float64, strict=False).cast(pl.String).fill_null(cells).set(is_pinned, None)
        for cells in origins.drop(FILE).cast(pl.String)
    ]
    rows = tied.with_columns(further).select(origins[FILE], identity=pl.struct(pl.exclude(ROW)))
    copy = pl.int_range(pl.len()).over("identity", FILE)
    return rows.select(~pl.struct("identity", copy=copy).is_first_distinct()).to_series()


def _is_pinned(rows: pl.DataFrame, raw: RawTable) -> pl.Series:
    """An order id or a clock time says which row this is, even if its status has changed."""
    zones = {"UTC", *(source.timezone for source in cast(list[EventSource], raw.sources))}
    has_clock = pl.all_horizontal(
        pl.col(TIMESTAMP).dt.convert_time_zone(zone).dt.time() != time.min for zone in zones
    )
    return rows.select(pl.col(ORDER_ID).is_not_null() | has_clock.fill_null(False)).to_series()
