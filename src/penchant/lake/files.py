"""Reading and writing the lake's Parquet and JSON files."""

import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from penchant.lake.scratch import remove_local, scratch_beside
from penchant.lake.stored import StoredPath
from penchant.schemas.places import Place

Location = Path | StoredPath

# Small enough that one user's rows can be read without the rest of a sorted table.
ROWS_PER_GROUP = 1 << 16


def locate(place: Place) -> Location:
    return StoredPath.of(place) if isinstance(place, str) else place


def local(path: Location) -> Path:
    """A file or folder on this machine: itself, or an up-to-date copy."""
    return path.fetch() if isinstance(path, StoredPath) else path


def drop_copy(path: Location) -> None:
    if isinstance(path, StoredPath):
        path.drop_copy()


def stamp_of(file: Location) -> tuple[Any, ...] | None:
    """Its size, then what changes whenever it does. That costs no reading. None if it is gone."""
    if isinstance(file, StoredPath):
        return file.stamp()
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def file_sizes(folder: Location) -> dict[str, int]:
    """Of every file below it, by relative name."""
    if isinstance(folder, StoredPath):
        files = folder.files().items()
        return {str(path.key.relative_to(folder.key)): stamp.size for path, stamp in files}
    paths = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in paths}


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


def read_json(path: Location) -> Any:
    return json.loads(path.read_bytes())


def write_json(content: Any, path: Path) -> None:
    """Write plain data, pydantic models, dataclasses and dates; NaN becomes null."""
    from pydantic_core import to_json

    path.write_bytes(to_json(content, indent=2, inf_nan_mode="null") + b"\n")


def replace_json(content: Any, path: Location) -> None:
    with appearing_whole(path) as scratch:
        write_json(content, scratch)


def scratch_for(path: Location) -> Path:
    """A local name under which to prepare it."""
    near = path.copy if isinstance(path, StoredPath) else path
    near.parent.mkdir(parents=True, exist_ok=True)
    return scratch_beside(near)


@contextmanager
def appearing_whole(path: Location) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes its name only when complete."""
    scratch = scratch_for(path)
    try:
        yield scratch
        if isinstance(path, StoredPath):
            path.take(scratch)
        else:
            _flush(scratch)
            scratch.replace(path)
    finally:
        remove_local(scratch)


def remove(path: Location) -> None:
    if isinstance(path, StoredPath):
        path.remove()
    else:
        remove_local(path)


def _flush(path: Path) -> None:
    """Reach the disk before the rename does, or a power cut could leave a named, empty file."""
    for file in (path, *path.rglob("*")):
        if file.is_file():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())
