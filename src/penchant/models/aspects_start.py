"""Where EM begins: at random, as in the paper, or from clusters of items bought together.

The clusters draw no lots by position, so that similar data gives similar segments.
"""

import numpy as np
from scipy.special import softmax

from penchant import compute
from penchant.dataset import Dataset
from penchant.dataset.ids import stable_hash
from penchant.models.aspects_em import FLOOR, Counts
from penchant.models.embedding import embed_purchases

EMBEDDING_RANK = 32
CLUSTERED_ITEMS = 4_000
CANDIDATE_CENTRES = 400
CLUSTERING_ROUNDS = 30
# How strongly an item leans to its nearest centre, per unit of cosine.
CLUSTERING_SHARPNESS, START_SHARPNESS = 16, 5


def random_start(shape: tuple[int, int], levels: int, aspects: int, seed: int) -> Counts:
    random = compute.random_stream(seed, "aspects")
    return Counts(
        *(random.random((count, aspects), np.float32) + FLOOR for count in (*shape, levels))
    )


def embed_items(dataset: Dataset, seed: int) -> np.ndarray:
    """Items bought by the same people point the same way. The strongest column is first."""
    # Signs from the ids' hashes, so that a new item changes no other's start.
    bits = stable_hash(dataset.items.ids, seed)[:, None].view(np.uint8)
    signs = np.unpackbits(bits, axis=1, count=EMBEDDING_RANK) * np.float32(2) - 1
    return embed_purchases(dataset.purchases, EMBEDDING_RANK, seed, signs).items


def clustered_start(
    embedding: np.ndarray, buyers: np.ndarray, users: int, levels: int, aspects: int
) -> Counts:
    """Items begin in clusters, and users and ratings undecided, to follow them at once."""
    directions = _unit(embedding[:, : aspects + 1])
    popular = np.argsort(-buyers, kind="stable")[: min(CLUSTERED_ITEMS, np.count_nonzero(buyers))]
    points, weights = directions[popular], buyers[popular].astype(np.float32)
    with compute.serial_blas():
        centres = _first_centres(points, weights, aspects)
        for _ in range(CLUSTERING_ROUNDS):
            centres = _unit((_leanings(points, centres, CLUSTERING_SHARPNESS).T * weights) @ points)
        items = _leanings(directions, centres, START_SHARPNESS)
    items *= (buyers + FLOOR).astype(np.float32)[:, None]
    return Counts(np.ones((users, aspects), np.float32), items, np.ones((levels, aspects)))


def _first_centres(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Each in turn is the candidate that brings the points closest to a centre."""
    cosines = points[:CANDIDATE_CENTRES] @ points.T
    chosen, nearest = [], np.full(len(points), -1, np.float32)
    for _ in range(count):
        chosen.append((np.maximum(cosines, nearest) @ weights).argmax())
        nearest = np.maximum(nearest, cosines[chosen[-1]])
    return points[chosen]


def _leanings(points: np.ndarray, centres: np.ndarray, sharpness: float) -> np.ndarray:
    return softmax(points @ (sharpness * centres.T), axis=1)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + FLOOR)
