"""What each item's sales say: how popular it is, whether it is rising, whether it has stopped."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from penchant.dataset import ITEM, Dataset
from penchant.dataset.pairs import FIRST_AT, LAST_AT, totals_by
from penchant.schemas.columns import UTC_TIME

MICROSECONDS_A_DAY = 86_400e6
HALF_LIVES = (3, 14, 60)
SELLING_NOW = 14
# Sales come in bursts, so a silence must be very unlikely before it is believed.
CHANCE_OF_SILENCE = 1e-4


def days_before(now: datetime | None, column: str) -> pl.Expr:
    """The age in days of a column of times; null where undated."""
    since = pl.col(column).to_physical() - pl.lit(now, UTC_TIME).to_physical()
    return (since / -MICROSECONDS_A_DAY).clip(0).cast(pl.Float32)


@dataclass(frozen=True, eq=False)
class Sales:
    """One entry for each item. Buyers are counted, not units, so no one account makes a trend."""

    buyers: np.ndarray
    recent_buyers: dict[int, np.ndarray]
    """For each half-life in days, buyers weighted by how lately they bought."""
    days_on_sale: np.ndarray
    days_silent: np.ndarray
    chance_of_silence: np.ndarray
    """How likely the time since its last sale is, had its share of the shop's sales held."""
    reorder_rate: np.ndarray
    """The share of its buyers who came back for it, shrunken towards the shop's."""

    @classmethod
    def of(cls, dataset: Dataset) -> "Sales":
        size = dataset.shape[1]
        buyers, again = dataset.buyers(), dataset.purchases.data > 1
        ages = (days_before(dataset.now, each) for each in (FIRST_AT, LAST_AT))
        dated = dataset.pairs.lazy().select(ITEM, *ages).drop_nulls().collect()
        sold, first, last = (column.to_numpy() for column in dated)
        oldest, newest = np.zeros(size, np.float32), np.full(size, np.inf, np.float32)
        np.maximum.at(oldest, sold, first)
        np.minimum.at(newest, sold, last)
        newest = np.minimum(newest, oldest)
        return cls(
            buyers,
            {days: totals_by(sold, size, np.exp2(last / -days)) for days in HALF_LIVES},
            oldest,
            newest,
            _chance_of_silence(totals_by(sold, size), oldest, newest, np.sort(last)),
            (dataset.buyers(again) + 10 * again.mean()) / (buyers + 10),
        )

    def trend(self, half_life: int) -> np.ndarray:
        """Log of recent buyers over what its share of all buyers would give; 0 where undated."""
        recent = self.recent_buyers[half_life]
        return np.log((recent + 1) / (self.buyers * (recent.sum() / self.buyers.sum()) + 1))

    @property
    def popularity(self) -> np.ndarray:
        """Log of buyers over the mean item's."""
        return np.log((self.buyers + 1) / (self.buyers.mean() + 1))

    @cached_property
    def selling_now(self) -> np.ndarray:
        return self.popularity + self.trend(SELLING_NOW)

    def silent(self, least_days: float) -> np.ndarray:
        return (self.days_silent >= least_days) & (self.chance_of_silence < CHANCE_OF_SILENCE)


def _chance_of_silence(
    sales: np.ndarray, oldest: np.ndarray, newest: np.ndarray, ages: np.ndarray
) -> np.ndarray:
    """The chance that all of an item's later sales fall before its last, if spread evenly.

    The clock is the shop's own sales, so that a closed or quiet month silences nothing.
    """
    since_first = np.searchsorted(ages, oldest, side="right")
    since_last = np.searchsorted(ages, newest, side="left")
    return (1 - since_last / np.maximum(since_first, 1)) ** np.maximum(sales - 1, 0)
