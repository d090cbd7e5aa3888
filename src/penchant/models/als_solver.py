"""Alternating least squares for implicit feedback.

Solving every row exactly is wasted while the other side still moves. So a half step takes each
row one preconditioned step, past the minimum along it, which still lowers the objective. Two
changes of basis that alter no score do the rest: each factor is balanced between users and items,
and the factors are turned to be uncorrelated. Only the last user step is solved to convergence.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from penchant import compute
from penchant.compute import Rows
from penchant.models.als_kernels import converge, coupling, descend
from penchant.models.vectors import whole_vectors, width_of

# Any value below 2 lowers the objective.
OVERSHOOT, MOST_OVERSHOOT = 1.7, 1.85
PLAIN_ITERATIONS = 2
# The random start's Gramian beside the penalty per unit of confidence. Much less, and weak factors
# take long to grow; much more, and the noise takes long to fade.
START_SIZE = 0.12
# Keeps a change of basis invertible where some factors are unused.
RIDGE = 1e-5
# Nothing else keeps an unused factor from growing on one side as it shrinks on the other.
MOST_STRETCH = 100
TILE_SIZE = 1 << 17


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
    del weights  # on a cluster, the workers have them now
    with compute.serial_blas():
        size = START_SIZE * objective.regularization / (1 + objective.alpha)
        spread = (12 * size / purchases.shape[1]) ** 0.5
        items.update(_randomise, rank, spread, seed)
        for iteration in compute.progress(range(iterations), "ALS iterations"):
            overshoot = OVERSHOOT if iteration >= PLAIN_ITERATIONS else 1
            users.step(items, overshoot)
            # The basis settles quickly, so it is renewed ever more rarely.
            if (iteration + 1).bit_count() == 1 and iteration < max(2, iterations / 2):
                _turn(users, items, rank, np.float32)
            items.step(users, overshoot if iteration < iterations - 1 else 1)
        _turn(users, items, rank, np.float64)
        compute.map(_converge, users.shards, items.shards, items.gramian.diagonal()[None].copy())
    return users.cropped(rank), items.cropped(rank)


class _Tile(NamedTuple):
    """As many rows as suit the processor's cache."""

    rows: Rows
    penalties: np.ndarray


class _Shard(NamedTuple):
    tiles: list[_Tile]

    @property
    def span(self) -> slice:
        return slice(self.tiles[0].rows.start, self.tiles[-1].rows.span.stop)

    def blocks(self, factors: np.ndarray) -> Iterator[tuple[_Tile, np.ndarray]]:
        """Each tile with its rows of the shard's factors."""
        first = self.span.start
        for tile in self.tiles:
            yield tile, factors[tile.rows.start - first : tile.rows.span.stop - first]


class _Side:
    """The users or the items."""

    gramian: np.ndarray
    costs: np.ndarray
    """The Gramian with rows weighted by their penalty, or a multiple of that."""

    def __init__(self, weights: scipy.sparse.csr_array, objective: Objective, rank: int) -> None:
        width, self.is_scaled = whole_vectors(rank), objective.frequency_scaling > 0
        penalties = objective.penalties(np.diff(weights.indptr), weights.shape[1])
        tiles = [
            _Tile(rows, penalties[rows.span])
            for rows in compute.row_shards(weights, TILE_SIZE, row_cost=width)
        ]
        # Each shard returns a Gramian, so they must not be too many.
        runs = compute.in_runs(tiles, 4 * math.isqrt(len(tiles)))
        self.shards = compute.keep(map(_Shard, runs), table=(weights.shape[0], width))
        self.gramian = self.costs = np.zeros((width, width), np.float32)

    def update(self, change: Callable[..., None], *shared: Any) -> None:
        done = compute.map(_changed, self.shards, change, self.is_scaled, *shared)
        self.gramian, *costs = reduce(np.add, done)
        self.costs = costs[0] if costs else self.gramian

    def step(self, fixed: "_Side", overshoot: float) -> None:
        # Scaled so that no step goes twice the way to its true minimum, and so uphill.
        margin = np.float32(max(1, coupling(fixed.gramian) * overshoot / MOST_OVERSHOOT))
        diagonal, stretch = margin * fixed.gramian.diagonal()[None], self.stretch(fixed)[None]
        self.update(_step, fixed.shards, fixed.gramian, diagonal, stretch, np.float32(overshoot))

    def stretch(self, other: "_Side") -> np.ndarray:
        """What multiplies each factor's square here, were it rescaled to cost both sides alike."""
        own, others = self.costs.diagonal(), other.costs.diagonal()
        in_use = np.minimum(own, others) > 1e-15
        stretch = np.sqrt(np.divide(others, own, np.ones_like(own), where=in_use))
        return stretch.clip(1 / MOST_STRETCH, MOST_STRETCH)

    def cropped(self, rank: int) -> np.ndarray:
        return np.ascontiguousarray(self.shards.table()[:, :rank])


