"""The baseline for ratings: the mean, plus how generous the user and how well liked the item is."""

from typing import Self

import numpy as np
import scipy.sparse

from penchant.dataset import Dataset, Events
from penchant.errors import InputError

# A bias is shrunk as if this many more ratings had shown none.
SHRINKAGE = 5
PASSES = 10


class Biases:
    """Ridge regression of ratings on who gave and what got them, by alternating solves."""

    def fit(self, events: Events) -> Self:
        dataset = Dataset.of(events)
        ratings = dataset.ratings
        if not ratings.nnz:
            raise InputError("There are no ratings to learn from.")
        self.users, self.items = dataset.users, dataset.items
        self.mean = float(ratings.data.mean(dtype=np.float64))
        self._range = float(ratings.data.min()), float(ratings.data.max())
        rated, centred = (
            scipy.sparse.csr_array((values, ratings.indices, ratings.indptr), ratings.shape)
            for values in (np.ones(ratings.nnz), ratings.data.astype(np.float64) - self.mean)
        )
        user_sums, user_counts = centred.sum(axis=1), rated.sum(axis=1) + SHRINKAGE
        item_sums, item_counts = centred.sum(axis=0), rated.sum(axis=0) + SHRINKAGE
        self.user_biases = np.zeros(len(self.users))
        for _ in range(PASSES):
            self.item_biases = (item_sums - self.user_biases @ rated) / item_counts
            self.user_biases = (user_sums - rated @ self.item_biases) / user_counts
        return self

    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Ratings for pairs of positions, where `UNKNOWN` has no bias."""
        biases = np.append(self.user_biases, 0)[users] + np.append(self.item_biases, 0)[items]
        return (self.mean + biases).clip(*self._range).astype(np.float32)
