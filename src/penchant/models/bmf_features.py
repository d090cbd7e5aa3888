"""What is known of users and items without their ratings: purchases, activity and attributes."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant.dataset import Dataset
from penchant.models.embedding import embed_purchases

ACTIVITY_TERMS = 2
MOST_STATES = 64
LEAST_HOLDERS = 3


class Features(NamedTuple):
    """A row begins with its purchase embedding, then has its activity, then its attributes."""

    users: np.ndarray
    items: np.ndarray
    loadings: np.ndarray
    user_counts: np.ndarray
    item_counts: np.ndarray


def describe(dataset: Dataset, rank: int, seed: int) -> Features:
    users, items, loadings = embed_purchases(dataset.purchases, rank, seed)
    user_states = [dataset.user_states(name) for name in dataset.user_attributes]
    item_states = [dataset.item_states(name) for name in dataset.item_attributes]
    user_counts, item_counts = dataset.history_sizes, dataset.buyers()
    users, items = (
        _joined(users, user_counts, user_states),
        _joined(items, item_counts, item_states),
    )
    return Features(users, items, loadings, user_counts, item_counts)


def activity(counts: np.ndarray) -> np.ndarray:
    return np.transpose([np.log1p(counts), (1.0 + counts) ** -0.5])


def _joined(
    points: np.ndarray, counts: np.ndarray, attributes: list[scipy.sparse.csr_array]
) -> np.ndarray:
    features = np.hstack([points, activity(counts), *_common_states(attributes)], dtype=np.float32)
    # The regression never sees a row without purchases, so let those pass for average ones.
    if not counts.all():
        of_purchases = features[:, : points.shape[1] + ACTIVITY_TERMS]
        of_purchases[counts == 0] = of_purchases[counts > 0].mean(axis=0, dtype=np.float64)
    return features


def _common_states(attributes: list[scipy.sparse.csr_array]) -> list[np.ndarray]:
    if not attributes:
        return []
    states = scipy.sparse.hstack(attributes, "csr")
    holders = np.bincount(states.indices, minlength=states.shape[1])
    common = np.argsort(-holders, kind="stable")[:MOST_STATES]
    return [states[:, common[holders[common] >= LEAST_HOLDERS]].toarray()]
