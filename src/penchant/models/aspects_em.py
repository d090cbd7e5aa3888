"""EM for P(u, i, r) = P(u) Σ_z P(z|u) P(i|z) P(r|z), where an unrated purchase lacks P(r|z).

The E-step runs twice, by user and by item, so that each pass writes only its own rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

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


class Purchases(NamedTuple):
    """The evidence twice over, as shards with the rows that they cover."""

    by_user: list[tuple[slice, Evidence]]
    by_item: list[tuple[slice, Evidence]]

    @classmethod
    def of(cls, evidence: Evidence, shape: tuple[int, int]) -> "Purchases":
        indptr, indices, weights, levels = evidence
        entries = scipy.sparse.csr_array((np.arange(len(indices)), indices, indptr), shape)

        def shards(matrix: scipy.sparse.csr_array) -> list[tuple[slice, Evidence]]:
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


class _Block(NamedTuple):
    """Some rows' counts to the power of the tempering, and totals over those rows by aspect."""

    powers: np.ndarray
    sums: np.ndarray
    logs: np.ndarray
    levels: np.ndarray
    likelihood: float


class _State:
    """Users' counts need no normalising, as their totals are the same after every M-step."""

    def __init__(self, purchases: Purchases, start: Counts, estimator: Estimator) -> None:
        self.estimator, self.aspects = estimator, start.users.shape[1]
        self.by_user, self.by_item = (
            [
                (span, each._replace(weights=each.weights * estimator.weights(each.levels)))
                for span, each in shards
            ]
            for shards in purchases
        )
        bought = np.concatenate([_sums_by_row(evidence) for _, evidence in self.by_user])
        totals = bought + self.aspects * (estimator.prior + FLOOR)
        self.constant = xlogy(bought, bought / bought.sum()).sum() - xlogy(totals, totals).sum()
        users = start.users * (totals / start.users.sum(axis=1)).astype(np.float32)[:, None]
        with compute.serial_blas():
            self.users = _tempered(padded(users, 1), estimator.tempering)
            self.items = _tempered(padded(start.items, 1), estimator.tempering)
        self.levels = start.levels.astype(np.float64)

    def iterate(self) -> float:
        """One E-step and M-step. Returns the objective before them."""
        estimator, aspects, users, items = self.estimator, self.aspects, self.users, self.items
        sizes, ratings = items.sums[:aspects], self.levels / self.levels.sum(axis=0)
        logs = (users.logs + items.logs)[:aspects].sum() + np.log(ratings).sum()
        logs -= len(items.powers) * np.log(sizes).sum()
        # Dividing by the sizes here turns the items' counts into P(i|z).
        given = padded((np.vstack([np.ones(aspects), ratings]) / sizes) ** estimator.tempering)
        of_users = compute.map(
            _step, self.by_user, users.powers, items.powers, given, estimator, True
        )
        of_items = compute.map(
            _step, self.by_item, items.powers, users.powers, given, estimator, False
        )
        self.users, self.items = _joined(of_users, users.powers), _joined(of_items, items.powers)
        self.levels = self.users.levels[1:, :aspects] + (estimator.prior + FLOOR)
        likelihood = self.users.likelihood / estimator.tempering
        return float(likelihood + estimator.prior * logs + self.constant)

    def counts(self) -> Counts:
        exponent = 1 / self.estimator.tempering
        users, items = (each.powers[:, : self.aspects] for each in (self.users, self.items))
        return Counts(users**exponent, items**exponent, self.levels)


def _sums_by_row(evidence: Evidence) -> np.ndarray:
    return np.diff(np.append(0, evidence.weights.cumsum(dtype=np.float64))[evidence.indptr])


def _tempered(counts: np.ndarray, tempering: float) -> _Block:
    ones, logs = np.ones(len(counts), np.float32), np.log(counts)
    sums, log_sums = (ones @ counts).astype(np.float64), (ones @ logs).astype(np.float64)
    if tempering != 1:
        np.exp(np.multiply(logs, np.float32(tempering), out=logs), out=counts)
    return _Block(counts, sums, log_sums, np.zeros(0), 0)


def _joined(blocks: list[_Block], out: np.ndarray) -> _Block:
    powers, *totals = zip(*blocks, strict=True)
    return _Block(np.concatenate(powers, out=out), *map(sum, totals))


def _step(
    shard: tuple[slice, Evidence],
    own: np.ndarray,
    other: np.ndarray,
    given: np.ndarray,
    estimator: Estimator,
    tallies: bool,
) -> _Block:
    """Both passes see every purchase, so only one `tallies` the levels and the likelihood."""
    span, evidence = shard
    counts, levels = empty_rows(*own[span].shape), np.zeros_like(given)
    likelihoods = np.empty_like(evidence.weights)
    _expect(
        counts, levels, likelihoods, *evidence, own[span], other, given, tallies, width_of(given)
    )
    counts += np.float32(estimator.prior + FLOOR)
    likelihood = np.log(likelihoods, out=likelihoods) @ evidence.weights if tallies else 0
    block = _tempered(counts, estimator.tempering)
    return block._replace(levels=levels.astype(np.float64), likelihood=float(likelihood))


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
