"""A model's arrays as Parquet: one row for each user or item, beside its id."""

from pathlib import Path

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset import IdMap
from penchant.lake.files import ROWS_PER_GROUP, scan_table, write_table

ROWS_AT_ONCE = 2 * ROWS_PER_GROUP


def write_rows(path: Path, ids: IdMap, **arrays: np.ndarray) -> None:
    """Store vectors and matrices whose n-th row belongs to the n-th id."""
    write_table(pl.DataFrame({ids.ids.name: ids.ids, **arrays}), path)


def read_rows(path: Path) -> tuple[IdMap, dict[str, np.ndarray]]:
    table = scan_table(path)
    ids = table.select(pl.first()).collect().to_series().rechunk()
    arrays: dict[str, np.ndarray] = {}
    # A stretch at a time, because the factors may be the largest thing in memory.
    for span in compute.spans(len(ids), ROWS_AT_ONCE) or [slice(0, 0)]:
        for column in table.drop(ids.name)[span].collect():
            values = column.to_numpy()
            if column.name not in arrays:
                arrays[column.name] = np.empty_like(values, shape=(len(ids), *values.shape[1:]))
            arrays[column.name][span] = values
    return IdMap(ids), arrays
