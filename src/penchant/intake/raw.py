"""One source file as Parquet, batch by batch.

Plain numbers and times are stored typed. Any other is kept as text beside them, because how to
read "1,200" or "03/04/2024" is a question for all of a source's files together.
"""

import zipfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import fastexcel
import polars as pl
import pyarrow as pa

from penchant.errors import InputError
from penchant.intake.attributes import is_personal
from penchant.intake.cells import LINE, LINES, LIST_MARK, Cells
from penchant.intake.dates import plain_times
from penchant.intake.files import SourceFile
from penchant.intake.formats import read_cells
from penchant.intake.headers import map_columns, other_columns
from penchant.intake.numbers import has_decimal_point
from penchant.intake.tables import OTHER, as_written
from penchant.lake.forgotten import Forgotten
from penchant.schemas.columns import (
    ITEM_ID,
    ORDER_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    USER_ID,
)
from penchant.schemas.ids import BLANKS, as_ids, clean_ids
from penchant.schemas.limits import MOST_FIELD_BYTES, MOST_ID_BYTES
from penchant.schemas.quality import Reading
from penchant.schemas.rules import FAULT
from penchant.schemas.sources import EventSource

IDS = (USER_ID, ITEM_ID, ORDER_ID)
MEASURES = (RATING, QUANTITY, TIMESTAMP)
WRITERS = 2
DAMAGE = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    pa.ArrowException,
    pl.exceptions.ComputeError,
    fastexcel.FastExcelError,
)


def write_raw(file: SourceFile, folder: Path, forgotten: Forgotten) -> Reading:
    with refusing_damage(file):
        cells = read_cells(file)
        return _write_parts(file, cells, folder, forgotten) if cells.names else cells.reading


