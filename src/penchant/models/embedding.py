"""Users and items as points, close together where their purchases are alike."""

from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import Rows, kernel
from penchant.dataset.pairs import totals_by
from penchant.models.vectors import LANES, LINE, empty_rows, full, load, padded, store

POWER_STEPS = 6
# Items count as bought this much more often, so that tiny cliques don't claim dimensions.
EXTRA_BUYERS = 10


class Embedding(NamedTuple):
    """The strongest dimension comes first. Small data may have fewer than were asked for."""

    users: np.ndarray
    items: np.ndarray
    loadings: np.ndarray
    """What `embed_user` needs of each item."""


def embed_purchases(
    bought: scipy.sparse.csr_array, rank: int, seed: int, start: np.ndarray | None = None
) -> Embedding:
    """A truncated SVD of who bought what, normalised by how much each side does.

    `start`, items × rank, takes the place of the random numbers that the search begins from.
    """
    if start is None:
        random = compute.random_stream(seed, "bmf features")
        start = random.standard_normal((bought.shape[1], rank), np.float32)
    user_counts = np.diff(bought.indptr)
    item_counts = totals_by(bought.indices, bought.shape[1])
    user_scale = np.maximum(user_counts, 1).astype(np.float32) ** -0.5
    item_scale = (item_counts + EXTRA_BUYERS).astype(np.float32) ** -0.5
    entries = item_scale[bought.indices]
    entries *= user_scale.repeat(user_counts)
    normalised = scipy.sparse.csr_array((entries, bought.indices, bought.indptr), bought.shape)
    with compute.serial_blas():
        users, items, basis = _svd(normalised, start)
    # These make the mean squared length of a row 1.
    per_user, per_item = ((len(side) / max(side.shape[1], 1)) ** 0.5 for side in (users, items))
    loadings = basis * item_scale[:, None] * per_user
    return Embedding(_shortened(users * per_user), _shortened(items * per_item), loadings)


def embed_user(loadings: np.ndarray) -> np.ndarray:
    """The point of a user who bought the items with these loadings."""
    return _shortened(loadings.sum(axis=0) / len(loadings) ** 0.5)


def _shortened(points: np.ndarray) -> np.ndarray:
    """Within the unit ball, so that a few far points don't dominate whatever is fitted on them."""
    return points / np.sqrt(1 + np.einsum("...k,...k->...", points, points))[..., None]


def _svd(matrix: scipy.sparse.csr_array, items: np.ndarray) -> tuple[np.ndarray, ...]:
    """By subspace iteration: both sides' coordinates, and the users' basis."""
    if not items.size:
        return np.empty((matrix.shape[0], 0), np.float32), items, items
    shards = compute.runs_for_column_sums(compute.row_shards(matrix), matrix)
    rows = empty_rows(matrix.shape[0], items.shape[1])
    for _ in range(POWER_STEPS):
        basis = items @ _whitening(items)
        wide = padded(np.pad(basis, [(0, 0), (0, rows.shape[1] - basis.shape[1])]))
        items = reduce(iadd, compute.map(_there_and_back, shards, wide, rows))[:, : basis.shape[1]]
    users = rows[:, : basis.shape[1]]
    rotation = _whitening(users)
    return users @ rotation, items @ rotation, basis @ rotation


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """What makes the columns orthonormal, strongest first, without those that rounding made up."""
    squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    real = np.flatnonzero(squares > 1e-5 * squares[-1])[::-1]
    return (axes[:, real] / np.sqrt(squares[real])).astype(np.float32)


def _there_and_back(tiles: list[Rows], basis: np.ndarray, users: np.ndarray) -> np.ndarray:
    """Fill in these users' coordinates, and return their part of the items'."""
    items = compute.aligned(basis.shape)
    for rows in tiles:
        _multiply(rows, basis, users[rows.span], items)
    return items


@kernel
def _multiply(rows: Rows, basis: np.ndarray, users: np.ndarray, items: np.ndarray) -> None:
    lines = basis.shape[1] // LANES
    for user in range(len(users)):
        entries = range(np.uint64(rows.indptr[user]), np.uint64(rows.indptr[user + 1]))
        for line in range(lines):
            point = full(0, LINE)
            for entry in entries:
                point += rows.values[entry] * load(basis, rows.indices[entry] * lines + line, LINE)
            store(users, user * lines + line, point)
            for entry in entries:
                place = rows.indices[entry] * lines + line
                store(items, place, load(items, place, LINE) + rows.values[entry] * point)
