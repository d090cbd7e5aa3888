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
# Added to every count, so that no product of probabilities underflows.
FLOOR = 1e-10
PREFETCHED_AHEAD = 16
FOLD_IN_STEPS = 100


class Evidence(NamedTuple):
    """Purchases in CSR order, each with a weight and a level: `UNRATED`, or a rating's from 1."""

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    levels: np.ndarray


class Counts(NamedTuple):
    """Expected purchases, with a column for each aspect. They include the prior's."""

    users: np.ndarray
    items: np.ndarray
    levels: np.ndarray
    """A row for each level of rating."""


@dataclass(frozen=True)
class Estimator:
    """Maximises Σ weight / β · log Σ_z (P(z|u) P(i|z) P(r|z))^β + prior · Σ log(parameter)."""

    prior: float
    tempering: float
    iterations: int
    tolerance: float

    def run(self, evidence: Evidence, start: Counts) -> tuple[Counts, list[float]]:
        """The fitted counts, and the objective at the beginning of each iteration."""
        shape, aspects = (len(start.users), len(start.items)), start.users.shape[1]
        by_user, by_item = _shards_both_ways(evidence, shape)
        bought = _sums_by_row(evidence)
        totals = bought + aspects * (self.prior + FLOOR)
        # Users' counts need no normalising, as their totals are the same after every M-step.
        constant = xlogy(bought, bought / bought.sum()).sum() - xlogy(totals, totals).sum()
        scaled = start.users * (totals / start.users.sum(axis=1))[:, None].astype(np.float32)
        users, items = (
            _Table.of(padded(each, 1), self.tempering) for each in (scaled, start.items)
        )
        levels, history = start.levels.astype(np.float64), []
        for _ in compute.progress(range(self.iterations), "Aspect model iterations"):
            sizes, ratings = items.sums[:aspects], levels / levels.sum(axis=0)
            given = padded((np.vstack([np.ones(aspects), ratings]) / sizes) ** self.tempering)
            logs = (users.logs + items.logs)[:aspects].sum() + np.log(ratings).sum()
            logs -= shape[1] * np.log(sizes).sum()
            of_users = compute.map(_step, by_user, users.powers, items.powers, given, self)
            of_items = compute.map(_step, by_item, items.powers, users.powers, given, self)
            users, items = _Table.join(of_users, users), _Table.join(of_items, items)
            levels = sum(step.levels for step in of_users)[1:, :aspects] + (self.prior + FLOOR)
            likelihood = sum(step.likelihood for step in of_users) / self.tempering
            history.append(float(likelihood + self.prior * logs + constant))
            if len(history) > 1 and abs(history[-1] - history[-2]) < -history[-1] * self.tolerance:
                break
        counts = (each.powers[:, :aspects] ** (1 / self.tempering) for each in (users, items))
        return Counts(*counts, levels), history

    def fold_in(self, likelihoods: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """One user's P(z|u), from each purchase's P(i|z) P(r|z), with all else held fixed."""
        counts = np.ones(likelihoods.shape[1])
        for _ in range(FOLD_IN_STEPS):
            joint = (counts * likelihoods) ** self.tempering
            shares = joint * (weights / joint.sum(axis=1))[:, None]
            counts = shares.sum(axis=0) + self.prior + FLOOR
        return (counts / counts.sum()).astype(np.float32)


class _Table(NamedTuple):
    """Counts raised to the power of the tempering, and their sums and sums of logs by column."""

    powers: np.ndarray
    sums: np.ndarray
    logs: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, tempering: float) -> "_Table":
        ones, logs = np.ones(len(counts), np.float32), np.log(counts)
        with compute.serial_blas():
            sums, log_sums = (ones @ counts).astype(np.float64), (ones @ logs).astype(np.float64)
        if tempering != 1:
            np.exp(np.multiply(logs, np.float32(tempering), out=logs), out=counts)
        return cls(counts, sums, log_sums)

    @classmethod
    def join(cls, steps: list["_Step"], replaced: "_Table") -> "_Table":
        powers, sums, logs = zip(*(step.table for step in steps), strict=True)
        return cls(np.concatenate(powers, out=replaced.powers), np.sum(sums, 0), np.sum(logs, 0))


class _Step(NamedTuple):
    table: _Table
    levels: np.ndarray
    likelihood: float


def _sums_by_row(evidence: Evidence) -> np.ndarray:
    return np.diff(np.append(0, evidence.weights.cumsum(dtype=np.float64))[evidence.indptr])


def _shards_both_ways(
    evidence: Evidence, shape: tuple[int, int]
) -> list[list[tuple[slice, Evidence]]]:
    indptr, indices, weights, levels = evidence
    entries = scipy.sparse.csr_array((np.arange(len(indices)), indices, indptr), shape)
    return [
        [
            (rows.span, Evidence(*rows[1:3], weights[rows.values], levels[rows.values]))
            for rows in compute.row_shards(matrix)
        ]
        for matrix in (entries, entries.T.tocsr())
    ]


def _step(
    shard: tuple[slice, Evidence],
    own: np.ndarray,
    other: np.ndarray,
    given: np.ndarray,
    estimator: Estimator,
) -> _Step:
    span, evidence = shard
    counts, levels = empty_rows(*own[span].shape), np.zeros_like(given)
    likelihoods = np.empty_like(evidence.weights)
    _expect(counts, levels, likelihoods, *evidence, own[span], other, given, width_of(given))
    counts += np.float32(estimator.prior + FLOOR)
    likelihood = float(np.log(likelihoods, out=likelihoods) @ evidence.weights)
    return _Step(_Table.of(counts, estimator.tempering), levels.astype(np.float64), likelihood)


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
    width: Width,
) -> None:
    """Share each purchase out over the aspects, and add up the shares by row and by level."""
    for row in range(len(own)):
        profile, shares = load(own, row, width), full(0, width)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if entry + PREFETCHED_AHEAD < len(indices):
                prefetch(other, indices[entry + np.uint64(PREFETCHED_AHEAD)], width)
            level = levels[entry]
            joint = profile * load(given, level, width) * load(other, indices[entry], width)
            likelihoods[entry] = likelihood = total(joint)
            share = weights[entry] / likelihood * joint
            shares += share
            if level != UNRATED:
                store(level_counts, level, load(level_counts, level, width) + share)
        store(counts, row, shares)
