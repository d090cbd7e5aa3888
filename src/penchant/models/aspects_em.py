"""EM for P(u, i, r) = P(u) Σ_z P(z|u) P(i|z) P(r|z), where an unrated purchase lacks P(r|z).

The E-step runs twice, by user and by item, so that each pass writes only its own rows.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse
from scipy.special import xlogy

from penchant import compute
from penchant.compute import kernel
from penchant.models.vectors import (
    Width,
    empty_rows,
    full,
    load,
    padded,
    prefetch,
    store,
    total,
    width_of,
)

UNRATED = 0
# Added to every count, so that none underflows to zero where there is no smoothing.
FLOOR = 1e-30
AHEAD = np.uint64(32)
SHARD_SIZE = 1 << 17
FOLD_IN_STEPS = 100


class Evidence(NamedTuple):
    """Purchases in CSR order, each with a weight and a level: `UNRATED`, or a rating's from 1."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    levels: np.ndarray


Shards: TypeAlias = list[tuple[slice, Evidence]]
"""Each with the rows that it covers."""


class Purchases(NamedTuple):
    """The evidence twice over."""

    by_user: Shards
    by_item: Shards

    @classmethod
    def of(cls, evidence: Evidence, shape: tuple[int, int]) -> "Purchases":
        indptr, indices, weights, levels = evidence
        entries = scipy.sparse.csr_array((np.arange(len(indices)), indices, indptr), shape)

        def shards(matrix: scipy.sparse.csr_array) -> Shards:
            return [
                (rows.span, Evidence(*rows[1:3], weights[rows.values], levels[rows.values]))
                for rows in compute.row_shards(matrix, SHARD_SIZE)
            ]

        return cls(shards(entries), shards(entries.T.tocsr()))


class Counts(NamedTuple):
    """Expected purchases, with a column for each aspect. They include the prior's."""

    users: np.ndarray
    items: np.ndarray
    levels: np.ndarray
    """A row for each level of rating."""


