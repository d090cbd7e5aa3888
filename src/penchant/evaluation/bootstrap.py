"""Intervals from resampling users, since one user's events are not independent."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np
import scipy.sparse

from penchant import compute

CONFIDENCE = 0.95
RESAMPLES_AT_ONCE = 100

Statistic = Callable[[np.ndarray], np.ndarray]
"""From totals over users (one row for each resample) to one value for each row."""


class Estimate(TypedDict):
    value: float
    low: float
    high: float


class Bootstrap:
    """One set of resamples of `users` users, so that all estimates from it are paired."""

    def __init__(self, users: int, resamples: int, seed: int) -> None:
        blocks = compute.map(_resample, compute.spans(resamples, RESAMPLES_AT_ONCE), users, seed)
        self.times_drawn = np.concatenate(blocks)

    def estimate(self, per_user: np.ndarray, statistic: Statistic) -> Estimate:
        """The statistic of the column totals of a users × quantities array."""
        with compute.serial_blas(), np.errstate(invalid="ignore", divide="ignore"):
            value = statistic(per_user.sum(axis=0, keepdims=True))[0]
            resampled = statistic(self.times_drawn @ per_user.astype(np.float32))
        resampled = resampled[np.isfinite(resampled)]
        tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
        low, high = np.quantile(resampled, tails) if len(resampled) else (np.nan, np.nan)
        return Estimate(value=float(value), low=float(low), high=float(high))

    def ratio(self, numerator: np.ndarray, denominator: np.ndarray) -> Estimate:
        return self.estimate(np.column_stack([numerator, denominator]), lambda t: t[:, 0] / t[:, 1])

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> Estimate:
        """How far our mean is above theirs, as a share of theirs; paired by user."""
        return self.ratio(ours - theirs, theirs)

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> Estimate:
        counted = np.ones(len(values)) if among is None else among
        return self.ratio(values * counted, counted)


def totals(user: np.ndarray, slot: np.ndarray, values: np.ndarray, slots: int) -> np.ndarray:
    """Users × slots: the sum of the values that fall in each."""
    cells = (values.astype(np.float64), (user, slot))
    return scipy.sparse.coo_array(cells, (user.max() + 1, slots)).toarray()


def _resample(block: slice, users: int, seed: int) -> np.ndarray:
    random = compute.random_stream(seed, "bootstrap", block.start)
    draws = random.integers(0, users, (block.stop - block.start, users), np.int32)
    return np.array([np.bincount(each, minlength=users) for each in draws], np.float32)
