"""The clean events in figures."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl

from penchant.intake.events import CleanEvents
from penchant.schemas.columns import ITEM_ID, ORDER_ID, QUANTITY, RATING, TIMESTAMP, TITLE, USER_ID
from penchant.schemas.quality import Profile, UbiquitousItem
from penchant.schemas.rules import EXCLUDED
from penchant.schemas.usual_names import CHARGE

DAYS_KEPT = timedelta(weeks=10)
MOST_RATING_LEVELS = 101

LEAST_ORDERS = 20
UBIQUITOUS_SHARE = 0.4
# In a shop with a handful of products, each is on many orders.
TIMES_THE_USUAL_ITEM = 3


def profile_of(events: CleanEvents) -> Profile:
    rating, moment = pl.col(RATING), pl.col(TIMESTAMP)
    user, item = (pl.col(name).to_physical().cast(pl.Int64) for name in (USER_ID, ITEM_ID))
    rated = events.kept().drop_nulls(RATING).select(rating, pair=user * 2**32 + item).collect()
    returns, first, last = (
        events.kept()
        .select((pl.col(QUANTITY) < 0).sum(), first=moment.min(), last=moment.max())
        .collect()
        .row(0)
    )
    scale = rated.select(low=rating.min(), high=rating.max()).row(0)
    return Profile(
        events=events.rows.kept,
        excluded=events.rows.set_aside.get(EXCLUDED, 0),
        users=len(events.ids[USER_ID]),
        items=len(events.ids[ITEM_ID]),
        returns=returns,
        rated=rated.height,
        replaced_ratings=int(np.count_nonzero(np.diff(np.sort(rated["pair"].to_numpy())) == 0)),
        rating_scale=scale if rated.height else None,
        rating_counts=_rating_counts(rated[RATING]),
        first_event=first,
        last_event=last,
        daily_events=_daily_counts(events.kept(), last) if last else {},
    )


def _rating_counts(ratings: pl.Series) -> list[tuple[float, int]]:
    if ratings.n_unique() > MOST_RATING_LEVELS:
        ratings = ratings.round_sig_figs(2)
    return sorted(ratings.value_counts().rows())


def _daily_counts(events: pl.LazyFrame, last: datetime) -> dict[date, int]:
    recent = events.filter(pl.col(TIMESTAMP) >= datetime.combine(last - DAYS_KEPT, time.min, UTC))
    return dict(sorted(recent.group_by(pl.col(TIMESTAMP).dt.date()).len().collect().rows()))


def ubiquitous_items(events: CleanEvents, items: pl.DataFrame) -> list[UbiquitousItem]:
    """Without order ids, what one customer bought at one moment is an order."""
    moment = pl.when(pl.col(ORDER_ID).is_null()).then(TIMESTAMP)
    order = pl.struct(USER_ID, ORDER_ID, moment).hash()
    lines = events.sample().filter(pl.col(QUANTITY) > 0).select(ITEM_ID, order=order).unique()
    orders = lines["order"].n_unique()
    shares = lines.group_by(ITEM_ID).agg(share_of_orders=pl.len() / max(orders, 1))
    share = pl.col("share_of_orders")
    is_everywhere = (share >= UBIQUITOUS_SHARE) & (share > TIMES_THE_USUAL_ITEM * share.median())
    flagged = (
        shares.cast({ITEM_ID: pl.String})
        .join(items.select(ITEM_ID, TITLE), on=ITEM_ID)
        .filter(
            (is_everywhere & (orders >= LEAST_ORDERS))
            | pl.coalesce(TITLE, ITEM_ID).str.contains(CHARGE)
        )
        .sort(-share, ITEM_ID)
    )
    return [UbiquitousItem(**row) for row in flagged.head(20).iter_rows(named=True)]
