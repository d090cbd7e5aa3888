"""Some rows of one side, with the sums over their draws, and what the sampler asks of them.

Each function takes a shard and its rows of the side's state.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.compute import kernel
from penchant.models.bmf_bundles import Bundles
from penchant.models.bmf_sweep import FACTORS, WEIGHT, Conditions, redraw


class Record(NamedTuple):
    """What of a draw to add to the sums."""

    rows: bool
    residuals: bool


class Sums(NamedTuple):
    """Over the latest draws, and over all before them."""

    recent: np.ndarray
    total: np.ndarray

    @classmethod
    def empty(cls, count: int, width: int) -> Self:
        return cls(*np.zeros((2, count, width), np.float32))

    def merge(self, rotation: np.ndarray) -> None:
        """Turn the earlier draws' factors, and add the recent draws to them."""
        factors = self.total[:, FACTORS : FACTORS + len(rotation)]
        factors[:] = factors @ rotation
        self.total[:] += self.recent
        self.recent.fill(0)


class Shard(NamedTuple):
    bundles: Bundles
    first_bundle: int
    features: np.ndarray
    counts: np.ndarray
    sample: np.ndarray
    """The rows of a few of the side's ratings, counted from the shard's first."""
    sums: Sums
    residual_sums: np.ndarray
    """Of each place's residual, and of its square."""

    @classmethod
    def of_each(
        cls,
        dealt: list[Bundles],
        features: np.ndarray,
        counts: np.ndarray,
        sample: np.ndarray,
        width: int,
    ) -> Iterator[Self]:
        first_bundle = 0
        for bundles in dealt:
            span = bundles.span
            yield cls(
                bundles,
                first_bundle,
                features[span],
                counts[span].astype(np.float32),
                sample[(span.start <= sample) & (sample < span.stop)] - span.start,
                Sums.empty(span.stop - span.start, width),
                np.zeros((2, bundles.ratings.size), np.float32),
            )
            first_bundle += len(bundles.rows)

    @property
    def span(self) -> slice:
        return self.bundles.span


class Swept(NamedTuple):
    moments: np.ndarray
    """The features times the rows' conditional means."""
    squares: np.ndarray
    scatter: float
    """How far the weights lie from 1."""
    sample: np.ndarray


def start(shard: Shard, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return the sampled rows."""
    rows[:, WEIGHT], rows[:, FACTORS : FACTORS + factors.shape[1]] = 1, factors[shard.span]
    return rows[shard.sample]


def sweep(
    shard: Shard,
    rows: np.ndarray,
    other: np.ndarray,
    given: tuple[Any, ...],
    coefficients: np.ndarray,
    stretches: np.ndarray,
    record: Record,
) -> Swept:
    """`given` is the rest of the `Conditions`."""
    own = stretches[shard.first_bundle :][: len(shard.bundles.rows)].astype(np.int64)
    means = shard.features @ coefficients
    block = redraw(shard.bundles, rows, means, own, Conditions(other, *given))
    rows[:] = block.drawn
    if record.rows:
        shard.sums.recent[:] += block.expected
    if record.residuals:
        _add(block.residuals.ravel(), *shard.residual_sums)
    weights = np.maximum(rows[:, WEIGHT], 1e-6)
    scatter = (weights - 1 - np.log(weights)).sum(dtype=np.float64) / 2
    return Swept(shard.features.T @ block.expected, block.squares, scatter, rows[shard.sample])


def overlap(shard: Shard, rows: np.ndarray, factors: slice) -> np.ndarray:
    return shard.sums.total[:, factors].T * shard.counts @ shard.sums.recent[:, factors]


def merge(shard: Shard, rows: np.ndarray, rotation: np.ndarray) -> None:
    shard.sums.merge(rotation)


def row_sums(shard: Shard, rows: np.ndarray) -> np.ndarray:
    return shard.sums.total


def residual_sums(shard: Shard, rows: np.ndarray) -> np.ndarray:
    return shard.residual_sums


@kernel
def _add(residuals: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for place in range(len(residuals)):
        sums[place] += residuals[place]
        squares[place] += residuals[place] ** 2
