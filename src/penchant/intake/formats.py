"""Parquet, JSON Lines and workbooks, and the choice of a reader for a file."""

import json
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl

from penchant.intake.cells import LINE, LIST_MARK, Cells, batch_height, numbered
from penchant.intake.delimited import read_delimited
from penchant.intake.errors import shown
from penchant.intake.files import SourceFile
from penchant.intake.headers import MOST_TITLE_ROWS, find_header, is_header
from penchant.intake.text import Text
from penchant.schemas import limits
from penchant.schemas.quality import Reading
from penchant.schemas.rules import FAULT

JSON_LINES_PER_BATCH = 1 << 15


def read_cells(file: SourceFile) -> Cells:
    readers = {
        "delimited": read_delimited,
        "parquet": _read_parquet,
        "json lines": _read_json_lines,
        "xlsx": _read_workbook,
    }
    return readers[file.format](file)


def _read_parquet(file: SourceFile) -> Cells:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(file.path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    unpacked = sum(group.total_byte_size for group in groups)
    file.limit_unpacking(max(unpacked, metadata.num_rows))
    table = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    table = table.unnest(pl.selectors.struct(), separator=".")
    names = table.collect_schema().names()

    def batches() -> Iterator[pl.DataFrame]:
        line = 1
        for batch in table.collect_batches(chunk_size=batch_height(len(names))):
            yield numbered(batch, line)
            line += batch.height

    return Cells(names, batches(), Reading(format=file.format))


def _read_json_lines(file: SourceFile) -> Cells:
    text = Text.of(file)
    # A key may first appear on the last line, so the keys take a pass of their own.
    keys: dict[str, Any] = {}
    has_lines = False
    for _, record in _records(text):
        keys |= record or {}
        has_lines = True
        if len(keys) > limits.MOST_COLUMNS:
            break
    if has_lines and not keys:
        raise file.refusal("it is not JSON Lines, which has one JSON object on each line.")

    def batches() -> Iterator[pl.DataFrame]:
        records, height = _records(text), min(JSON_LINES_PER_BATCH, batch_height(len(keys)))
        while batch := list(islice(records, height)):
            bad = [line for line, record in batch if record is None]
            yield pl.DataFrame({LINE: bad}, {LINE: pl.Int64}).with_columns(
                pl.lit("the line is not a JSON object").alias(FAULT)
            )
            good = {line: record for line, record in batch if record is not None}
            yield pl.DataFrame(
                pl.Series(str(position), [record.get(key) for record in good.values()], pl.String)
                for position, key in enumerate(keys)
            ).with_columns(pl.Series(LINE, list(good), pl.Int64))

    ending = text.ends_with_line_break
    reading = Reading(format=file.format, encoding=text.encoding, ends_with_line_break=ending)
    return Cells(list(keys), batches(), reading)


def _records(text: Text) -> Iterator[tuple[int, dict[str, str | None] | None]]:
    # Numbers stay as they were written, so that a long id loses no digit.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    with text.open() as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    record = decode(line)
                    yield number, dict(_flat(record)) if isinstance(record, dict) else None
                except (ValueError, RecursionError):
                    yield number, None


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, "".join(f"{each}{LIST_MARK}" for each in value if each is not None)
        else:
            yield prefix + key, str(value).lower() if isinstance(value, bool) else value


def _read_workbook(file: SourceFile) -> Cells:
    import fastexcel

    _refuse_huge_workbook(file)
    book, wanted = fastexcel.read_excel(file.path), file.source.sheet
    if wanted and wanted not in book.sheet_names:
        listed = ", ".join(map(shown, book.sheet_names))
        raise file.refusal(f"it has no sheet {shown(wanted)}, only {listed}.")
    loaded = (
        book.load_sheet(name, header_row=None, skip_rows=file.source.skip_rows, dtypes="string")
        for name in ([wanted] if wanted else book.sheet_names)
    )
    sheets = {each.name: each.to_polars() for each in loaded if wanted or each.visible == "visible"}
    tops = {
        name: sheet.head(MOST_TITLE_ROWS).fill_null("").rows()
        for name, sheet in sheets.items()
        if sheet.height
    }
    if not tops:
        return Cells([], [], Reading(format=file.format))
    fitting = [
        name
        for name, top in tops.items()
        if file.source.columns or any(is_header(file, row) for row in top)
    ]
    if len(fitting) > 1:
        raise file.question(
            f"Several sheets of {file.name} could hold the {file.table}.",
            "sheet",
            {f"to read {shown(name)}": name for name in fitting},
        )
    name = fitting[0] if fitting else max(tops, key=lambda each: sheets[each].height)
    skipped, names = find_header(file, tops[name])
    rows = numbered(sheets[name], file.source.skip_rows + 1).slice(skipped)
    reading = Reading(format=file.format, sheet=name)
    return Cells(names, rows.iter_slices(batch_height(len(names))), reading)


def _refuse_huge_workbook(file: SourceFile) -> None:
    with zipfile.ZipFile(file.path) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        file.limit_unpacking(unpacked)
        cells = 0
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((c - 64) * 26**place for place, c in enumerate(corner[1][::-1]))
                cells = max(cells, width * int(corner[2]))
    if unpacked > limits.MOST_WORKBOOK_BYTES or cells > limits.MOST_SHEET_CELLS:
        raise file.refusal(
            f"it is over the limit of {limits.MOST_SHEET_CELLS:,} cells a sheet, or "
            f"{limits.MOST_WORKBOOK_BYTES:,} bytes unpacked. Save it as CSV."
        )
