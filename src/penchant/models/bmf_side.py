"""The users or the items as the sampler holds them, and the averages that they leave."""

from typing import NamedTuple

import numpy as np

from penchant import compute
from penchant.models.bmf_bundles import Bundles, deal
from penchant.models.bmf_prior import Prior
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT, Conditions, Redrawn, redraw
from penchant.models.vectors import LANES, padded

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
        self.counts = counts[self.members]
        self.columns, self.steadiness = columns, FIRST_STEADINESS
        places = np.empty(len(features), np.int32)
        places[self.members] = np.arange(len(self.members))
        self.owners = places.take(owners)
        self.all_features = features
        self.features, self.centre, self.scale = _standardised(features[self.members])
        self.prior = Prior(self.features, self.counts, columns.stop - columns.start)
        self.state = padded(np.zeros((len(self.members) + 1, columns.stop), np.float32))
        self.state[:-1, WEIGHT] = 1
        # Sums over the latest draws and over all before: the rows, then the coefficients.
        shape = (len(self.members) + self.features.shape[1], self.state.shape[1])
        self.recent, self.total = np.zeros(shape, np.float32), np.zeros(shape, np.float32)

    def meet(self, other: "Side", ratings: np.ndarray) -> None:
        nobody = len(other.members)
        self.shards, self.places = deal(self.counts, self.owners, other.owners, ratings, nobody)

    def start(self, embedded: int, random: np.random.Generator) -> None:
        """Begin the first factors at the purchase embedding, and the rest at random."""
        count, factors = len(self.members), self.columns.stop - FACTORS
        rest = random.standard_normal((count, factors - embedded), np.float32)
        first = np.hstack([self.features[:, :embedded], rest])
        self.state[:-1, FACTORS : self.columns.stop] = FIRST_SPREAD * first

    def redraw(
        self, other: "Side", noise_precision: float, random: np.random.Generator
    ) -> list[Redrawn]:
        precisions = np.r_[np.zeros(self.columns.start), self.prior.precisions].astype(np.float32)
        # Drawing a fresh normal for every value would cost more than the rest of the sweep.
        normals = random.standard_normal((STRETCHES + len(precisions), LANES), np.float32)
        normals = (normals - normals.mean()) / normals.std()
        given = Conditions(
            other.state, precisions, self.columns.start, noise_precision, self.steadiness, normals
        )
        jobs = [
            _Job(
                shard,
                self.state[shard.span],
                self.features[shard.span],
                random.integers(STRETCHES, size=len(shard.rows)),
            )
            for shard in self.shards
        ]
        blocks, moments = zip(*compute.map(_work, jobs, self._coefficients(), given), strict=True)
        np.concatenate([block.drawn for block in blocks], out=self.state[:-1])
        self._redraw_steadiness(random)
        self.prior.redraw(
            np.array(moments, np.float64).sum(axis=0)[:, self.columns],
            np.array([block.squares for block in blocks]).sum(axis=0)[self.columns],
            other.evidence() * noise_precision * self.counts.mean(),
            random,
        )
        return list(blocks)

    def _redraw_steadiness(self, random: np.random.Generator) -> None:
        """The weights are gamma around 1, and the steadier the closer. Uses Stirling's series."""
        weights = self.state[:-1, WEIGHT].clip(1e-6)
        scatter = (weights - 1 - np.log(weights)).sum(dtype=np.float64) / 2
        drawn = random.gamma(2 + len(weights) / 2, 1 / (2 / FIRST_STEADINESS + scatter))
        self.steadiness = max(drawn + 1 / 3, LEAST_STEADINESS)

    def evidence(self) -> np.ndarray:
        """The precision that a typical rating gives a row of the other side, at unit noise."""
        sample = self.owners[:: 1 + len(self.owners) // RATINGS_FOR_EVIDENCE]
        rows = self.state[sample].astype(np.float64)
        rows[:, BIAS] = 1
        design = rows[:, self.columns]
        return design.T * rows[:, WEIGHT] @ design / len(rows)

    def record(self, blocks: list[Redrawn]) -> None:
        for shard, block in zip(self.shards, blocks, strict=True):
            self.recent[shard.span] += block.expected
        self.recent[len(self.members) :] += self._coefficients()

    def overlap(self) -> np.ndarray:
        """How each factor of the earlier draws lines up with each of the recent ones."""
        factors = np.s_[: len(self.members), FACTORS : self.columns.stop]
        return self.total[factors].T * self.counts.astype(np.float32) @ self.recent[factors]

    def merge(self, rotation: np.ndarray) -> None:
        """Turn the earlier draws' factors, and add the recent draws to them."""
        factors = self.total[:, FACTORS : self.columns.stop]
        factors[:] = factors @ rotation
        self.total += self.recent
        self.recent.fill(0)

    def posterior(self, draws: int, spread: float) -> Posterior:
        """The averages, for ratings whose standard deviation is `spread`."""
        used = self.columns.stop
        units = np.r_[1, spread, np.full(used - FACTORS, spread**0.5)].astype(np.float32)
        rated, coefficients = np.split(self.total[:, :used] * (units / draws), [len(self.members)])
        coefficients[:-1] *= self.scale[:, None]
        coefficients[-1] -= self.centre @ coefficients[:-1]
        coefficients[-1, WEIGHT] = 1 - 1 / self.steadiness
        # The regression is not trusted beyond the range that it saw.
        seen = self.all_features[self.members]
        rows = (
            self.all_features.clip(seen.min(0), seen.max(0)) @ coefficients[:-1] + coefficients[-1]
        )
        rows[self.members] = rated
        variances = np.r_[np.zeros(self.columns.start), 1 / self.prior.precisions] * units**2
        return Posterior(rows, coefficients, variances)

    def _coefficients(self) -> np.ndarray:
        coefficients = np.zeros((self.features.shape[1], self.state.shape[1]), np.float32)
        coefficients[:, self.columns] = self.prior.coefficients
        return coefficients


class _Job(NamedTuple):
    shard: Bundles
    rows: np.ndarray
    features: np.ndarray
    stretches: np.ndarray


def _work(job: _Job, coefficients: np.ndarray, given: Conditions) -> tuple[Redrawn, np.ndarray]:
    block = redraw(job.shard, job.rows, job.features @ coefficients, job.stretches, given)
    return block, job.features.T @ block.expected


def _standardised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features with a last column of ones, and their centre and scale. Constants become 0."""
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    result = np.ones((len(features), len(centre) + 1), np.float32)
    centred = np.subtract(features, centre, out=result[:, :-1])
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(features))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
    centred *= scale
    return result, centre, scale
