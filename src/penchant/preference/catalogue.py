"""Items and categories as the preference model sees them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.lake.files import read_json, read_table, write_json, write_table
from penchant.preference.categories import Categories
from penchant.preference.ragged import from_lists, to_lists
from penchant.preference.shares import Shares
from penchant.schemas.columns import CATEGORY, ITEM_ID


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
    shares: Shares

    def save(self, folder: Path) -> None:
        membership = self.categories.membership
        columns = {f"is {name}": codes[:-1] for name, codes in self.codes.items()}
        if self.item_vectors is not None:
            columns["vector"] = self.item_vectors[:-1]
        items = pl.DataFrame({ITEM_ID: self.items.ids, **columns})
        write_table(items.hstack(to_lists(weights=membership)), folder / "items.parquet")
        categories = {CATEGORY: self.categories.names, "vector": self.category_vectors}
        write_table(pl.DataFrame(categories), folder / "categories.parquet")
        write_json(self.typical_user.tolist(), folder / "typical_user.json")
        self.shares.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        items, categories = (
            read_table(folder / f"{name}.parquet").rechunk() for name in ("items", "categories")
        )
        membership = from_lists(items, "weights", categories.height)
        return cls(
            IdMap(items[ITEM_ID]),
            Categories(categories[CATEGORY].to_list(), membership),
            stored_codes(items),
            with_mean_row(items["vector"].to_numpy()) if "vector" in items else None,
            categories["vector"].to_numpy(writable=True),
            np.array(read_json(folder / "typical_user.json"), np.float32),
            Shares.load(folder),
        )


def with_mean_row(vectors: np.ndarray) -> np.ndarray:
    return np.vstack([vectors, vectors.mean(axis=0, dtype=np.float64)], dtype=np.float32)


def with_unknown(codes: np.ndarray) -> np.ndarray:
    return np.append(codes, np.int16(UNKNOWN))


def stored_codes(table: pl.DataFrame) -> dict[str, np.ndarray]:
    columns = (column for column in table if column.name.startswith("is "))
    return {each.name.removeprefix("is "): with_unknown(each.to_numpy()) for each in columns}
