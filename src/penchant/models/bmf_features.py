"""What is known of users and items without their ratings: purchases, activity and attributes."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import Rows, kernel
from penchant.dataset import Dataset
from penchant.models.bmf_lanes import LINE
from penchant.models.vectors import LANES, empty_rows, full, load, padded, store

ACTIVITY_TERMS = 2
POWER_STEPS = 6
MOST_STATES = 64
LEAST_HOLDERS = 3
# Items count as bought this much more often, so that tiny cliques don't claim dimensions.
EXTRA_BUYERS = 10


class Features(NamedTuple):
    """A row begins with its purchase embedding, then has its activity, then its attributes."""

    users: np.ndarray
    items: np.ndarray
    loadings: np.ndarray
    """A user's embedding is the sum of these over the n items they bought, divided by √n."""


def describe(dataset: Dataset, rank: int, seed: int) -> Features:
    bought = dataset.purchases
    user_counts = np.diff(bought.indptr)
    item_counts = np.bincount(bought.indices, minlength=bought.shape[1])
    user_scale = np.maximum(user_counts, 1).astype(np.float32) ** -0.5
    item_scale = (item_counts + EXTRA_BUYERS).astype(np.float32) ** -0.5
    entries = user_scale.repeat(user_counts) * item_scale.take(bought.indices)
    normalised = scipy.sparse.csr_array((entries, bought.indices, bought.indptr), bought.shape)
    users, items, basis = _embed(normalised, rank, compute.random_stream(seed, "bmf features"))
    # Orthonormal columns; scaled so that the mean squared length of a row is 1.
    per_user, per_item = ((len(side) / max(side.shape[1], 1)) ** 0.5 for side in (users, items))
    user_states = [dataset.user_states(name) for name in dataset.user_attributes]
    item_states = [dataset.item_states(name) for name in dataset.item_attributes]
    return Features(
        np.hstack([of_purchases(users * per_user, user_counts), *_common_states(user_states)]),
        np.hstack([of_purchases(items * per_item, item_counts), *_common_states(item_states)]),
        basis * item_scale[:, None] * per_user,
    )


def of_purchases(embeddings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Embeddings, the long ones shortened so that they don't dominate, and terms of activity."""
    lengths = np.sqrt(1 + np.einsum("ij,ij->i", embeddings, embeddings))
    activity = [np.log1p(counts), (1.0 + counts) ** -0.5]
    return np.hstack([embeddings / lengths[:, None], np.transpose(activity)], dtype=np.float32)


def _common_states(attributes: list[scipy.sparse.csr_array]) -> list[np.ndarray]:
    if not attributes:
        return []
    states = scipy.sparse.hstack(attributes, "csr")
    holders = np.bincount(states.indices, minlength=states.shape[1])
    common = np.argsort(-holders, kind="stable")[:MOST_STATES]
    return [states[:, common[holders[common] >= LEAST_HOLDERS]].toarray()]


def _embed(
    matrix: scipy.sparse.csr_array, rank: int, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """A truncated SVD by subspace iteration: both sides' coordinates, and the users' basis."""
    items = random.standard_normal((matrix.shape[1], rank), np.float32)
    if not rank:
        return np.empty((matrix.shape[0], 0), np.float32), items, items
    by_user, by_item = compute.row_shards(matrix), compute.row_shards(matrix.T.tocsr())
    for _ in range(POWER_STEPS):
        basis = items @ _whitening(items)
        users = _product(by_user, basis)
        items = _product(by_item, users)
    rotation = _whitening(users)
    return users @ rotation, items @ rotation, basis @ rotation


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """What makes the columns orthonormal, strongest first, without those that rounding made up."""
    squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    real = np.flatnonzero(squares > 1e-5 * squares[-1])[::-1]
    return (axes[:, real] / np.sqrt(squares[real])).astype(np.float32)


def _product(shards: list[Rows], vectors: np.ndarray) -> np.ndarray:
    return np.concatenate(compute.map(_block, shards, padded(vectors)))[:, : vectors.shape[1]]


def _block(rows: Rows, vectors: np.ndarray) -> np.ndarray:
    product = empty_rows(len(rows.indptr) - 1, vectors.shape[1])
    _multiply(rows, vectors, product)
    return product


@kernel
def _multiply(rows: Rows, vectors: np.ndarray, product: np.ndarray) -> None:
    tiles = vectors.shape[1] // LANES
    for row in range(len(product)):
        for tile in range(tiles):
            line = full(0, LINE)
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                line += rows.values[entry] * load(vectors, rows.indices[entry] * tiles + tile, LINE)
            store(product, row * tiles + tile, line)
