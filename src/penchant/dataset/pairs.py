"""From an event log to one row for each user and item: returns netted, re-ratings resolved."""

import numpy as np
import polars as pl

from penchant.compute import kernel, spans
from penchant.dataset.ids import ITEM, UNKNOWN, USER
from penchant.schemas.columns import QUANTITY, RATING, SENTIMENT, TIMESTAMP, UTC_TIME

PURCHASES = "purchases"
FIRST_AT = "first_at"
LAST_AT = "last_at"

UNDATED = np.iinfo(np.int64).min
ROWS_AT_ONCE = 1 << 18


def net_pairs(events: pl.DataFrame) -> pl.DataFrame:
    """One row for each pair that was kept or rated, sorted by user and item.

    `events` has positions for ids. `purchases` counts the occasions that were not returned, and
    is 0 for a pair known only from a review. The rating and sentiment are the latest given.
    """
    pair = events[USER].to_numpy().astype(np.int64) << 32 | events[ITEM].to_numpy()
    order = np.argsort(pair)
    moment = events[TIMESTAMP].to_physical().fill_null(UNDATED).to_numpy()
    sentiment = np.zeros(events.height, np.int32)
    if events[SENTIMENT].count():
        sentiment[:] = events[SENTIMENT].cast(pl.String).rank("dense").fill_null(0)
    rows, rating, purchases, quantity, first_at, last_at, latest_review = _net(
        order,
        pair[order],
        moment[order],
        events[QUANTITY].to_numpy()[order],
        events[RATING].to_numpy()[order],
        sentiment[order],
    )
    return pl.DataFrame(
        {
            USER: events[USER].gather(rows),
            ITEM: events[ITEM].gather(rows),
            RATING: pl.Series(rating, nan_to_null=True),
            PURCHASES: purchases,
            QUANTITY: quantity,
            FIRST_AT: _times(first_at),
            LAST_AT: _times(last_at),
            SENTIMENT: events[SENTIMENT].gather(latest_review),
        }
    )


def find_pairs(pairs: pl.DataFrame, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The row of each user and item among sorted pairs, or `UNKNOWN`."""
    starts = first_rows(pairs, int(users.max(initial=0)) + 1)
    known = pairs[ITEM].rechunk().to_numpy()
    return _find(starts, *(_read_only(each) for each in (known, users, items)))


def first_rows(pairs: pl.DataFrame, user_count: int) -> np.ndarray:
    """Where each user's sorted pairs begin, and where the last one's end."""
    return np.searchsorted(pairs[USER].to_numpy(), np.arange(user_count + 1, dtype=np.int32))


def totals_by(positions: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """As `np.bincount`, which would first copy both arrays as 64-bit numbers."""
    totals = np.zeros(size, np.int64 if weights is None else np.float64)
    for span in spans(len(positions), max(4 * size, ROWS_AT_ONCE)):
        totals += np.bincount(positions[span], None if weights is None else weights[span], size)
    return totals


def _times(moments: np.ndarray) -> pl.Series:
    times = pl.Series(moments)
    return (times.replace(UNDATED, None) if UNDATED in moments else times).cast(UTC_TIME)


def _read_only(positions: np.ndarray) -> np.ndarray:
    """Like polars' own arrays, so that a kernel is compiled for one kind alone."""
    view = np.ascontiguousarray(positions, np.int32).view()
    view.flags.writeable = False
    return view


@kernel
def _find(
    starts: np.ndarray, known: np.ndarray, users: np.ndarray, items: np.ndarray
) -> np.ndarray:
    rows = np.full(len(users), UNKNOWN, np.int64)
    for pair in range(len(users)):
        if users[pair] == UNKNOWN:
            continue
        low, high = starts[users[pair]], starts[users[pair] + 1]
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if known[middle] <= items[pair] else (low, middle)
        if low < high and known[low] == items[pair]:
            rows[pair] = low
    return rows


@kernel
def _net(
    row: np.ndarray,
    pair: np.ndarray,
    moment: np.ndarray,
    quantity: np.ndarray,
    rating: np.ndarray,
    sentiment: np.ndarray,
) -> tuple[np.ndarray, ...]:
    size = len(pair)
    rows, latest_review = np.empty(size, np.int64), np.empty(size, np.int64)
    first_at, last_at = np.empty(size, np.int64), np.empty(size, np.int64)
    ratings, units = np.empty(size), np.empty(size, np.float32)
    purchases = np.empty(size, np.int32)
    # Scratch: each pair's events in time order, and its purchases that are still kept.
    history, kept_at, kept_units = np.arange(size), np.empty(size, np.int64), np.empty(size)
    count = start = 0
    while start < size:
        stop = start + 1
        while stop < size and pair[stop] == pair[start]:
            stop += 1
        events = history[start:stop]
        _sort_by_time(events, moment, quantity)
        kept = _keep_purchases(events, moment, quantity, kept_at, kept_units)
        latest_rating, review = _latest_opinion(events, moment, rating, sentiment)
        if kept or not np.isnan(latest_rating) or sentiment[review]:
            rows[count], latest_review[count] = row[start], row[review]
            ratings[count], purchases[count] = latest_rating, kept
            units[count] = kept_units[:kept].sum()
            first_at[count] = kept_at[0] if kept else moment[events[0]]
            last_at[count] = kept_at[kept - 1] if kept else moment[events[-1]]
            count += 1
        start = stop
    return (
        rows[:count],
        ratings[:count],
        purchases[:count],
        units[:count],
        first_at[:count],
        last_at[:count],
        latest_review[:count],
    )


@kernel
def _sort_by_time(events: np.ndarray, moment: np.ndarray, quantity: np.ndarray) -> None:
    """Shell sort in place; at one moment, purchases come before returns."""
    gap = len(events) // 2
    while gap:
        for position in range(gap, len(events)):
            event = events[position]
            while position >= gap:
                other = events[position - gap]
                if (moment[other], -quantity[other]) <= (moment[event], -quantity[event]):
                    break
                events[position] = other
                position -= gap
            events[position] = event
        gap //= 2


@kernel
def _keep_purchases(
    events: np.ndarray,
    moment: np.ndarray,
    quantity: np.ndarray,
    kept_at: np.ndarray,
    kept_units: np.ndarray,
) -> int:
    """Stack up the purchases, with each return undoing the latest ones before it."""
    kept = 0
    for event in events:
        units, at = quantity[event], moment[event]
        if units > 0 and kept and at != UNDATED and at == kept_at[kept - 1]:
            kept_units[kept - 1] += units  # another line of the same order
        elif units > 0:
            kept_at[kept], kept_units[kept] = at, units
            kept += 1
        while units < 0 and kept:
            units += kept_units[kept - 1]
            if units > 1e-9:
                kept_units[kept - 1] = units
            else:
                kept -= 1
    return kept


@kernel
def _latest_opinion(
    events: np.ndarray, moment: np.ndarray, rating: np.ndarray, sentiment: np.ndarray
) -> tuple[float, int]:
    """The latest rating, and the event with the latest sentiment. Ties go to the higher one."""
    latest_rating, rated_at, review = np.nan, UNDATED, events[0]
    for event in events:
        if not np.isnan(rating[event]) and not (
            moment[event] == rated_at and rating[event] < latest_rating
        ):
            latest_rating, rated_at = rating[event], moment[event]
        if sentiment[event] and (moment[event], sentiment[event]) > (
            moment[review],
            sentiment[review],
        ):
            review = event
    return latest_rating, review
