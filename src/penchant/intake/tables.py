"""The raw files of one table, seen as one long table that is read a column at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet

from penchant.intake.cells import LINE
from penchant.intake.files import sources_of
from penchant.lake import Lake
from penchant.lake.files import local, scan_table
from penchant.schemas.quality import InputFile, Table
from penchant.schemas.settings import Settings
from penchant.schemas.sources import Source

# Prefixes a further column's name in a raw table, so that it cannot pass for one of ours.
OTHER = "other."
ROW = "row"
FILE = "file"


def as_written(name: str) -> str:
    """The column that holds the text of values that were not plain."""
    return f"{name}.text"


def labels_of(column: pl.Series) -> pl.Series:
    """An enum's texts, in the order of their codes."""
    assert isinstance(column.dtype, pl.Enum)
    return column.dtype.categories


@dataclass(frozen=True)
class _Part:
    file: int
    path: Path
    columns: list[str]
    height: int


@dataclass(frozen=True, eq=False)
class RawTable:
    name: Table
    files: list[InputFile]
    sources: Sequence[Source]
    parts: list[_Part]

    @classmethod
    def of(cls, name: Table, inputs: list[InputFile], settings: Settings, lake: Lake) -> "RawTable":
        files = [each for each in inputs if each.table == name]
        parts = []
        for position, file in enumerate(files):
            for path in sorted(local(lake.raw / file.raw).glob("*.parquet")):
                metadata = pyarrow.parquet.read_metadata(path)
                parts.append(_Part(position, path, metadata.schema.names, metadata.num_rows))
        return cls(name, files, sources_of(settings)[name], parts)

    @cached_property
    def height(self) -> int:
        return sum(part.height for part in self.parts)

    @cached_property
    def others(self) -> dict[str, str]:
        """The header of each further column."""
        return {name: each for file in self.files for name, each in file.reading.others.items()}

    def height_of(self, file: int) -> int:
        return sum(part.height for part in self.parts if part.file == file)

    def last_line(self, file: int) -> int | None:
        paths = [part.path for part in self.parts if part.file == file][-3:]
        return max(
            (scan_table(path).select(pl.max(LINE)).collect().item() for path in paths), default=None
        )

    def has(self, column: str) -> bool:
        return any(column in part.columns for part in self.parts)

    def column(self, name: str, dtype: pl.DataType | None = None) -> pl.Series:
        """Null wherever a file lacks it."""
        dtype = dtype or pl.String()
        if not self.has(name):
            return pl.repeat(None, self.height, dtype=dtype, eager=True).alias(name)
        pieces = [
            scan_table(part.path).select(pl.col(name).cast(dtype))
            if name in part.columns
            else pl.LazyFrame().select(pl.repeat(None, part.height, dtype=dtype).alias(name))
            for part in self.parts
        ]
        # In one piece, or polars copies every column to line their pieces up.
        return pl.concat(pieces).collect().to_series().rechunk()

    def labels(self, name: str) -> pl.Series:
        """A text column as small codes, which ten million rows need."""
        return self.column(name, pl.Categorical(pl.Categories.random()))

    def file_of_rows(self) -> pl.Series:
        files = np.array([part.file for part in self.parts], np.int32)
        return pl.Series(FILE, np.repeat(files, [part.height for part in self.parts]))

    def locate(self, rows: pl.Series) -> pl.DataFrame:
        """The file and line of each row."""
        ends = np.cumsum([part.height for part in self.parts])
        names = pl.Series(FILE, [self.files[part.file].name for part in self.parts], pl.String)
        lines = (
            self.column(LINE, pl.Int64()).gather(rows)
            if len(rows)
            else pl.Series([], dtype=pl.Int64)
        )
        files = names.gather(np.searchsorted(ends, rows.to_numpy(), side="right"))
        return pl.DataFrame({FILE: files, LINE: lines})

    def place(self, row: int) -> str:
        return "{}, line {}".format(*self.locate(pl.Series([row])).row(0))
