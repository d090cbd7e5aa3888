"""What the aspect model learns from: purchases with weights, and their ratings as levels."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from penchant.dataset import ITEM, USER, Dataset
from penchant.models.aspects_em import UNRATED, Counts, Purchases
from penchant.models.aspects_start import clustered_start, embed_items, random_start
from penchant.models.biases import SHRINKAGE, Biases
from penchant.schemas.aspects import AspectSettings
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
            return cls(values, np.zeros(dataset.shape[0]), np.zeros(dataset.shape[1]), bounds)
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


class Material:
    """What does not depend on the tunable settings, prepared once for any number of fits."""

    def __init__(self, dataset: Dataset, settings: AspectSettings, seed: int) -> None:
        self.users, self.items, self.seed = dataset.users, dataset.items, seed
        self.ratings = ratings = RatingLevels.of(dataset, settings.offsets)
        bought, pairs = dataset.purchases, dataset.pairs
        users, items, given = (each.to_numpy() for each in pairs[USER, ITEM, RATING].drop_nulls())
        net = given - ratings.user_offsets[users] - ratings.item_offsets[items]
        levels = np.full(bought.nnz, UNRATED, np.uint8)
        levels[pairs[RATING].is_not_null().to_numpy()] = ratings.nearest(net)
        self.activity = dataset.history_sizes
        weights = _account_weights(self.activity, settings.cap_accounts)
        self.buyers = dataset.buyers(weights.repeat(self.activity))
        matrix = scipy.sparse.csr_array((levels, bought.indices, bought.indptr), bought.shape)
        self.purchases = Purchases(matrix, weights)
        self.embedding = None if settings.random_start else embed_items(dataset, seed)

    def start(self, aspects: int) -> Counts:
        users, levels = len(self.users), len(self.ratings.values)
        if self.embedding is None:
            return random_start((users, len(self.items)), levels, aspects, self.seed)
        return clustered_start(self.embedding, self.buyers, users, levels, aspects)


def _account_weights(activity: np.ndarray, capped: bool) -> np.ndarray:
    ordinary = np.quantile(activity[activity > 0], ORDINARY_ACCOUNTS, method="lower")
    most = 2 * ordinary if capped else activity.max()
    return (most / np.maximum(activity, most)).astype(np.float32)
