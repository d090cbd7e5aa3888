"""The rating scale, and where liking begins on it."""

from dataclasses import dataclass

import numpy as np

from penchant.errors import InputError

LIKING_BEGINS = 0.75


@dataclass(frozen=True)
class RatingScale:
    low: float
    high: float
    liked: float
    """Ratings at or above this mean that the user likes the item."""
    levels: tuple[float, ...]
    """The distinct ratings in order, or a hundred quantiles where there are more."""

    def require(self, ratings: np.ndarray) -> None:
        """NaN stands for no rating."""
        for stray in ratings[(ratings < self.low) | (ratings > self.high)][:1]:
            raise InputError(
                f"A rating is a number from {self.low:g} to {self.high:g}, not {stray:g}."
            )

    @classmethod
    def of(cls, ratings: np.ndarray, liked: float | None = None) -> "RatingScale | None":
        """None where the ratings tell nothing apart: there are none, or all are the same."""
        if not (ratings != ratings[:1]).any():
            return None
        levels = np.unique(ratings)
        if len(levels) > 101:
            levels = np.unique(np.quantile(ratings, np.linspace(0, 1, 101), method="nearest"))
        low, high = float(levels[0]), float(levels[-1])
        if liked is None:
            liked = float(levels[levels >= low + LIKING_BEGINS * (high - low)][0])
        return cls(low, high, liked, tuple(levels.tolist()))
