"""What every format's reader returns."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from penchant.schemas.quality import Reading
from penchant.schemas.rules import FAULT

LINE = "line"
LINES = pl.Schema({LINE: pl.Int64(), FAULT: pl.String()})

ROWS_PER_BATCH = 1 << 18
CELLS_PER_BATCH = 1 << 22
# Stands between the values of a list that is held as text.
LIST_MARK = "\x1f"


@dataclass(frozen=True)
class Cells:
    names: list[str]
    batches: Iterable[pl.DataFrame]
    """Columns "0", "1", … as in `names`, and `line`. A malformed row has only a `fault`."""
    reading: Reading


def numbered(batch: pl.DataFrame, first_line: int) -> pl.DataFrame:
    batch = batch.rename({name: str(position) for position, name in enumerate(batch.columns)})
    return batch.with_columns(pl.int_range(first_line, first_line + pl.len()).alias(LINE))


def batch_height(width: int) -> int:
    return min(ROWS_PER_BATCH, CELLS_PER_BATCH // max(width, 1))