@contextmanager
def refusing_damage(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise file.refusal(
            f"it is not text in one encoding. If it is text, set {file.table}.encoding."
        ) from None
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # the machine's fault, not the file's
            raise
        kind = file.compression or file.format
        raise file.refusal(f"it is cut short, damaged, or not {kind} ({error}).") from None


def _write_parts(file: SourceFile, cells: Cells, folder: Path, forgotten: Forgotten) -> Reading:
    partition = {key: value for key, value in file.partition.items() if key not in cells.names}
    names = [*cells.names, *partition]
    ours = map_columns(file, names)
    if ours.get(USER_ID, 0) >= len(cells.names):
        raise InputError(
            f"The {file.table} are partitioned by customer. File names are recorded, and a "
            "customer could never be erased from them: partition by another column."
        )
    others = other_columns(file, names, ours)
    stored = (name for name in others if not is_personal(name, file.source))
    positions = ours | {OTHER + name: others[name] for name in stored}
    reading = cells.reading.model_copy(
        update={
            "columns": {name: names[position] for name, position in ours.items()},
            "others": {name: names[position] for name, position in others.items()},
            "last_column": next((n for n, at in ours.items() if at == len(cells.names) - 1), None),
        }
    )
    constants = [
        pl.lit(value, pl.String).alias(str(position))
        for position, value in enumerate(partition.values(), len(cells.names))
    ]
    erasure = _Erasure(forgotten)

    def store(batch: pl.DataFrame, number: int) -> None:
        if FAULT not in batch.columns:
            named = {name: pl.col(str(position)) for name, position in positions.items()}
            batch = erasure.apply(
                _typed(file, reading, batch.with_columns(constants).select(LINE, **named))
            )
        if batch.height:
            batch.write_parquet(
                folder / f"{number:06}.parquet", compression="lz4", statistics=False
            )

    with ThreadPoolExecutor(WRITERS) as pool:
        pending: deque[Future[None]] = deque()
        for number, batch in enumerate(cells.batches):
            pending.append(pool.submit(store, batch, number))
            if len(pending) > WRITERS:
                pending.popleft().result()
        for future in pending:
            future.result()
    return reading


def _typed(file: SourceFile, reading: Reading, batch: pl.DataFrame) -> pl.DataFrame:
    batch = pl.DataFrame([_tidy(file, column, batch[LINE]) for column in batch])
    if batch[next(iter(reading.columns))].has_nulls():
        batch = batch.remove(pl.all_horizontal(pl.exclude(LINE).is_null()))
    first, header = next(iter(reading.columns.items()))
    is_header = batch[first].cast(pl.String) == header
    if is_header.any():  # files that were joined end to end
        fault = pl.when(is_header).then(pl.lit("the row repeats the header"))
        batch = batch.with_columns(fault.cast(LINES[FAULT]).alias(FAULT))
    return pl.DataFrame([each for column in batch for each in _parsed(file, reading, column)])


def _tidy(file: SourceFile, column: pl.Series, lines: pl.Series) -> pl.Series:
    """Trimmed text, with null for an empty cell. Typed measures stay as they are."""
    is_typed = column.dtype.is_numeric() or column.dtype in (pl.Datetime, pl.Date)
    if column.name == LINE or (column.name in MEASURES and is_typed):
        return column
    text = _as_text(column)
    if column.name in (USER_ID, ORDER_ID, SENTIMENT):
        text = clean_ids(text)
    elif column.name not in MEASURES:  # the few of those that are not plain get trimmed later
        text = text.str.strip_chars(BLANKS)
    lengths = text.str.len_bytes()
    limit = MOST_ID_BYTES if column.name in IDS else MOST_FIELD_BYTES
    if (too_long := lengths > limit).any():
        name = column.name.removeprefix(OTHER)
        problem = f"the {name} is over the limit of {limit:,} bytes."
        raise file.refusal(problem, lines.filter(too_long)[0])
    return text.set(lengths == 0, None) if lengths.min() == 0 else text


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.List, pl.Array) and not column.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return column.cast(pl.List(pl.String)).list.join(LIST_MARK) + LIST_MARK
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(column.name, dtype=pl.String).clear(len(column))
    if column.dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.ComputeError:  # a UUID, say
            return column.bin.encode("hex")
    if column.dtype.is_float() and column.name in IDS:
        # Written like a spreadsheet's rounded ids, which a rule quarantines.
        is_rounded = column.abs() >= 2 ** (24 if column.dtype == pl.Float32 else 53)
        return as_ids(column).set(is_rounded & column.is_not_nan(), "1.0E+16")
    return as_ids(column) if column.dtype.is_float() else column.cast(pl.String)


def _parsed(file: SourceFile, reading: Reading, column: pl.Series) -> Iterator[pl.Series]:
    if column.name == TIMESTAMP:
        assert isinstance(file.source, EventSource)
        plain = plain_times(column, file.source)
    elif column.name in (RATING, QUANTITY):
        plain = _plain_numbers(column, has_decimal_point(file.source, reading))
    else:
        yield column
        return
    yield plain
    if plain.null_count() > column.null_count():
        written = _as_text(column).set(plain.is_not_null(), None).str.strip_chars(BLANKS)
        yield written.alias(as_written(column.name))


def _plain_numbers(column: pl.Series, point_is_decimal: bool) -> pl.Series:
    if column.dtype == pl.String and not point_is_decimal:
        column = column.cast(pl.Int64, strict=False)
    elif column.dtype == pl.Float32:  # 4.1 stays 4.1
        column = column.cast(pl.String)
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite(), None)


class _Erasure:
    """Drops erased people's rows, hashing each id only once."""

    def __init__(self, forgotten: Forgotten) -> None:
        self.forgotten = forgotten
        self.cleared = pl.Series(USER_ID, [], pl.String)

    def apply(self, batch: pl.DataFrame) -> pl.DataFrame:
        if not self.forgotten.digests or USER_ID not in batch.columns:
            return batch
        user_id = pl.col(USER_ID)
        new = batch.select(user_id.unique()).remove(user_id.is_in(self.cleared.implode()))
        erased = self.forgotten.among(new.lazy())
        self.cleared = pl.concat([self.cleared, new.remove(user_id.is_in(erased))[USER_ID]])
        return batch.remove(user_id.is_in(erased))
