"""The users or the items as the sampler holds them, and the averages that they leave."""

from typing import NamedTuple

import numpy as np

from penchant import compute
from penchant.models import bmf_shard
from penchant.models.bmf_bundles import deal
from penchant.models.bmf_prior import Prior
from penchant.models.bmf_shard import Record, Shard, Sums
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT
from penchant.models.vectors import LANES, whole_vectors

FIRST_SPREAD = 0.15
FIRST_STEADINESS, LEAST_STEADINESS = 25.0, 12.0
STRETCHES = 512
RATINGS_FOR_EVIDENCE = 1024


class Posterior(NamedTuple):
    """One side's means, in the data set's order. Columns: weight, bias, factors."""

    rows: np.ndarray
    coefficients: np.ndarray
    """From features to prior means; the last row is the intercept."""
    variances: np.ndarray
    """Around the prior means."""


class Side:
    """Only rows with ratings are sampled, most rated first. The others get their prior mean."""

    def __init__(self, owners: np.ndarray, features: np.ndarray, columns: slice) -> None:
        """`owners` has each rating's position on this side; `columns` are those to sample."""
        counts = np.bincount(owners, minlength=len(features))
        self.members = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.counts, self._is_member = counts[self.members], counts > 0
        self.columns, self.steadiness = columns, FIRST_STEADINESS
        places = np.empty(len(features), np.int32)
        places[self.members] = np.arange(len(self.members))
        self.owners = places.take(owners)
        self.all_features = features
        self._features, self.centre, self.scale = _standardised(features[self.members])
        self.prior = Prior(self._features, self.counts, columns.stop - columns.start)
        self.width = whole_vectors(columns.stop)
        self.coefficient_sums = Sums.empty(self._features.shape[1], self.width)

    def meet(self, other: "Side", ratings: np.ndarray, first: np.ndarray | None = None) -> None:
        """Hand the ratings to the workers. `first` has the factors to begin from, or else zeros."""
        count, nobody = len(self.members), len(other.members)
        dealt, self.places = deal(self.counts, self.owners, other.owners, ratings, nobody)
        sampled = self.owners[:: 1 + len(self.owners) // RATINGS_FOR_EVIDENCE]
        shards = Shard.of_each(dealt, self._features, self.counts, sampled, self.width)
        self.bundle_count, self.rating_count = sum(len(each.rows) for each in dealt), len(ratings)
        self.shards = compute.keep(shards, table=(count + 1, self.width))
        first = np.empty((count, 0), np.float32) if first is None else first
        self._sample = np.concatenate(compute.map(bmf_shard.start, self.shards, first))
        del self._features

    def first_factors(self, embedded: int, random: np.random.Generator) -> np.ndarray:
        """The first begin at the purchase embedding, and the rest at random."""
        count, factors = len(self.members), self.columns.stop - FACTORS
        rest = random.standard_normal((count, factors - embedded), np.float32)
        return FIRST_SPREAD * np.hstack([self._features[:, :embedded], rest])

    def redraw(
        self, other: "Side", noise_precision: float, random: np.random.Generator, kept: Record
    ) -> float:
        """Return the weighted squares of the residuals."""
        precisions = np.r_[np.zeros(self.columns.start), self.prior.precisions].astype(np.float32)
        # Drawing a fresh normal for every value would cost more than the rest of the sweep.
        normals = random.standard_normal((STRETCHES + len(precisions), LANES), np.float32)
        normals = (normals - normals.mean()) / normals.std()
        given = precisions, self.columns.start, noise_precision, self.steadiness, normals
        stretches = random.integers(STRETCHES, size=self.bundle_count).astype(np.uint16)
        found = compute.map(
            bmf_shard.sweep, self.shards, other.shards, given, self._coefficients(), stretches, kept
        )
        moments, squares, scatters, samples = zip(*found, strict=True)
        self._sample, totals = np.concatenate(samples), np.sum(squares, axis=0)
        self._redraw_steadiness(sum(scatters), random)
        self.prior.redraw(
            np.array(moments, np.float64).sum(axis=0)[:, self.columns],
            totals[self.columns],
            other.evidence() * noise_precision * self.rating_count / len(self.members),
            random,
        )
        if kept.rows:
            self.coefficient_sums.recent[:] += self._coefficients()
        return float(totals[WEIGHT])

    def _redraw_steadiness(self, scatter: float, random: np.random.Generator) -> None:
        """The weights are gamma around 1, and the steadier the closer. Uses Stirling's series."""
        drawn = random.gamma(2 + len(self.members) / 2, 1 / (2 / FIRST_STEADINESS + scatter))
        self.steadiness = max(drawn + 1 / 3, LEAST_STEADINESS)

    def evidence(self) -> np.ndarray:
        """The precision that a typical rating gives a row of the other side, at unit noise."""
        rows = self._sample.astype(np.float64)
        rows[:, BIAS] = 1
        design = rows[:, self.columns]
        return design.T * rows[:, WEIGHT] @ design / len(rows)

    def overlap(self) -> np.ndarray:
        """How each factor of the earlier draws lines up with each of the recent ones."""
        factors = slice(FACTORS, self.columns.stop)
        return np.sum(compute.map(bmf_shard.overlap, self.shards, factors), axis=0)

    def merge(self, rotation: np.ndarray) -> None:
        compute.map(bmf_shard.merge, self.shards, rotation)
        self.coefficient_sums.merge(rotation)

    def residual_sums(self) -> np.ndarray:
        """Over the draws: of each rating's residual, and of its square."""
        sums = np.hstack(compute.map(bmf_shard.residual_sums, self.shards))
        return sums.take(self.places, axis=1)

    def posterior(self, draws: int, spread: float) -> Posterior:
        """The averages, for ratings whose standard deviation is `spread`."""
        used = self.columns.stop
        units = np.r_[1, spread, np.full(used - FACTORS, spread**0.5)].astype(np.float32)
        totals = np.concatenate(compute.map(bmf_shard.row_sums, self.shards))
        rated, coefficients = (
            each[:, :used] * (units / draws) for each in (totals, self.coefficient_sums.total)
        )
        coefficients[:-1] *= self.scale[:, None]
        coefficients[-1] -= self.centre @ coefficients[:-1]
        coefficients[-1, WEIGHT] = 1 - 1 / self.steadiness
        # The regression is not trusted beyond the range that it saw.
        rows, is_member = np.empty((len(self.all_features), used), np.float32), self._is_member
        others = self.all_features[~is_member].clip(
            *_ranges(self.all_features, np.flatnonzero(is_member))
        )
        rows[~is_member] = others @ coefficients[:-1] + coefficients[-1]
        rows[self.members] = rated
        variances = np.r_[np.zeros(self.columns.start), 1 / self.prior.precisions] * units**2
        return Posterior(rows, coefficients, variances)

    def _coefficients(self) -> np.ndarray:
        coefficients = np.zeros_like(self.coefficient_sums.total)
        coefficients[:, self.columns] = self.prior.coefficients
        return coefficients


def _standardised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features with a last column of ones, and their centre and scale. Constants become 0."""
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    result = np.ones((len(features), len(centre) + 1), np.float32)
    centred = np.subtract(features, centre, out=result[:, :-1])
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(features))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
    centred *= scale
    return result, centre, scale


@compute.kernel
def _ranges(features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lowest, highest = features[rows[0]].copy(), features[rows[0]].copy()
    for row in rows:
        for k in range(len(lowest)):
            lowest[k], highest[k] = (
                min(lowest[k], features[row, k]),
                max(highest[k], features[row, k]),
            )
    return lowest, highest
