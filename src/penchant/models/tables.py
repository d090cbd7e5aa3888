"""A model's arrays as Parquet: one row for each user or item, beside its id."""

from pathlib import Path

import numpy as np
import polars as pl

from penchant.dataset import IdMap
from penchant.lake.files import read_table, write_table


def write_rows(path: Path, ids: IdMap, **arrays: np.ndarray) -> None:
    """Store vectors and matrices whose n-th row belongs to the n-th id."""
    write_table(pl.DataFrame({ids.ids.name: ids.ids, **arrays}), path)


def read_rows(path: Path) -> tuple[IdMap, dict[str, np.ndarray]]:
    ids, *columns = read_table(path).rechunk()
    return IdMap(ids), {column.name: column.to_numpy(writable=True) for column in columns}
