"""Item neighbours: for each item, the items that its buyers also bought."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from penchant import compute
from penchant.compute import Rows, kernel
from penchant.dataset import ITEM, USER, Dataset, Events, IdMap
from penchant.dataset.ids import scramble
from penchant.dataset.pairs import LAST_AT
from penchant.errors import InputError
from penchant.lake.files import read_table, write_table
from penchant.models.vectors import LANES, LINE, prefetch

AHEAD = 6
OFFSETS_IN_A_LINE = 8
TABLES = ("together", "following")


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Two items × items matrices of similarity, with each row's nearest first."""

    items: IdMap
    together: scipy.sparse.csr_array
    """Bought by the same people."""
    following: scipy.sparse.csr_array
    """Bought by the same people at about the same time, or next. Empty without timestamps."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        counts = {name: np.diff(getattr(self, name).indptr) for name in TABLES}
        write_table(self.items.ids.to_frame().with_columns(**counts), folder / "items.parquet")
        for name in TABLES:
            matrix = getattr(self, name)
            entries = pl.DataFrame({ITEM: matrix.indices, "similarity": matrix.data})
            write_table(entries, folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Neighbours":
        ids, *counts = read_table(folder / "items.parquet")
        matrices = []
        for count in counts:
            entries = read_table(folder / f"{count.name}.parquet")
            items, values = (column.to_numpy(writable=True) for column in entries)
            matrices.append(_square(count.to_numpy(), items, values))
        return cls(IdMap(ids), *matrices)


@dataclass(frozen=True)
class ItemNeighbours:
    """Shrunken cosine similarity over co-purchases, keeping each item's `k` nearest.

    Two purchases count as a pair only within `window` places of each other in their buyer's
    history. That bounds the work for each event, and the say of an account that buys everything.
    """

    k: int = 50
    window: int = 128
    shrinkage: float = 5.0

    def fit(self, events: Events) -> Neighbours:
        if self.k < 1 or self.window < 1 or not self.shrinkage >= 0:
            raise InputError(f"k and window must be positive and shrinkage not negative: {self}.")
        dataset = Dataset.of(events)
        histories = _Histories.of(dataset)
        together = self._nearest(histories, np.ones(2 * self.window + 1, np.float32))
        following = scipy.sparse.csr_array(together.shape, dtype=np.float32)
        if dataset.now is not None:
            following = self._nearest(histories, _closeness(min(self.window, 24)))
        return Neighbours(dataset.items, together, following)

    def _nearest(self, histories: "_Histories", weights: np.ndarray) -> scipy.sparse.csr_array:
        shards = compute.row_shards(histories.places, size=1 << 17)
        norms = np.sqrt(np.diff(histories.places.indptr), dtype=np.float32)
        shared = histories.indptr, histories.items, weights, norms, float(self.shrinkage), self.k
        blocks = compute.map(_nearest_of_shard, shards, *shared)
        return _square(*(np.concatenate(each) for each in zip(*blocks, strict=True)))


def _closeness(reach: int) -> np.ndarray:
    """The weight of a purchase by its distance in places; one that came before counts half."""
    distance = np.arange(-reach, reach + 1)
    return (np.where(distance > 0, 1, 0.5) / (1 + np.abs(distance) / 4)).astype(np.float32)


@dataclass(frozen=True)
class _Histories:
    indptr: np.ndarray
    items: np.ndarray
    """Each user's items in order of time, with ties in an arbitrary but repeatable order."""
    places: scipy.sparse.csr_array
    """Items × users: where each purchase is in `items`."""

    @classmethod
    def of(cls, dataset: Dataset) -> "_Histories":
        bought = dataset.purchases
        items = np.concatenate(compute.map(_in_order, compute.row_shards(bought), dataset.pairs))
        numbers = np.arange(len(items), dtype=bought.indptr.dtype)
        places = scipy.sparse.csr_array((numbers, items, bought.indptr), dataset.shape)
        return cls(bought.indptr.astype(np.int64), items, places.T.tocsr())


def _in_order(bought: Rows, pairs: pl.DataFrame) -> np.ndarray:
    own = pairs.slice(pairs[USER].search_sorted(bought.start, "left"), len(bought.indices))
    lot = scramble(own[USER].to_numpy().astype(np.uint64) << 32 | bought.indices.astype(np.uint64))
    return bought.indices[own.select(pl.arg_sort_by(USER, LAST_AT, pl.Series(lot))).to_series()]


def _square(counts: np.ndarray, items: np.ndarray, values: np.ndarray) -> scipy.sparse.csr_array:
    indptr = np.append(0, np.cumsum(counts)).astype(np.int32 if len(items) < 2**31 else np.int64)
    return scipy.sparse.csr_array((values, items, indptr), (len(counts), len(counts)))


def _nearest_of_shard(buyers: Rows, *shared: Any) -> tuple[np.ndarray, ...]:
    return _nearest_items(*buyers, *shared)


@kernel
def _nearest_items(
    first_item: int,
    buyers_indptr: np.ndarray,
    buyers: np.ndarray,
    places: np.ndarray,
    history_indptr: np.ndarray,
    history: np.ndarray,
    weights: np.ndarray,
    norms: np.ndarray,
    shrinkage: float,
    k: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, reach = len(buyers_indptr) - 1, len(weights) // 2
    counts = np.zeros(rows, np.int32)
    nearest, similarity = np.empty(rows * k, np.int32), np.empty(rows * k, np.float32)
    totals, touched = np.zeros(len(norms), np.float32), np.empty(len(norms) + 1, np.int32)
    filled = 0
    for row in range(rows):
        found = 0
        for entry in range(buyers_indptr[row], buyers_indptr[row + 1]):
            if entry + AHEAD < len(buyers):
                prefetch(history_indptr, buyers[entry + AHEAD] // OFFSETS_IN_A_LINE, LINE)
                for line in range(-1, 2):
                    prefetch(history, places[entry + AHEAD] // LANES + line, LINE)
            user, place = buyers[entry], places[entry]
            start = max(place - reach, history_indptr[user])
            others = history[start : min(place + reach + 1, history_indptr[user + 1])]
            found = add_to(totals, touched, found, others, weights[start - place + reach :], 1.0)
        item = first_item + row
        totals[item] = 0
        for other in touched[:found]:
            totals[other] /= norms[item] * norms[other] + shrinkage
        kept = slice(filled, filled + k)
        counts[row] = take_largest(totals, touched[:found], nearest[kept], similarity[kept])
        filled += counts[row]
    return counts, nearest[:filled].copy(), similarity[:filled].copy()


@kernel
def add_to(
    totals: np.ndarray,
    touched: np.ndarray,
    found: int,
    items: np.ndarray,
    amounts: np.ndarray,
    weight: float,
) -> int:
    """Add positive amounts to sparse totals, and return how many items are now `touched`."""
    for position in range(len(items)):
        item = np.uint32(items[position])
        touched[np.uint32(found)] = item
        found += totals[item] == 0
        totals[item] += np.float32(weight) * amounts[position]
    return found


@kernel
def take_largest(
    totals: np.ndarray, touched: np.ndarray, items: np.ndarray, values: np.ndarray
) -> int:
    """Move the largest positive totals into `items` and `values`, in order, and clear them all."""
    count, least = 0, np.float32(0)
    for item in touched:
        value, totals[item] = totals[item], 0
        if value > least:
            count = min(count + 1, len(items))
            place = count - 1
            while place and values[place - 1] < value:
                items[place], values[place] = items[place - 1], values[place - 1]
                place -= 1
            items[place], values[place] = item, value
            if count == len(items):
                least = values[count - 1]
    return count