def _turn(users: _Side, items: _Side, rank: int, precision: type) -> None:
    """Change to the basis with the least penalty and a diagonal item Gramian, largest first."""
    of_users, of_items = (side.costs[:rank, :rank].astype(np.float64) for side in (users, items))
    user_size, item_size = of_users.max() + 1e-30, of_items.max() + 1e-30
    root = scipy.linalg.cholesky(of_users / user_size + RIDGE * np.eye(rank)).astype(precision)
    product = root @ (of_items / -item_size).astype(precision) @ root.T
    # SciPy's, because NumPy's is always in double precision.
    values, vectors = scipy.linalg.eigh(product, driver="evd")
    floor = max(RIDGE**2, 10 * np.finfo(precision).eps) * max(-values[0], RIDGE)
    scale = np.maximum(-values, floor) ** 0.25 * precision((item_size / user_size) ** 0.25)
    forward = root.T @ vectors / scale
    backward = scipy.linalg.solve_triangular(root, vectors * scale, check_finite=False)
    if items.is_scaled:  # otherwise the costs are the Gramian, and diagonal already
        _, axes = np.linalg.eigh(-forward.T @ items.gramian[:rank, :rank] @ forward)
        forward, backward = forward @ axes, backward @ axes
    for side, basis in ((items, forward), (users, backward)):
        turn = np.zeros_like(side.gramian)
        turn[:rank, :rank] = basis
        side.update(_transform, turn)


def _changed(
    shard: _Shard, factors: np.ndarray, change: Callable[..., None], is_scaled: bool, *shared: Any
) -> np.ndarray:
    """The Gramian of the changed rows and, where they differ from it, their costs."""
    sums = np.zeros((1 + is_scaled, factors.shape[1], factors.shape[1]), np.float32)
    for tile, block in shard.blocks(factors):
        change(tile, block, *shared)
        sums[0] += block.T @ block
        if is_scaled:
            sums[1] += (block.T * tile.penalties) @ block
    return sums


def _randomise(tile: _Tile, block: np.ndarray, rank: int, spread: float, seed: int) -> None:
    compute.random_stream(seed, "als", tile.rows.start).random(dtype=np.float32, out=block)
    block -= 0.5
    block *= spread
    block[:, rank:] = block[np.diff(tile.rows.indptr) == 0] = 0


def _transform(tile: _Tile, block: np.ndarray, turn: np.ndarray) -> None:
    block[:] = block @ turn


def _step(
    tile: _Tile,
    block: np.ndarray,
    fixed: np.ndarray,
    gramian: np.ndarray,
    diagonal: np.ndarray,
    stretch: np.ndarray,
    overshoot: np.float32,
) -> None:
    rows, penalties = tile
    images, width = block @ gramian, width_of(block)
    descend(block, images, *rows[1:], penalties, fixed, diagonal, stretch, overshoot, width)


def _converge(shard: _Shard, factors: np.ndarray, fixed: np.ndarray, spectrum: np.ndarray) -> None:
    for (rows, penalties), block in shard.blocks(factors):
        converge(block, *rows[1:], penalties, fixed, spectrum, width_of(fixed))
