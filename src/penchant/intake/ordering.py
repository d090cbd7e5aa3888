"""One order for the events, whatever the files', in which overlapping exports count once."""

from typing import cast

import numpy as np
import polars as pl

from penchant.intake.tables import FILE, OTHER, ROW, RawTable
from penchant.schemas.columns import EVENTS, ITEM_ID, TIMESTAMP, USER_ID

KEY = "key"


def canonical_rows(events: pl.DataFrame, passed: pl.Series, raw: RawTable) -> tuple[pl.Series, int]:
    """The rows to keep, by user, item, time and the rest; and how many were merged away.

    One 64-bit key orders nearly all rows. Only those that tie on it are compared in full.
    """
    key = _sort_key(events)
    key[~passed.to_numpy()] = np.iinfo(np.int64).max
    order = np.argsort(key)[: int(passed.sum())].astype(np.uint32)
    key = key[order]
    repeats = np.zeros(len(key) + 1, bool)
    repeats[1:-1] = key[1:] == key[:-1]
    ties = np.flatnonzero(repeats[1:] | repeats[:-1])
    rest = [TIMESTAMP, *(name for name in EVENTS if name not in (USER_ID, ITEM_ID, TIMESTAMP))]
    rows = pl.Series(ROW, order[ties])
    tied = pl.DataFrame(
        [pl.Series(KEY, key[ties]), *(_sortable(events[name].gather(rows)) for name in rest)]
    )
    tied = tied.with_columns(rows).sort(pl.all())
    order[ties] = tied[ROW].to_numpy()
    surplus = ties[_is_surplus(tied, raw)] if len(raw.files) > 1 and len(ties) else ties[:0]
    return pl.Series(np.delete(order, surplus)), len(surplus)


def _sortable(column: pl.Series) -> pl.Series:
    return column.to_physical() if column.dtype == pl.Categorical else column


def _sort_key(events: pl.DataFrame) -> np.ndarray:
    users, items = (
        len(cast(pl.Enum, events[name].dtype).categories) for name in (USER_ID, ITEM_ID)
    )
    user, item = (pl.col(name).to_physical().cast(pl.Int64) for name in (USER_ID, ITEM_ID))
    steps = 2**62 // max(users * items, 1)
    moment = events[TIMESTAMP].to_physical()
    first, last = (cast(int, end or 0) for end in (moment.min(), moment.max()))
    step = (pl.col(TIMESTAMP).to_physical() - first) // ((last - first) // (steps - 1) + 1) + 1
    key = ((user * items + item) * steps + step.fill_null(0)).fill_null(0)
    return events.lazy().select(key).collect().to_series().to_numpy(writable=True)


def _is_surplus(tied: pl.DataFrame, raw: RawTable) -> np.ndarray:
    """Identical rows count as often as in the one file that has most of them."""
    layouts = [file.reading.others.keys() for file in raw.files if file.reading.columns]
    shared = [OTHER + name for name in raw.others if all(name in layout for layout in layouts)]
    # 2.50 in one format is 2.5 in another.
    further = [
        pl.coalesce(cells.cast(pl.Float64, strict=False).cast(pl.String), cells).alias(cells.name)
        for cells in (raw.column(name).gather(tied[ROW]) for name in shared)
    ]
    rows = tied.with_columns(further).select(
        raw.file_of_rows().gather(tied[ROW]), identity=pl.struct(pl.exclude(ROW))
    )
    copy = pl.int_range(pl.len()).over("identity", FILE)
    return rows.select(~pl.struct("identity", copy=copy).is_first_distinct()).to_series().to_numpy()
