"""Ids as text, and their positions in the models' arrays."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from penchant.schemas.ids import as_ids

# Columns that hold positions. They never leave the library.
USER = "user"
ITEM = "item"

UNKNOWN = -1


def stable_hash(ids: pl.Series, seed: int) -> np.ndarray:
    """A random-looking uint64 for each id, the same on every machine and library version."""
    checksums = np.fromiter((zlib.crc32(each.encode()) for each in ids), np.uint64, len(ids))
    return scramble(checksums + np.uint64(seed % 2**32 << 32))


def scramble(numbers: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    numbers = (numbers ^ numbers >> 30) * 0xBF58476D1CE4E5B9
    numbers = (numbers ^ numbers >> 27) * 0x94D049BB133111EB
    return numbers ^ numbers >> 31


@dataclass(frozen=True, eq=False)
class IdMap:
    """Distinct ids in a fixed order."""

    ids: pl.Series

    @classmethod
    def of(cls, *columns: pl.Series) -> "IdMap":
        """Sorted, so that positions don't depend on the order of rows."""
        distinct = [each if each.is_sorted() else each.unique() for each in columns]
        ids = pl.concat(distinct).sort()
        return cls(ids.filter(ids.ne_missing(ids.shift())))

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: pl.Series | Iterable[object]) -> np.ndarray:
        """The position of each id, or `UNKNOWN`."""
        wanted = as_ids(ids)
        if len(wanted) == len(self) and wanted.equals(self.ids):
            return np.arange(len(self), dtype=np.int32)
        if len(wanted) * 8 < len(self) and self._is_sorted:  # hashing costs the whole map
            places = np.minimum(self.ids.search_sorted(wanted).to_numpy(), len(self) - 1)
            is_there = (self.ids.gather(places) == wanted).fill_null(False).to_numpy()
            return np.where(is_there, places.astype(np.int32), np.int32(UNKNOWN))
        positions = wanted.cast(self._enum, strict=False).to_physical()
        return positions.cast(pl.Int32).fill_null(UNKNOWN).to_numpy()

    def positions(self, column: str) -> pl.Expr:
        """`find` for a column too long to hold as text, all of whose ids are known."""
        return pl.col(column).cast(self._enum).to_physical().cast(pl.Int32)

    def at(self, positions: np.ndarray | pl.Series) -> pl.Series:
        return self.ids.gather(positions)

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.ids)

    @cached_property
    def _is_sorted(self) -> bool:
        return self.ids.is_sorted()
