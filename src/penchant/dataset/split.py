"""Dividing the event log into train, validation and test."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant.dataset.ids import IdMap, scramble, stable_hash
from penchant.errors import InputError
from penchant.schemas.columns import ITEM_ID, ORDER_ID, TIMESTAMP, USER_ID
from penchant.schemas.evaluation import SplitMethod, SplitSettings

TRAIN, VALIDATION, TEST = range(3)
MICROSECONDS_A_DAY = 86_400_000_000

# A cut in time is the honest test, but only where it leaves returning users to judge by.
LEAST_RETURNING_USERS = 100
LEAST_RETURNING_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Split:
    events: pl.DataFrame
    part: np.ndarray
    method: SplitMethod
    reason: str

    @property
    def train(self) -> pl.DataFrame:
        return self.events.filter(self.part == TRAIN)

    @property
    def validation(self) -> pl.DataFrame:
        return self.events.filter(self.part == VALIDATION)

    @property
    def before_test(self) -> pl.DataFrame:
        return self.events.filter(self.part != TEST)

    @property
    def test(self) -> pl.DataFrame:
        return self.events.filter(self.part == TEST)

    def description(self) -> dict[str, object]:
        sizes = dict(
            zip(
                ("train", "validation", "test"),
                np.bincount(self.part, minlength=3).tolist(),
                strict=True,
            )
        )
        return {"method": self.method, "reason": self.reason, **sizes}


def split_events(events: pl.DataFrame, settings: SplitSettings, seed: int) -> Split:
    """Hold out the latest events, or a seeded sample of pairs where time says nothing."""
    users, items = IdMap.of(events[USER_ID]), IdMap.of(events[ITEM_ID])
    user, item = users.find(events[USER_ID]), items.find(events[ITEM_ID])
    lot = scramble(stable_hash(users.ids, seed)[user] + 3 * stable_hash(items.ids, seed + 1)[item])
    method, reason = settings.method, "set by split.method"
    if undated := _why_undated(events[TIMESTAMP], settings):
        if method in ("time", "per_user"):
            raise InputError(f"split.method is {method!r}, but {undated}. Use 'random'.")
        method, reason = "random", reason if method else undated
    if method == "random":
        return Split(events, _parts(lot / 2.0**64, settings), method, reason)

    moment = events[TIMESTAMP].to_physical().fill_null(strategy="min").to_numpy()
    if method != "per_user":
        part = _by_time(moment, settings)
        if method:
            return Split(events, part, method, reason)
        shortage, reason = _judge_cut(user, part)
        if not shortage:
            return Split(events, part, "time", reason)
    # The lines of one order stay together; other ties fall by lot.
    tie = np.where(events[ORDER_ID].is_null().to_numpy(), lot, 0)
    return Split(events, _per_user(user, moment, tie, settings), "per_user", reason)


def _why_undated(timestamps: pl.Series, settings: SplitSettings) -> str | None:
    if timestamps.null_count() == len(timestamps):
        return "the events have no timestamps"
    if timestamps.null_count() > len(timestamps) / 2:
        return "most events have no timestamp"
    if timestamps.quantile(0.01) == timestamps.quantile(1 - settings.test_share):
        return "nearly all events have the same timestamp"
    return None


def _parts(position: np.ndarray, settings: SplitSettings) -> np.ndarray:
    """The part of each event, from the share of events that come before it."""
    test_begins = 1 - settings.test_share
    cuts = np.array([test_begins - settings.validation_share, test_begins])
    return np.digitize(position, cuts - 1e-9).astype(np.int8)


def _by_time(moment: np.ndarray, settings: SplitSettings) -> np.ndarray:
    if settings.days:
        cuts = moment.max() - np.array([2, 1]) * round(settings.days * MICROSECONDS_A_DAY)
        if cuts[0] < moment.min():
            raise InputError(f"split.days is {settings.days:g}, which leaves nothing to train on.")
    else:
        held_out = np.array([settings.test_share + settings.validation_share, settings.test_share])
        cuts = np.quantile(moment, 1 - held_out, method="lower")
    return np.digitize(moment, cuts, right=True).astype(np.int8)


def _judge_cut(user: np.ndarray, part: np.ndarray) -> tuple[bool, str]:
    """Whether a cut in time leaves too few returning users, and the figures.

    Judged on the validation events, so that who shops in the test period decides nothing.
    """
    has_history = np.bincount(user[part == TRAIN], minlength=user.max() + 1) > 0
    held_out = user[part == VALIDATION]
    returning = held_out[has_history[held_out]]
    count, share = len(np.unique(returning)), len(returning) / max(len(held_out), 1)
    shortage = count < LEAST_RETURNING_USERS or share < LEAST_RETURNING_SHARE
    only = "only " if shortage else ""
    return shortage, (
        f"a cut in time leaves {only}{count:,} users with a history, "
        f"who have {share:.0%} of the validation events"
    )


def _per_user(
    user: np.ndarray, moment: np.ndarray, tie: np.ndarray, settings: SplitSettings
) -> np.ndarray:
    keys = pl.DataFrame({"user": user, "moment": moment, "tie": tie}).with_row_index("row")
    place = pl.int_range(pl.len())
    begins = pl.struct("user", "moment", "tie").rle_id().diff().fill_null(1) != 0
    ranked = keys.sort("user", "moment", "tie").with_columns(
        place=pl.when(begins).then(place).forward_fill()
    )
    earlier = pl.col("place") - pl.col("place").first().over("user")
    position = pl.when(earlier > 0).then((earlier + 0.5) / pl.len().over("user")).otherwise(0)
    part = np.empty(len(user), np.int8)
    part[ranked["row"].to_numpy()] = _parts(
        ranked.select(position).to_series().to_numpy(), settings
    )
    return part
