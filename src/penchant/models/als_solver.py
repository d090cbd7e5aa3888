"""Alternating least squares for implicit feedback.

Solving every row exactly is wasted while the other side still moves. So a half step takes each
row one preconditioned step, past the minimum along it, which still lowers the objective. Two
changes of basis that alter no score do the rest: each factor is balanced between users and items,
and the factors are turned to be uncorrelated. Only the last user step is solved to convergence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from penchant import compute
from penchant.compute import Rows
from penchant.models.als_kernels import advance, aim, converge
from penchant.models.vectors import empty_rows, width_of

# Any value below 2 lowers the objective.
OVERSHOOT = 1.7
PLAIN_ITERATIONS = 2
# The random start's Gramian beside the penalty. Much less, and weak factors take long to grow.
START_SIZE = 0.05
# Keeps a change of basis invertible where some factors are unused.
RIDGE = 1e-5
SHARD_SIZE = 1 << 17


@dataclass(frozen=True)
class Objective:
    alpha: float
    regularization: float
    frequency_scaling: float

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """Confidence less one: alpha for one purchase, twice that for three, thrice for seven."""
        return np.log2(1 + counts, dtype=np.float32) * np.float32(self.alpha)

    def penalties(self, entries: np.ndarray, columns: int) -> np.ndarray:
        """The penalty of rows with this many entries each."""
        mean_confidence = 1 + self.alpha * entries / columns
        return (self.regularization * mean_confidence**self.frequency_scaling).astype(np.float32)


def fit_factors(
    purchases: scipy.sparse.csr_array, objective: Objective, rank: int, iterations: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """User and item factors. The users' are converged, and the items' Gramian is diagonal."""
    weights = scipy.sparse.csr_array(
        (objective.weights(purchases.data), purchases.indices, purchases.indptr), purchases.shape
    )
    users, items = _Side(weights, objective, rank), _Side(weights.T.tocsr(), objective, rank)
    with compute.serial_blas():
        users.update(_clear)
        spread = (12 * START_SIZE * objective.regularization / weights.shape[1]) ** 0.5
        items.update(_randomise, rank, spread, seed)
        for iteration in compute.progress(range(iterations), "ALS iterations"):
            overshoot = OVERSHOOT if iteration >= PLAIN_ITERATIONS else 1
            users.step(items, overshoot)
            # The basis settles quickly, so it is renewed ever more rarely.
            if (iteration + 1).bit_count() == 1 and iteration < max(2, iterations / 2):
                _turn(users, items, rank)
            items.step(users, overshoot if iteration < iterations - 1 else 1)
        _turn(users, items, rank)
        users.update(_converge, items.factors, items.gramian.diagonal()[None].copy())
    return users.cropped(rank), items.cropped(rank)


class _Shard(NamedTuple):
    rows: Rows
    penalties: np.ndarray
    factors: np.ndarray
    """The shard's own rows, which nothing else reads while it changes them."""


class _Side:
    """The users or the items."""

    gramian: np.ndarray
    costs: np.ndarray
    """The Gramian with rows weighted by their penalty, or a multiple of that."""

    def __init__(self, weights: scipy.sparse.csr_array, objective: Objective, rank: int) -> None:
        self.factors = empty_rows(weights.shape[0], rank)
        self.is_scaled = objective.frequency_scaling > 0
        penalties = objective.penalties(np.diff(weights.indptr), weights.shape[1])
        self.shards = [
            _Shard(rows, penalties[rows.span], self.factors[rows.span])
            for rows in compute.row_shards(weights, SHARD_SIZE, row_cost=self.factors.shape[1])
        ]

    def update(self, change: Callable[..., None], *shared: Any) -> None:
        done = compute.map(_changed, self.shards, change, self.is_scaled, *shared)
        blocks, gramians, costs = zip(*done, strict=True)
        for shard, block in zip(self.shards, blocks, strict=True):
            shard.factors[:] = block  # costs nothing unless the block was changed elsewhere
        self.gramian = reduce(np.add, gramians)
        self.costs = reduce(np.add, costs) if self.is_scaled else self.gramian

    def step(self, fixed: "_Side", overshoot: float) -> None:
        stretch = self.stretch(fixed)[None]
        self.update(_step, fixed.factors, fixed.gramian, stretch, np.float32(overshoot))

    def stretch(self, other: "_Side") -> np.ndarray:
        """What multiplies each factor's square here, were it rescaled to cost both sides alike."""
        own, others = self.costs.diagonal(), other.costs.diagonal()
        in_use = np.minimum(own, others) > 1e-15
        return np.sqrt(np.divide(others, own, np.ones_like(own), where=in_use))

    def cropped(self, rank: int) -> np.ndarray:
        return np.ascontiguousarray(self.factors[:, :rank])


def _turn(users: _Side, items: _Side, rank: int) -> None:
    """Change to the basis with the least penalty and a diagonal item Gramian, largest first."""
    of_users, of_items = (side.costs[:rank, :rank].astype(np.float64) for side in (users, items))
    root = np.linalg.cholesky(of_users + (RIDGE * of_users.max() + 1e-30) * np.eye(rank))
    values, vectors = np.linalg.eigh(-root.T @ of_items @ root)
    scale = np.maximum(-values, -values[0] * RIDGE**2 + 1e-60) ** 0.25
    forward = root @ vectors / scale
    backward = scipy.linalg.solve_triangular(root.T, vectors * scale, check_finite=False)
    if items.is_scaled:  # otherwise the costs are the Gramian, and diagonal already
        _, axes = np.linalg.eigh(-forward.T @ items.gramian[:rank, :rank] @ forward)
        forward, backward = forward @ axes, backward @ axes
    for side, basis in ((items, forward), (users, backward)):
        turn = np.zeros_like(side.gramian)
        turn[:rank, :rank] = basis
        side.update(_transform, turn)


def _changed(
    shard: _Shard, change: Callable[..., None], is_scaled: bool, *shared: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    change(shard, *shared)
    block = shard.factors
    gramian = block.T @ block
    return block, gramian, (block.T * shard.penalties) @ block if is_scaled else gramian


def _clear(shard: _Shard) -> None:
    shard.factors[:] = 0


def _randomise(shard: _Shard, rank: int, spread: float, seed: int) -> None:
    block = shard.factors
    compute.random_stream(seed, "als", shard.rows.start).random(dtype=np.float32, out=block)
    block -= 0.5
    block *= spread
    block[:, rank:] = block[np.diff(shard.rows.indptr) == 0] = 0


def _transform(shard: _Shard, turn: np.ndarray) -> None:
    shard.factors[:] = shard.factors @ turn


def _step(
    shard: _Shard,
    fixed: np.ndarray,
    gramian: np.ndarray,
    stretch: np.ndarray,
    overshoot: np.float32,
) -> None:
    rows, penalties, block = shard
    diagonal, width = gramian.diagonal()[None].copy(), width_of(block)
    directions = block @ gramian
    descents = aim(directions, block, *rows[1:], penalties, fixed, diagonal, stretch, width)
    advance(block, directions, directions @ gramian, descents, overshoot, width)


def _converge(shard: _Shard, fixed: np.ndarray, spectrum: np.ndarray) -> None:
    converge(shard.factors, *shard.rows[1:], shard.penalties, fixed, spectrum, width_of(fixed))
