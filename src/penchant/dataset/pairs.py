"""From an event log to one row for each user and item: returns netted, re-ratings resolved."""

import numpy as np
import polars as pl

from penchant.compute import kernel
from penchant.dataset.ids import ITEM, UNKNOWN, USER
from penchant.schemas.columns import QUANTITY, RATING, SENTIMENT, TIMESTAMP, UTC_TIME

PURCHASES = "purchases"
FIRST_AT = "first_at"
LAST_AT = "last_at"

UNDATED = np.iinfo(np.int64).min


def net_pairs(events: pl.DataFrame) -> pl.DataFrame:
    """One row for each pair that was kept or rated, sorted by user and item.

    `events` has positions for ids. `purchases` counts the occasions that were not returned, and
    is 0 for a pair known only from a review. The rating and sentiment are the latest given.
    """
    pair = _packed(events[USER].to_numpy(), events[ITEM].to_numpy())
    order = np.argsort(pair)
    moment = events[TIMESTAMP].to_physical().fill_null(UNDATED).to_numpy()
    sentiment = events[SENTIMENT].rank("dense").fill_null(0).cast(pl.Int32).to_numpy()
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
            FIRST_AT: pl.Series(first_at).replace(UNDATED, None).cast(UTC_TIME),
            LAST_AT: pl.Series(last_at).replace(UNDATED, None).cast(UTC_TIME),
            SENTIMENT: events[SENTIMENT].gather(latest_review),
        }
    )


def find_pairs(pairs: pl.DataFrame, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The row of each user and item among sorted pairs, or `UNKNOWN`."""
    known = np.append(
        _packed(pairs[USER].to_numpy(), pairs[ITEM].to_numpy()), np.iinfo(np.int64).max
    )
    sought = _packed(users, items)
    rows = np.searchsorted(known, sought)
    return np.where(known[rows] == sought, rows, UNKNOWN)


def _packed(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One number for each pair, which is negative where either position is unknown."""
    return users.astype(np.int64) << 32 | items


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