@dataclass(frozen=True)
class Estimator:
    """Maximises Σ weight / β · log Σ_z (P(z|u) P(i|z) P(r|z))^β + prior · Σ log(parameter)."""

    unrated_weight: float
    prior: float
    tempering: float
    iterations: int
    tolerance: float

    def run(self, purchases: Purchases, start: Counts) -> tuple[Counts, list[float]]:
        """The fitted counts, and the objective at the beginning of each iteration."""
        state, history = _State(purchases, start, self), []
        for _ in compute.progress(range(self.iterations), "Aspect model iterations"):
            history.append(state.iterate())
            # The first iteration may do no more than tell the users about the items.
            if len(history) > 2 and abs(history[-1] - history[-2]) <= -history[-1] * self.tolerance:
                break
        return state.counts(), history

    def weights(self, levels: np.ndarray) -> np.ndarray:
        return np.where(levels == UNRATED, np.float32(self.unrated_weight), np.float32(1))

    def fold_in(self, likelihoods: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """One user's P(z|u), from each purchase's P(i|z) P(r|z), with all else held fixed."""
        counts, weights = np.ones(likelihoods.shape[1]), self.weights(levels)
        for _ in range(FOLD_IN_STEPS):
            joint = (counts * likelihoods) ** self.tempering
            shares = joint * (weights / joint.sum(axis=1))[:, None]
            counts = shares.sum(axis=0) + self.prior + FLOOR
        return (counts / counts.sum()).astype(np.float32)


class _Table(NamedTuple):
    """Rows of counts to the power of the tempering, and totals over those rows by aspect."""

    powers: np.ndarray
    sums: np.ndarray
    logs: np.ndarray

    @classmethod
    def in_place_of(cls, counts: np.ndarray, tempering: float) -> "_Table":
        ones, logs = np.ones(len(counts), np.float32), np.log(counts)
        sums, log_sums = (ones @ counts).astype(np.float64), (ones @ logs).astype(np.float64)
        if tempering != 1:
            np.exp(np.multiply(logs, np.float32(tempering), out=logs), out=counts)
        return cls(counts, sums, log_sums)


class _Step(NamedTuple):
    table: _Table
    levels: np.ndarray
    likelihood: float


class _Side:
    """The users or the items."""

    def __init__(self, shards: Shards, counts: np.ndarray, estimator: Estimator) -> None:
        self.shards, self.estimator = shards, estimator
        with compute.serial_blas():
            self.table = _Table.in_place_of(padded(counts, 1), estimator.tempering)
        self.spare = empty_rows(*counts.shape)

    def step(self, other: np.ndarray, given: np.ndarray, tallies: bool) -> list[_Step]:
        """Write the next table beside the present one, which the other side may still read."""
        own, new = self.table.powers, self.spare
        shards = [(evidence, own[span], new[span]) for span, evidence in self.shards]
        steps = compute.map(_step, shards, other, given, self.estimator, tallies)
        blocks, sums, logs = zip(*(step.table for step in steps), strict=True)
        for (span, _), block in zip(self.shards, blocks, strict=True):
            new[span] = block  # costs nothing unless the block was made elsewhere
        self.table, self.spare = _Table(new, np.sum(sums, axis=0), np.sum(logs, axis=0)), own
        return steps


class _State:
    """Users' counts need no normalising, as their totals are the same after every M-step."""

    def __init__(self, purchases: Purchases, start: Counts, estimator: Estimator) -> None:
        self.estimator, self.aspects = estimator, start.users.shape[1]
        by_user, by_item = (_reweighted(shards, estimator) for shards in purchases)
        bought = np.concatenate([_sums_by_row(evidence) for _, evidence in by_user])
        totals = bought + self.aspects * (estimator.prior + FLOOR)
        self.constant = xlogy(bought, bought / bought.sum()).sum() - xlogy(totals, totals).sum()
        users = start.users * (totals / start.users.sum(axis=1)).astype(np.float32)[:, None]
        self.users = _Side(by_user, users, estimator)
        self.items = _Side(by_item, start.items, estimator)
        self.levels = start.levels.astype(np.float64)

    def iterate(self) -> float:
        """One E-step and M-step. Returns the objective before them."""
        estimator, aspects = self.estimator, self.aspects
        users, items = self.users.table, self.items.table
        sizes, ratings = items.sums[:aspects], self.levels / self.levels.sum(axis=0)
        logs = (users.logs + items.logs)[:aspects].sum() + np.log(ratings).sum()
        logs -= len(items.powers) * np.log(sizes).sum()
        # Dividing by the sizes here turns the items' counts into P(i|z).
        given = padded((np.vstack([np.ones(aspects), ratings]) / sizes) ** estimator.tempering)
        steps = self.users.step(items.powers, given, tallies=True)
        self.items.step(users.powers, given, tallies=False)
        tallied = np.array([step.levels for step in steps], np.float64).sum(axis=0)
        self.levels = tallied[1:, :aspects] + (estimator.prior + FLOOR)
        likelihood = sum(step.likelihood for step in steps) / estimator.tempering
        return float(likelihood + estimator.prior * logs + self.constant)

    def counts(self) -> Counts:
        exponent = 1 / self.estimator.tempering
        users, items = (side.table.powers[:, : self.aspects] for side in (self.users, self.items))
        return Counts(users**exponent, items**exponent, self.levels)


def _reweighted(shards: Shards, estimator: Estimator) -> Shards:
    return [
        (span, each._replace(weights=each.weights * estimator.weights(each.levels)))
        for span, each in shards
    ]


def _sums_by_row(evidence: Evidence) -> np.ndarray:
    return np.diff(np.append(0, evidence.weights.cumsum(dtype=np.float64))[evidence.indptr])


def _step(
    shard: tuple[Evidence, np.ndarray, np.ndarray],
    other: np.ndarray,
    given: np.ndarray,
    estimator: Estimator,
    tallies: bool,
) -> _Step:
    """Both passes see every purchase, so only one `tallies` the levels and the likelihood."""
    evidence, own, counts = shard
    levels, likelihoods = np.zeros_like(given), np.empty_like(evidence.weights)
    _expect(counts, levels, likelihoods, *evidence, own, other, given, tallies, width_of(given))
    counts += np.float32(estimator.prior + FLOOR)
    likelihood = np.log(likelihoods, out=likelihoods) @ evidence.weights if tallies else 0
    return _Step(_Table.in_place_of(counts, estimator.tempering), levels, float(likelihood))


@kernel
def _expect(
    counts: np.ndarray,
    level_counts: np.ndarray,
    likelihoods: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    levels: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    given: np.ndarray,
    tallies: bool,
    width: Width,
) -> None:
    """Share each purchase out over the aspects, and add up the shares by row and by level."""
    for row in range(len(own)):
        profile, shares = load(own, row, width), full(0, width)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if entry + AHEAD < np.uint64(len(indices)):
                prefetch(other, indices[entry + AHEAD], width)
            level = levels[entry]
            joint = profile * load(given, level, width) * load(other, indices[entry], width)
            likelihoods[entry] = likelihood = total(joint)
            share = weights[entry] / likelihood * joint
            shares += share
            if tallies:
                store(level_counts, level, load(level_counts, level, width) + share)
        store(counts, row, shares)
