"""What is plausible tonight: the rating scale, the span of time, and who is a customer."""

import math
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl

from penchant.dataset.split import MICROSECONDS_A_DAY
from penchant.intake.errors import AmbiguityError, shown
from penchant.intake.tables import labels_of
from penchant.schemas.columns import ITEM_ID, RATING, TIMESTAMP, USER_ID
from penchant.schemas.rules import ROUNDED_ID, Bounds
from penchant.schemas.settings import Settings
from penchant.schemas.sources import RatingSettings, ValidationSettings
from penchant.schemas.usual_names import GUESTS

USUAL_TOPS = (5, 10, 20, 100)
STRAY_SHARE = 0.02

# How many days beyond the middle four fifths of the events a real one may lie, at the least.
LONG_BEFORE, LONG_AFTER = 15 * 365, 5 * 365
FIRST_DAY, LAST_DAY = -25_000, 84_000  # 1901 to 2199

LEAST_GUEST_ROWS = 10
GUEST_SHARE = 0.05
FEW_USERS = 10


def find_bounds(events: pl.DataFrame, settings: Settings) -> Bounds:
    users, items = (labels_of(events[name]) for name in (USER_ID, ITEM_ID))
    if settings.exclude.guests is None:
        _refuse_unnamed_guests(events[USER_ID], users)
    return Bounds(
        guests=users.filter(users.is_in(settings.exclude.guests or [])).to_list(),
        excluded=items.filter(items.is_in(settings.exclude.items)).to_list(),
        rounded_users=users.filter(users.str.contains(ROUNDED_ID)).to_list(),
        rounded_items=items.filter(items.str.contains(ROUNDED_ID)).to_list(),
        ratings=settings.ratings.scale or _rating_range(events[RATING].drop_nulls().to_numpy()),
        times=_time_range(events[TIMESTAMP], settings.validation),
    )


def without_unrated(ratings: pl.Series, settings: RatingSettings) -> pl.Series:
    """Null for the values that stand for no rating, if that is clear."""
    if settings.unrated is not None:
        return ratings.set(ratings.is_in(settings.unrated), None)
    given = ratings.drop_nulls().to_numpy()
    if settings.scale or not (given > 1).any():
        return ratings
    positive = given[given > 0]
    for marker, usual_share in ((0, 0.5), (-1, STRAY_SHARE)):
        count = np.count_nonzero(given == marker)
        is_lowest = np.count_nonzero(given <= 0) - count <= STRAY_SHARE * len(given)
        if is_lowest and count > max(1, usual_share * len(given)):
            top = min(positive.max(), _top(positive))
            raise AmbiguityError(
                f"{count / len(given):.0%} of the ratings are {marker}, and the rest run from "
                f"{positive.min():g} to {top:g}. "
                f"So {marker} may mean unrated, or be the lowest rating.",
                "ratings.unrated",
                {f"if {marker} means unrated": [marker], "if it is a rating": []},
            )
    return ratings


def _rating_range(ratings: np.ndarray) -> tuple[float, float] | None:
    if not len(ratings):
        return None
    top = _top(ratings)
    negative = ratings[ratings < 0]
    is_stray = len(negative) <= STRAY_SHARE * len(ratings)
    return (0 if is_stray else -max(top, _top(-negative) if len(negative) > 1 else 0)), top


def _top(ratings: np.ndarray) -> float:
    """The lowest usual top of a scale that leaves out only a few strays."""
    for top in USUAL_TOPS:
        above = ratings[ratings > top]
        is_lone = len(above) == 1 and len(ratings) > 2 and above[0] > 2 * top
        if is_lone or len(above) <= STRAY_SHARE * len(ratings):
            return top
    return math.inf


def _time_range(times: pl.Series, settings: ValidationSettings) -> tuple[datetime, datetime]:
    first, last = _plausible_days(times)
    return (
        datetime.combine(settings.earliest or _date(first), time.min, UTC),
        datetime.combine(settings.latest or _date(last), time.max, UTC),
    )


def _plausible_days(times: pl.Series) -> tuple[int, int]:
    """In days since 1970."""
    day = pl.col(TIMESTAMP).to_physical() // MICROSECONDS_A_DAY
    days = times.to_frame().lazy().group_by(day=day).len().drop_nulls().sort("day").collect()
    days = days.filter(pl.col("day").is_between(FIRST_DAY, LAST_DAY))
    if (days["day"] > LONG_BEFORE).any():  # then a time of zero, in any zone, means unknown
        days = days.remove(pl.col("day").abs() <= 1)
    if days.is_empty():
        return FIRST_DAY, LAST_DAY
    counts = days["len"].to_numpy().cumsum()
    tenth = math.ceil((counts[-1] - 1) / 10) if counts[-1] > 2 else 0
    low, high = days["day"].gather(np.searchsorted(counts, [tenth + 1, counts[-1] - tenth]))
    first, last = low - max(high - low, LONG_BEFORE), high + max(high - low, LONG_AFTER)
    tomorrow = (datetime.now(UTC).date() - _date(0)).days + 1
    return max(first, FIRST_DAY), min(last, tomorrow if high <= tomorrow else LAST_DAY)


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=day)


def _refuse_unnamed_guests(user_ids: pl.Series, users: pl.Series) -> None:
    """An id like NULL is an id, unless it has the most rows, or a large share of them."""
    is_suspect = users.str.to_lowercase().is_in(GUESTS).to_numpy()
    if not is_suspect.any() or is_suspect.all():
        return
    counts = np.bincount(user_ids.drop_nulls().to_physical().to_numpy(), minlength=len(users))
    most, is_large = counts[~is_suspect].max(), counts > GUEST_SHARE * len(user_ids)
    is_guest = is_suspect & (counts >= LEAST_GUEST_ROWS) & ((counts > most) | is_large)
    if _are_numbered(users):  # then 0 is as likely as anyone to be the best customer
        lead = np.where(is_large & (len(users) >= FEW_USERS), 2, 5)
        is_guest &= (users != "0").to_numpy() | (counts > lead * most)
    if is_guest.any():
        names = users.filter(is_guest).to_list()
        raise AmbiguityError(
            f"{counts[is_guest].sum() / len(user_ids):.0%} of the rows have the customer "
            f"{' or '.join(map(shown, names))}, which may stand for guests, or be one person.",
            "exclude.guests",
            {"to set those rows aside": names, "if it is a customer": []},
        )


def _are_numbered(users: pl.Series) -> bool:
    """Whether the ids are 0, 1, 2 and so on, with few gaps."""
    numbers = users.cast(pl.Int64, strict=False)
    return numbers.is_between(1, 2 * len(users)).sum() >= 0.9 * (len(users) - 1)
