"""Where EM begins: at random, as in the paper, or from clusters of items bought together."""

import numpy as np

from penchant import compute
from penchant.dataset import Dataset
from penchant.models.aspects_em import FLOOR, Counts
from penchant.models.embedding import embed_purchases

EMBEDDING_RANK = 32
SAMPLED_PURCHASES = 4_000
CLUSTERING_ROUNDS = 15
# How strongly an item begins in its nearest cluster, per unit of cosine.
SHARPNESS = 5


def random_start(shape: tuple[int, int], levels: int, aspects: int, seed: int) -> Counts:
    random = compute.random_stream(seed, "aspects")
    return Counts(
        *(random.random((count, aspects), np.float32) + FLOOR for count in (*shape, levels))
    )


def embed_items(dataset: Dataset, seed: int) -> np.ndarray:
    """Items bought by the same people point the same way. The strongest column is first."""
    return embed_purchases(dataset.purchases, EMBEDDING_RANK, seed).items


def clustered_start(
    embedding: np.ndarray, buyers: np.ndarray, users: int, levels: int, aspects: int, seed: int
) -> Counts:
    """Items begin in clusters, and users and ratings undecided, to follow them at once."""
    random = compute.random_stream(seed, "aspects")
    leading = embedding[:, : aspects + 1]
    directions = _unit(leading)
    sample = directions[random.choice(len(buyers), SAMPLED_PURCHASES, p=buyers / buyers.sum())]
    with compute.serial_blas():
        affinity = np.exp(SHARPNESS * directions @ _centres(sample, aspects, random).T)
    affinity *= ((buyers + FLOOR) / affinity.sum(axis=1)).astype(np.float32)[:, None]
    return Counts(np.ones((users, aspects), np.float32), affinity, np.ones((levels, aspects)))


def _centres(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Spherical k-means, from points that are drawn far from each other."""
    centres, nearest = np.empty((count, points.shape[1]), np.float32), np.full(len(points), -1.0)
    for cluster in range(count):
        odds = (1 - nearest) ** 2 + FLOOR
        centres[cluster] = points[random.choice(len(points), p=odds / odds.sum())]
        nearest = np.maximum(nearest, points @ centres[cluster])
    for _ in range(CLUSTERING_ROUNDS):
        members = np.eye(count, dtype=np.float32)[(points @ centres.T).argmax(axis=1)]
        centres = _unit(centres + members.T @ points)
    return centres


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + FLOOR)
