"""Reading and writing the lake's Parquet and JSON files."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

UNFINISHED = ".unfinished-"
# Small enough that one user's rows can be read without the rest of a sorted table.
ROWS_PER_GROUP = 1 << 16


def scan_table(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)


def read_table(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(path, columns=columns, glob=False)


def read_in_one_piece(table: pl.LazyFrame) -> Iterator[pl.Series]:
    """Each column, unbroken. One at a time, because joining the pieces takes a copy."""
    for position in range(len(table.collect_schema())):
        yield table.select(pl.nth(position)).collect().to_series().rechunk()


def write_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    table.lazy().sink_parquet(path, row_group_size=ROWS_PER_GROUP, compression_level=1)


def write_blocks(blocks: Iterable[pl.DataFrame], schema: pl.Schema, path: Path) -> None:
    """Write a table that is never whole in memory. It has its full schema even if empty."""
    import pyarrow.parquet

    layout = schema.to_frame().to_arrow().schema

    def write(block: pl.DataFrame) -> None:
        rows = block.select(pl.col(name).cast(dtype) for name, dtype in schema.items())
        writer.write_table(rows.to_arrow(), ROWS_PER_GROUP)

    with (
        pyarrow.parquet.ParquetWriter(path, layout, compression="zstd") as writer,
        ThreadPoolExecutor(1) as background,
    ):
        written = background.submit(lambda: None)
        for block in blocks:  # made while the one before is written
            written.result()
            written = background.submit(write, block)
        written.result()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(content: Any, path: Path) -> None:
    """Write plain data, pydantic models, dataclasses and dates; NaN becomes null."""
    from pydantic_core import to_json

    path.write_bytes(to_json(content, indent=2, inf_nan_mode="null") + b"\n")


def replace_json(content: Any, path: Path) -> None:
    with appearing_whole(path) as scratch:
        write_json(content, scratch)


def scratch_beside(path: Path) -> Path:
    """A name that readers ignore and that the next run sweeps away."""
    return path.with_name(f"{UNFINISHED}{uuid.uuid4().hex[:8]}-{path.name}")


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes its name only when complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(path)
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        remove(scratch)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Renamed first, so that a half-removed folder never passes for a whole one.
        shutil.rmtree(
            path if path.name.startswith(UNFINISHED) else path.replace(scratch_beside(path))
        )
    else:
        path.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    """Reach the disk before the rename does, or a power cut could leave a named, empty file."""
    for file in (path, *path.rglob("*")):
        if file.is_file():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())
