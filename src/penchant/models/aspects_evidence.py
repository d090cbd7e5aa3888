"""What the aspect model learns from: purchases with weights, and their ratings as levels."""

from dataclasses import dataclass

import numpy as np

from penchant.dataset import ITEM, USER, Dataset
from penchant.models.aspects_em import UNRATED, Evidence
from penchant.models.biases import SHRINKAGE, Biases
from penchant.schemas.columns import RATING

NET_LEVELS = 9
# No account counts for more than twice as much as the one at this quantile of activity.
ORDINARY_ACCOUNTS = 0.99


@dataclass(frozen=True, eq=False)
class RatingLevels:
    """Turns ratings into the levels of P(r|z), net of the user's and the item's offset."""

    values: np.ndarray
    user_offsets: np.ndarray
    item_offsets: np.ndarray
    bounds: tuple[float, float] | None
    """The lowest and the highest rating, if there is any."""

    @classmethod
    def of(cls, dataset: Dataset, offsets: bool) -> "RatingLevels":
        rated = dataset.pairs.select(USER, ITEM, RATING).drop_nulls()
        users, items, ratings = (column.to_numpy() for column in rated)
        bounds = (float(ratings.min()), float(ratings.max())) if len(ratings) else None
        if not (offsets and dataset.scale):
            values = np.array(dataset.scale.levels if dataset.scale else ratings[:1])
            return cls(values, *(np.zeros(count) for count in dataset.shape), bounds)
        biases = Biases().fit(dataset)
        net = np.sort(ratings - biases.user_biases[users] - biases.item_biases[items])
        means = [part.mean() for part in np.array_split(net, min(NET_LEVELS, len(net)))]
        return cls(np.unique(means), biases.user_biases, biases.item_biases, bounds)

    def nearest(self, net: np.ndarray) -> np.ndarray:
        """The level of each net rating, counted from 1; NaN is `UNRATED`."""
        levels = 1 + np.searchsorted((self.values[1:] + self.values[:-1]) / 2, net)
        return np.where(np.isnan(net) | (not len(self.values)), UNRATED, levels).astype(np.uint8)

    def of_new_user(self, items: np.ndarray, ratings: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """The levels of one user's ratings, given how probable each level usually is."""
        net = ratings - self.item_offsets[items]
        if self.item_offsets.any():
            excess = net[~np.isnan(net)] - self.values @ usual
            net -= excess.sum() / (len(excess) + SHRINKAGE)
        return self.nearest(net)


def evidence_of(
    dataset: Dataset, ratings: RatingLevels, unrated_weight: float, cap_accounts: bool
) -> Evidence:
    users, items, given = (dataset.pairs[name].to_numpy() for name in (USER, ITEM, RATING))
    levels = ratings.nearest(given - ratings.user_offsets[users] - ratings.item_offsets[items])
    # With no ratings there is nothing to weigh the unrated purchases against.
    weights = np.where((levels == UNRATED) & levels.any(), unrated_weight, 1).astype(np.float32)
    activity = np.bincount(users, minlength=dataset.shape[0])
    if cap_accounts:
        most = 2 * np.quantile(activity[activity > 0], ORDINARY_ACCOUNTS, method="lower")
        weights *= np.repeat(most / np.maximum(activity, most), activity)
    return Evidence(np.append(0, activity.cumsum()), items.copy(), weights, levels)
