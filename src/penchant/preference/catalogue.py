"""Items and categories as the preference model sees them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse

from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.lake.files import read_json, read_table, write_json, write_table
from penchant.preference.ragged import from_lists, to_lists
from penchant.schemas.columns import CATEGORY, ITEM_ID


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


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A user's vector times a category's is their mean imputed rating there or, without ratings,
    their predicted share of purchases as a multiple of everyone's.
    """

    items: IdMap
    categories: Categories
    codes: dict[str, np.ndarray]
    """The state of each item attribute, with a last row for an unknown item."""
    item_vectors: np.ndarray | None
    """With ratings: what gives the imputed rating, with a last row for an unknown item."""
    category_vectors: np.ndarray
    typical_user: np.ndarray
    shares: np.ndarray
    """Each category's share of the average user's purchases."""
    shrinkage: float
    """A user's shares are shrunk as if they had made this many more purchases, all average."""

    def save(self, folder: Path) -> None:
        membership = self.categories.membership
        columns = {f"is {name}": codes[:-1] for name, codes in self.codes.items()}
        if self.item_vectors is not None:
            columns["vector"] = self.item_vectors[:-1]
        items = pl.DataFrame({ITEM_ID: self.items.ids, **columns})
        write_table(items.hstack(to_lists(weights=membership)), folder / "items.parquet")
        categories = {CATEGORY: self.categories.names, "share": self.shares}
        write_table(
            pl.DataFrame(categories | {"vector": self.category_vectors}),
            folder / "categories.parquet",
        )
        rest = {"typical_user": self.typical_user.tolist(), "shrinkage": self.shrinkage}
        write_json(rest, folder / "catalogue.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        items, categories = (
            read_table(folder / f"{name}.parquet").rechunk() for name in ("items", "categories")
        )
        rest = read_json(folder / "catalogue.json")
        membership = from_lists(items, "weights", categories.height)
        return cls(
            IdMap(items[ITEM_ID]),
            Categories(categories[CATEGORY].to_list(), membership),
            stored_codes(items),
            with_mean_row(items["vector"].to_numpy()) if "vector" in items else None,
            categories["vector"].to_numpy(writable=True),
            np.array(rest["typical_user"], np.float32),
            categories["share"].to_numpy(),
            rest["shrinkage"],
        )


def with_mean_row(vectors: np.ndarray) -> np.ndarray:
    return np.vstack([vectors, vectors.mean(axis=0, dtype=np.float64)], dtype=np.float32)


def with_unknown(codes: np.ndarray) -> np.ndarray:
    return np.append(codes, np.int16(UNKNOWN))


def stored_codes(table: pl.DataFrame) -> dict[str, np.ndarray]:
    columns = (column for column in table if column.name.startswith("is "))
    return {each.name.removeprefix("is "): with_unknown(each.to_numpy()) for each in columns}
