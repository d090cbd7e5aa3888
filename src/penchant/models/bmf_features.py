"""What is known of users and items without their ratings: purchases, activity and attributes."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import Rows, kernel
from penchant.dataset import Dataset

POWER_STEPS = 3
MOST_STATES = 64
LEAST_HOLDERS = 3


class Features(NamedTuple):
    """A row begins with its purchase embedding, then its activity, then its attributes."""

    users: np.ndarray
    items: np.ndarray
    loadings: np.ndarray
    """A user's embedding is the sum of these over the n items they bought, divided by √n."""


def describe(dataset: Dataset, rank: int, seed: int) -> Features:
    bought = dataset.purchases
    user_counts = np.diff(bought.indptr)
    item_counts = np.bincount(bought.indices, minlength=bought.shape[1])
    user_scale, item_scale = (
        np.maximum(counts, 1).astype(np.float32) ** -0.5 for counts in (user_counts, item_counts)
    )
    normalised = scipy.sparse.csr_array(
        (
            user_scale.repeat(user_counts) * item_scale[bought.indices],
            bought.indices,
            bought.indptr,
        ),
        bought.shape,
    )
    users, items, basis = _embed(normalised, rank, compute.random_stream(seed, "bmf features"))
    user_states = [dataset.user_states(name) for name in dataset.user_attributes]
    item_states = [dataset.item_states(name) for name in dataset.item_attributes]
    return Features(
        np.hstack([users, activity(user_counts), *_common_states(user_states)]),
        np.hstack([items, activity(item_counts), *_common_states(item_states)]),
        basis * item_scale[:, None],
    )


def activity(counts: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log1p(counts), (1.0 + counts) ** -0.5]).astype(np.float32)


def _common_states(attributes: list[scipy.sparse.csr_array]) -> list[np.ndarray]:
    if not attributes:
        return []
    states = scipy.sparse.hstack(attributes, "csr")
    holders = np.bincount(states.indices, minlength=states.shape[1])
    common = np.argsort(-holders, kind="stable")[:MOST_STATES]
    return [states[:, common[holders[common] >= LEAST_HOLDERS]].toarray()]


def _embed(
    matrix: scipy.sparse.csr_array, rank: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A truncated SVD by subspace iteration: both sides' coordinates, and the users' basis."""
    if not rank:
        return tuple(np.zeros((n, 0), np.float32) for n in (*matrix.shape, matrix.shape[1]))
    by_user, by_item = compute.row_shards(matrix), compute.row_shards(matrix.T.tocsr())
    items = random.standard_normal((matrix.shape[1], rank), np.float32)
    for _ in range(POWER_STEPS + 1):
        basis = items @ _whitening(items)
        users = _product(by_user, basis)
        items = _product(by_item, users)
    rotation = _whitening(users)
    return users @ rotation, items @ rotation, basis @ rotation


def _whitening(vectors: np.ndarray) -> np.ndarray:
    """The matrix that makes the columns orthonormal, without those that rounding made up."""
    squares, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    real = squares > 1e-5 * squares[-1]
    return (axes[:, real] / np.sqrt(squares[real])).astype(np.float32)


def _product(shards: list[Rows], vectors: np.ndarray) -> np.ndarray:
    return np.concatenate(compute.map(_multiply, shards, vectors))


@kernel
def _multiply(rows: Rows, vectors: np.ndarray) -> np.ndarray:
    product = np.zeros((len(rows.indptr) - 1, vectors.shape[1]), np.float32)
    for row in range(len(product)):
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            value, column = rows.values[entry], rows.indices[entry]
            for k in range(vectors.shape[1]):
                product[row, k] += value * vectors[column, k]
    return product
