"""EM for P(u, i, r) = P(u) Σ_z P(z|u) P(i|z) P(r|z), where an unrated purchase lacks P(r|z).

A shard of users keeps their counts to itself, and returns its part of the items' and ratings'.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import xlogy

from penchant import compute
from penchant.compute import Rows, aligned, kernel
from penchant.models.vectors import (
    Width,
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
TILE_SIZE = 1 << 17
ITEMS_AT_ONCE = 1 << 12
FOLD_IN_STEPS = 100


class Purchases(NamedTuple):
    levels: scipy.sparse.csr_array
    """Users × items: `UNRATED`, or the level of the rating, counted from 1."""
    account_weights: np.ndarray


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


class _Tile(NamedTuple):
    """As many users as suit the processor's cache."""

    purchases: Rows
    weights: np.ndarray
    """Of each purchase."""
    users: _Table
    """Changed in place by each iteration."""


class _Shard(NamedTuple):
    tiles: list[_Tile]
    item_counts: np.ndarray
    """Room for the shard's part of them."""


class _Statistics(NamedTuple):
    items: np.ndarray
    levels: np.ndarray
    likelihood: float
    user_logs: np.ndarray
    """Before the step."""


class _State:
    """Users' counts need no normalising, as their totals are the same after every M-step."""

    def __init__(self, purchases: Purchases, start: Counts, estimator: Estimator) -> None:
        self.estimator, self.aspects = estimator, start.items.shape[1]
        rows = compute.row_shards(purchases.levels, TILE_SIZE)
        made = compute.map(_tile, rows, purchases.account_weights, start.users, estimator)
        tiles, bought = [tile for tile, _ in made], np.concatenate([each for _, each in made])
        totals = bought + self.aspects * (estimator.prior + FLOOR)
        self.constant = xlogy(bought, bought / bought.sum()).sum() - xlogy(totals, totals).sum()
        with compute.serial_blas():
            self.items = _Table.in_place_of(padded(start.items, 1), estimator.tempering)
        self.levels = start.levels.astype(np.float64)
        runs = compute.runs_for_column_sums(tiles, purchases.levels)
        self.shards = compute.keep(_Shard(run, aligned(self.items.powers.shape)) for run in runs)

    def iterate(self) -> float:
        """One E-step and M-step. Returns the objective before them."""
        estimator, aspects, items = self.estimator, self.aspects, self.items
        sizes, ratings = items.sums[:aspects], self.levels / self.levels.sum(axis=0)
        # Dividing by the sizes here turns the items' counts into P(i|z).
        given = padded((np.vstack([np.ones(aspects), ratings]) / sizes) ** estimator.tempering)
        found = compute.map(_step, self.shards, items.powers, given, estimator)
        item_counts, levels, likelihoods, user_logs = zip(*found, strict=True)
        logs = sum(user_logs, items.logs)[:aspects].sum() + np.log(ratings).sum()
        logs -= len(items.powers) * np.log(sizes).sum()

        spans = compute.spans(len(items.powers), ITEMS_AT_ONCE)
        parts = compute.map(_add, spans, items.powers, item_counts, estimator)
        _, sums, item_logs = zip(*parts, strict=True)
        self.items = _Table(items.powers, np.sum(sums, axis=0), np.sum(item_logs, axis=0))
        self.levels = np.sum(levels, axis=0)[1:, :aspects] + (estimator.prior + FLOOR)
        likelihood = sum(likelihoods) / estimator.tempering
        return float(likelihood + estimator.prior * logs + self.constant)

    def counts(self) -> Counts:
        exponent = 1 / self.estimator.tempering
        users = np.concatenate(compute.map(_user_counts, self.shards, self.aspects, exponent))
        return Counts(users, self.items.powers[:, : self.aspects] ** exponent, self.levels)


def _tile(
    purchases: Rows, account_weights: np.ndarray, start: np.ndarray, estimator: Estimator
) -> tuple[_Tile, np.ndarray]:
    """With the weight of each user's purchases, to which their counts are scaled."""
    weights = account_weights[purchases.span].repeat(np.diff(purchases.indptr))
    weights *= estimator.weights(purchases.values)
    bought = np.diff(np.append(0, weights.cumsum(dtype=np.float64))[purchases.indptr])
    counts = start[purchases.span]
    totals = bought + counts.shape[1] * (estimator.prior + FLOOR)
    counts = padded(counts * (totals / counts.sum(axis=1)).astype(np.float32)[:, None], 1)
    return _Tile(purchases, weights, _Table.in_place_of(counts, estimator.tempering)), bought


def _step(shard: _Shard, items: np.ndarray, given: np.ndarray, estimator: Estimator) -> _Statistics:
    tiles, item_counts = shard
    item_counts.fill(0)
    levels, likelihood, logs = np.zeros(given.shape), 0.0, np.zeros(given.shape[1])
    for place, (purchases, weights, users) in enumerate(tiles):
        level_counts, likelihoods = np.zeros_like(given), np.empty_like(weights)
        found = users.powers, item_counts, level_counts, likelihoods
        prior = np.float32(estimator.prior + FLOOR)
        _expect(*found, *purchases[1:], weights, items, given, prior, width_of(given))
        levels += level_counts
        likelihood += float(np.log(likelihoods, out=likelihoods) @ weights)
        logs += users.logs
        tiles[place] = _Tile(
            purchases, weights, _Table.in_place_of(users.powers, estimator.tempering)
        )
    return _Statistics(item_counts, levels, likelihood, logs)


def _add(span: slice, items: np.ndarray, parts: list[np.ndarray], estimator: Estimator) -> _Table:
    """The M-step for some of the items."""
    counts = np.add(parts[0][span], np.float32(estimator.prior + FLOOR), out=items[span])
    for part in parts[1:]:
        counts += part[span]
    return _Table.in_place_of(counts, estimator.tempering)


def _user_counts(shard: _Shard, aspects: int, exponent: float) -> np.ndarray:
    return np.concatenate([tile.users.powers[:, :aspects] ** exponent for tile in shard.tiles])


@kernel
def _expect(
    users: np.ndarray,
    item_counts: np.ndarray,
    level_counts: np.ndarray,
    likelihoods: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    levels: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    given: np.ndarray,
    prior: np.float32,
    width: Width,
) -> None:
    """Share each purchase out over the aspects, and add up the shares by user, item and level.

    The users' new counts take the place of their powers.
    """
    for user in range(len(users)):
        profile, shares = load(users, user, width), full(0, width)
        for entry in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
            if entry + AHEAD < np.uint64(len(indices)):
                prefetch(items, indices[entry + AHEAD], width)
                prefetch(item_counts, indices[entry + AHEAD], width)
            item, level = indices[entry], levels[entry]
            joint = profile * load(given, level, width) * load(items, item, width)
            likelihoods[entry] = likelihood = total(joint)
            share = weights[entry] / likelihood * joint
            shares += share
            store(item_counts, item, load(item_counts, item, width) + share)
            store(level_counts, level, load(level_counts, level, width) + share)
        store(users, user, shares + prior)
