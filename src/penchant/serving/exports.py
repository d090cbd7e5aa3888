"""Tables as files for other tools: spreadsheets, e-mail platforms and warehouses."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from os import PathLike
from pathlib import Path

import polars as pl
import polars.selectors as cs

from penchant.errors import InputError
from penchant.lake import Lake
from penchant.lake.files import appearing_whole, write_table
from penchant.schemas.columns import ITEM_ID, TITLE, USER_ID
from penchant.schemas.outputs import STAMP
from penchant.schemas.places import place
from penchant.serving.published import FALLBACK
from penchant.serving.questions import counted

ON_ONE_ROW = 3
# What a spreadsheet would run, unless it is a plain number.
FORMULA = r"^(\s*[=+\-@]|[\t\r\n])"
NUMBER = r"^[+-]?\d+(\.\d+)?$"


def destination(path: str | PathLike[str], lake: Lake) -> Path:
    file = place(path)
    if not isinstance(file, Path):
        raise InputError("An export is a local file. Name one, and copy it to the store.")
    if file.suffix.lower() not in WRITERS or file.is_dir():
        raise InputError(f"Name a file that ends in {', '.join(WRITERS)}, not {str(path)!r}.")
    kept = lake.versions, lake.current, lake.raw, lake.clean, lake.cache, lake.rejected
    on_disk = (folder.resolve() for folder in kept if isinstance(folder, Path))
    if any(map(file.resolve().is_relative_to, on_disk)):
        raise InputError(f"{file} is among the lake's own files. Export to another folder.")
    return file


def stamped(rows: pl.LazyFrame, version: str, data_through: datetime | None) -> pl.LazyFrame:
    values = zip(STAMP.items(), (version, data_through), strict=True)
    return rows.select(
        pl.exclude(list(STAMP)),
        *(pl.lit(value, kind).alias(name) for (name, kind), value in values),
    )


def shaped(rows: pl.LazyFrame, top: int | None, wide: bool) -> pl.LazyFrame:
    """The first few rows for each value of the first column, side by side if `wide`."""
    if top is None and not wide:
        return rows
    top = ON_ONE_ROW if top is None else counted(top, "top")
    key, *others = columns = rows.collect_schema().names()
    if not {"reason", "similar_item_id", "category"} & set(columns):
        raise InputError("Only lists and preferences have a top few for each customer or item.")
    if not wide:
        return rows.filter(pl.int_range(pl.len()).over(key) < top)
    own_title = [TITLE] if key == ITEM_ID else []
    once = [name for name in others if name in (FALLBACK, *STAMP)]
    repeated = [name for name in others if name not in (*own_title, *once, "rank", "score")]
    return rows.group_by(key, *own_title, maintain_order=True).agg(
        *(
            pl.col(name).get(place, null_on_oob=True).alias(f"{name}_{place + 1}")
            for place in range(top)
            for name in repeated
        ),
        pl.col(once).first(),
    )


def write_campaign(
    rows: pl.LazyFrame, file: Path, opted_out: pl.Series | None, control: float, seed: int
) -> dict[Path, int]:
    """The control group goes to a file of its own, so that all of `file` can be mailed."""
    if not 0 <= control < 1:
        raise InputError(f"The control group is a share below 1, such as 0.1, not {control}.")
    if (control or opted_out is not None) and USER_ID not in rows.collect_schema():
        raise InputError("This table has no customers to opt out or to hold back.")
    if opted_out is not None:
        rows = rows.remove(pl.col(USER_ID).is_in(opted_out.implode()))
    parts = {file: rows}
    if control:
        is_held = pl.col(USER_ID).is_in(_control_group(rows, control, seed).implode())
        parts = {file: rows.remove(is_held), control_file(file): rows.filter(is_held)}
    try:
        with ExitStack() as together:
            for path, part in parts.items():
                WRITERS[file.suffix.lower()](part, together.enter_context(appearing_whole(path)))
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror or error}.") from None
    return {path: part.select(pl.len()).collect().item() for path, part in parts.items()}


def control_file(file: Path) -> Path:
    return file.with_stem(f"{file.stem}.control")


def _control_group(rows: pl.LazyFrame, share: float, seed: int) -> pl.Series:
    """Decided by the id and the seed alone, so it is the same in every table and every night."""
    from penchant.dataset.ids import stable_hash

    ids = rows.select(pl.col(USER_ID).unique()).collect().to_series()
    return ids.filter(stable_hash(ids, seed) / 2.0**64 < share)


def _write_csv(rows: pl.LazyFrame, path: Path) -> None:
    """With the byte-order mark that Excel needs, and an apostrophe before any formula."""
    text = cs.string()
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    flat = rows.with_columns(cs.list().cast(pl.List(pl.String)).list.join("|"))
    safe = flat.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
    safe.sink_csv(path, include_bom=True, datetime_format="%Y-%m-%dT%H:%M:%SZ")


WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".parquet": write_table,
    ".csv": _write_csv,
    ".jsonl": pl.LazyFrame.sink_ndjson,
}
