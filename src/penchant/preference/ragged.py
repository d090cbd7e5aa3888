"""Sparse matrices as list columns, so that a row can be dropped without disturbing the rest."""

import numpy as np
import polars as pl
import pyarrow
import scipy.sparse

POSITIONS = "positions"


def to_lists(**matrices: scipy.sparse.csr_array) -> pl.DataFrame:
    """A column for each of some matrices that have their entries in the same places."""
    pattern = next(iter(matrices.values()))
    entries = {name: matrix.data for name, matrix in matrices.items()}
    entries[POSITIONS] = pattern.indices.astype(np.int32, copy=False)
    offsets = pattern.indptr.astype(np.int64)
    return pl.DataFrame(
        pl.Series(name, pyarrow.LargeListArray.from_arrays(offsets, values))
        for name, values in entries.items()
    )


def from_lists(table: pl.DataFrame, name: str, width: int) -> scipy.sparse.csr_array:
    indptr = np.append(np.int32(0), table[POSITIONS].list.len().to_numpy().cumsum(dtype=np.int32))
    values, indices = (
        table[each].explode().drop_nulls().to_numpy(writable=True) for each in (name, POSITIONS)
    )
    return scipy.sparse.csr_array((values, indices, indptr), (table.height, width))
