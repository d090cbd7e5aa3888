"""Dividing the event log into train, validation and test."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset.ids import ITEM, USER, scramble, stable_hash
from penchant.dataset.log import HAS_ORDER, EventLog
from penchant.dataset.pairs import totals_by
from penchant.errors import InputError
from penchant.schemas.columns import TIMESTAMP
from penchant.schemas.evaluation import SplitMethod, SplitSettings

TRAIN, VALIDATION, TEST = range(3)
MICROSECONDS_A_DAY = 86_400_000_000

# A cut in time is the honest test, but only where it leaves returning users to judge by.
LEAST_RETURNING_USERS = 100
LEAST_RETURNING_SHARE = 0.5

Hashes = tuple[np.ndarray, np.ndarray]
"""Of each user's id, and of each item's."""


@dataclass(frozen=True, eq=False)
class Parts:
    part: np.ndarray
    """Of each event."""
    method: SplitMethod
    reason: str

    def description(self) -> dict[str, object]:
        names = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
        sizes = {name: int(np.count_nonzero(self.part == part)) for name, part in names.items()}
        return {"method": self.method, "reason": self.reason, **sizes}


@dataclass(frozen=True, eq=False)
class Split(Parts):
    events: pl.DataFrame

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


def split_events(events: pl.DataFrame, settings: SplitSettings, seed: int) -> Split:
    """`split_log` for a frame."""
    log = EventLog.of(events)
    parts, part = split_log(log, settings, seed), np.empty(events.height, np.int8)
    part[log.rows] = parts.part
    return Split(part, parts.method, parts.reason, events)


def split_log(log: EventLog, settings: SplitSettings, seed: int) -> Parts:
    """Hold out the latest events, or a seeded sample of pairs where time says nothing."""
    times = log.events[TIMESTAMP]
    method, reason = settings.method, "set by split.method"
    if undated := _why_undated(times, settings):
        if method in ("time", "per_user"):
            raise InputError(f"split.method is {method!r}, but {undated}. Use 'random'.")
        method, reason = "random", reason if method else undated
    if method != "random":
        times = times.fill_null(strategy="min")
    if method in ("time", None):
        part = _by_time(times.to_physical().to_numpy(), settings)
        if method:
            return Parts(part, method, reason)
        shortage, reason = _judge_cut(log, part)
        if not shortage:
            return Parts(part, "time", reason)
    blocks = [log.events[block].with_columns(times[block]) for block in log.blocks]
    hashes = stable_hash(log.users.ids, seed), stable_hash(log.items.ids, seed + 1)
    divide = _at_random if method == "random" else _per_user
    part = np.concatenate(compute.map(divide, blocks, hashes, settings))
    return Parts(part, method or "per_user", reason)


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
    return np.add(moment > cuts[0], moment > cuts[1], dtype=np.int8)


def _judge_cut(log: EventLog, part: np.ndarray) -> tuple[bool, str]:
    """Whether a cut in time leaves too few returning users, and the figures.

    Judged on the validation events, so that who shops in the test period decides nothing.
    """
    user = log.events[USER].to_numpy()
    before, held_out = (
        totals_by(user, len(log.users), part == each) for each in (TRAIN, VALIDATION)
    )
    returning = held_out[before > 0]
    count, share = int(np.count_nonzero(returning)), float(returning.sum() / max(held_out.sum(), 1))
    shortage = count < LEAST_RETURNING_USERS or share < LEAST_RETURNING_SHARE
    only = "only " if shortage else ""
    return shortage, (
        f"a cut in time leaves {only}{count:,} users with a history, "
        f"who have {share:.0%} of the validation events"
    )


def _lots(events: pl.DataFrame, hashes: Hashes) -> np.ndarray:
    return scramble(hashes[0][events[USER].to_numpy()] + 3 * hashes[1][events[ITEM].to_numpy()])


def _at_random(events: pl.DataFrame, hashes: Hashes, settings: SplitSettings) -> np.ndarray:
    return _parts(_lots(events, hashes) / 2.0**64, settings)


def _per_user(events: pl.DataFrame, hashes: Hashes, settings: SplitSettings) -> np.ndarray:
    # The lines of one order stay together; other ties fall by lot.
    tie = np.where(events[HAS_ORDER].to_numpy(), 0, _lots(events, hashes))
    keys = events.select(user=USER, moment=TIMESTAMP, tie=tie).with_row_index("row")
    place = pl.int_range(pl.len())
    begins = pl.struct("user", "moment", "tie").rle_id().diff().fill_null(1) != 0
    ranked = keys.sort("user", "moment", "tie").with_columns(
        place=pl.when(begins).then(place).forward_fill()
    )
    earlier = pl.col("place") - pl.col("place").first().over("user")
    position = pl.when(earlier > 0).then((earlier + 0.5) / pl.len().over("user")).otherwise(0)
    part = np.empty(events.height, np.int8)
    part[ranked["row"].to_numpy()] = _parts(
        ranked.select(position).to_series().to_numpy(), settings
    )
    return part
