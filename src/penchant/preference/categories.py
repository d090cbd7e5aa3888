"""The published categories, and which items are in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant.dataset.ids import UNKNOWN


class Expansion(NamedTuple):
    """An entry for each category of each of some items; `UNKNOWN` for an item that has none."""

    rows: np.ndarray
    categories: np.ndarray
    weights: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, self.weights * values).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Categories:
    names: list[str]
    membership: scipy.sparse.csr_array
    """Items × categories. An item in n categories has 1/n in each."""

    def __len__(self) -> int:
        return len(self.names)

    def expand(self, items: np.ndarray) -> Expansion:
        own = self._padded[items]
        rows = np.repeat(np.arange(len(items), dtype=np.int32), np.diff(own.indptr))
        return Expansion(rows, own.indices + UNKNOWN, own.data)

    def counts(self, purchases: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        """From users × items to users × categories."""
        return (damped(purchases) @ self.membership).sorted_indices()

    def means(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each category's weighted mean of its items' vectors."""
        weighted = (self.membership * weights[:, None]).T
        totals = weighted.sum(axis=1).clip(1e-9)[:, None]
        return np.array(weighted @ vectors / totals, np.float32, order="C")

    @cached_property
    def _padded(self) -> scipy.sparse.csr_array:
        """With a first column for no category, and a last row for an unknown item."""
        rows = scipy.sparse.vstack([self.membership, scipy.sparse.csr_array((1, len(self)))], "csr")
        bare = scipy.sparse.csr_array((np.diff(rows.indptr) == 0)[:, None])
        return scipy.sparse.hstack([bare, rows], "csr", np.float32)


def damped(purchases: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """Re-orders count less and less, so that no one item dominates."""
    counts = np.log2(1 + purchases.data.clip(0), dtype=np.float32)
    return scipy.sparse.csr_array((counts, purchases.indices, purchases.indptr), purchases.shape)
