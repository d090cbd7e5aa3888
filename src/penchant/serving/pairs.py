"""Items grouped by user: a history, a set of candidates or a finished list."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant.compute import kernel


class Pairs(NamedTuple):
    """Row r holds `items[indptr[r]:indptr[r + 1]]`. Values about them are flat arrays beside it."""

    indptr: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, items: np.ndarray) -> "Pairs":
        indptr = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=indptr[1:])
        return cls(indptr, np.require(items, np.int32, ["C", "W"]))

    @classmethod
    def of_matrix(cls, matrix: scipy.sparse.csr_array) -> "Pairs":
        return cls(matrix.indptr.astype(np.int64), np.require(matrix.indices, np.int32, ["C", "W"]))

    @classmethod
    def empty(cls, row_count: int) -> "Pairs":
        return cls(np.zeros(row_count + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def grid(cls, row_count: int, items: np.ndarray) -> "Pairs":
        """The same items in every row."""
        return cls.of(np.full(row_count, len(items)), np.tile(items, row_count))

    @property
    def row_count(self) -> int:
        return len(self.indptr) - 1

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.indptr)

    @property
    def rows(self) -> np.ndarray:
        return self.spread(np.arange(self.row_count, dtype=np.int32))

    @property
    def ranks(self) -> np.ndarray:
        """Each pair's place in its row, from 1."""
        return (np.arange(1, len(self.items) + 1) - self.spread(self.indptr[:-1])).astype(np.int32)

    @property
    def keys(self) -> np.ndarray:
        """One number for each pair, in the order of row and then item."""
        return self.rows.astype(np.int64) << 32 | self.items

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        """Each row's value, once for each of its pairs."""
        return np.repeat(by_row, self.counts, axis=-1)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The sum of each row's values, along the last axis."""
        sums, is_filled = np.zeros((*values.shape[:-1], self.row_count)), self.counts > 0
        sums[..., is_filled] = np.add.reduceat(values, self.indptr[:-1][is_filled], axis=-1)
        return sums

    def where(self, keep: np.ndarray) -> "Pairs":
        return Pairs.of(self.totals(keep.astype(np.int32)).astype(np.int64), self.items[keep])

    def best(self, scores: np.ndarray, n: int) -> tuple["Pairs", np.ndarray]:
        """Each row's `n` best pairs in order, and where they were. Ties keep their order."""
        counts, entries = _best(self.indptr, scores.astype(np.float32), n)
        return Pairs.of(counts, self.items[entries]), entries

    def matrix(self, values: np.ndarray, item_count: int) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(
            (values, self.items, self.indptr), (self.row_count, item_count)
        )


@kernel
def _best(indptr: np.ndarray, scores: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    counts, best = np.zeros(len(indptr) - 1, np.int32), np.empty(len(scores), np.int32)
    start = 0
    for row in range(len(counts)):
        stop = start
        for entry in range(indptr[row], indptr[row + 1]):
            if stop - start < n:
                stop += 1
            elif scores[entry] <= scores[best[stop - 1]]:
                continue
            place = stop - 1
            while place > start and scores[best[place - 1]] < scores[entry]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = entry
        counts[row], start = stop - start, stop
    return counts, best[:start]
