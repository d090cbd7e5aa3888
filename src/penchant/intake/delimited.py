"""CSV and its relatives. DuckDB finds the separator, and Arrow streams the rows."""

import csv
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from penchant.intake.cells import LINE, LINES, Cells, numbered
from penchant.intake.files import SourceFile
from penchant.intake.headers import MOST_TITLE_ROWS, find_header
from penchant.intake.text import Text, open_bytes
from penchant.schemas.limits import (
    MOST_COLUMNS,
    MOST_FIELD_BYTES,
    MOST_MALFORMED_ROWS,
    MOST_ROW_BYTES,
)
from penchant.schemas.quality import Reading
from penchant.schemas.rules import FAULT

# A character that text does not hold, with which Arrow leaves each line whole.
NO_SEPARATOR = "\x1e"
# A lone CR too, which is what Arrow leaves of a quoted CRLF that straddles two blocks.
LINE_BREAK = r"\r\n?|\n"
BLOCKS_PER_BATCH = 8
UNCLOSED = "a quote is not closed"


def read_delimited(file: SourceFile) -> Cells:
    text = Text.of(file)
    with text.open() as opened:
        lines = islice(opened, file.source.skip_rows, file.source.skip_rows + MOST_TITLE_ROWS)
        top = [line[:MOST_FIELD_BYTES] for line in lines]
    reading = Reading(
        format=file.format, encoding=text.encoding, ends_with_line_break=text.ends_with_line_break
    )
    if not "".join(top).strip():
        return Cells([], [], reading)
    width = max(map(top[0].count, ",;\t|")) + 1
    if width > MOST_COLUMNS:  # before DuckDB makes room for them all
        raise file.refusal(f"it has {width:,} columns or more; the limit is {MOST_COLUMNS:,}.")
    reading.separator = separator = file.source.separator or _separator(top)
    quoted = file.source.quoted and len(separator.encode()) == 1
    rows = [_split(line, separator, quoted) for line in top]
    skipped, names = find_header(file, rows)
    # Some exporters end every row of data, but not the header, with a separator.
    if rows[skipped:] and all(row[len(names) :] == [""] for row in rows[skipped:] if any(row)):
        names = [*names, ""]
    parser = _Parser(text, separator, quoted, len(names), file.source.skip_rows + skipped + 1)
    return Cells(names, parser.batches(), reading)


def _separator(lines: list[str]) -> str:
    import duckdb

    if all("::" in line for line in lines if line.strip()):  # MovieLens's, unknown to DuckDB
        return "::"
    with tempfile.TemporaryDirectory() as folder, duckdb.cursor() as database:
        sample = Path(folder) / "sample.csv"
        sample.write_text("".join(lines), encoding="utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, null_padding = true, strict_mode = false)"
        try:
            return database.execute(query, [str(sample)]).fetchall()[0][0]
        except duckdb.Error:
            return ","


def _split(line: str, separator: str, quoted: bool) -> list[str]:
    line = line.rstrip("\n")
    return next(csv.reader([line], delimiter=separator)) if quoted else line.split(separator)


class _Malformed(NamedTuple):
    record: int
    line_breaks: int
    fault: str | None
    """None for a blank row."""


@dataclass
class _Parser:
    """Numbers each row with its line, which blank, malformed and multi-line rows all move."""

    text: Text
    separator: str
    quoted: bool
    width: int
    line: int
    record: int = 0
    """Arrow's number for the next row, which does not count line breaks inside quotes."""
    malformed: list[_Malformed] = field(default_factory=list)
    malformed_count: int = 0

    def batches(self) -> Iterator[pl.DataFrame]:
        self.record = self.line
        try:
            for cells in self._parse():
                yield from self._place(self._unwrapped(cells), is_last=False)
        except pa.ArrowInvalid as error:
            self._explain(str(error))
        yield from self._place(pl.DataFrame(), is_last=True)

    def _parse(self) -> Iterator[pl.DataFrame]:
        splits = len(self.separator.encode()) == 1
        names = [str(position) for position in range(self.width if splits else 1)]
        encoding = self.text.encoding.replace("utf_8", "utf8")
        with open_bytes(self.text.file) as stream:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,  # or malformed rows come without their numbers
                    block_size=MOST_ROW_BYTES,
                    skip_rows=self.line - 1,
                    column_names=names,
                    encoding=encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator if splits else NO_SEPARATOR,
                    quote_char='"' if self.quoted else False,
                    newlines_in_values=self.quoted and self.text.has_quotes,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._note,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
                pa.system_memory_pool(),  # Arrow's own keeps what it has freed
            )
            blocks: list[pa.RecordBatch] = []
            for block in reader:
                blocks.append(block)
                if len(blocks) == BLOCKS_PER_BATCH:
                    yield pl.DataFrame(pa.Table.from_batches(blocks))
                    blocks = []
            yield pl.DataFrame(pa.Table.from_batches(blocks, reader.schema))

    def _unwrapped(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Without quotes that follow a space, or the ="007" that makes Excel keep zeros."""
        if not (self.quoted and self.text.has_quotes):
            return cells
        wrapped = [column.name for column in cells if column.str.ends_with('"').any()]
        return cells.with_columns(pl.col(wrapped).str.replace(r'^(?: +|=)"([^"]*)"$', "$1"))

    def _note(self, row: pyarrow.csv.InvalidRow) -> str:
        fault: str | None = self._wrong_width(row.actual_columns)
        if not row.text.replace(self.separator, "").strip():
            fault = None
        elif (
            "\n" in row.text
            and self._swallows_rows(pl.Series([row.text.rstrip()]), own=self.width - 1).any()
        ):
            fault = UNCLOSED
        self.malformed.append(_Malformed(row.number, len(re.findall(LINE_BREAK, row.text)), fault))
        self.malformed_count += 1
        return "skip" if self.malformed_count <= MOST_MALFORMED_ROWS else "error"

    def _wrong_width(self, count: object) -> str:
        return f"the row has {count} fields, not {self.width}"

    def _place(self, cells: pl.DataFrame, is_last: bool) -> Iterator[pl.DataFrame]:
        """Yield the good rows and the malformed ones between them, each with its line."""
        count = 0
        while count < len(self.malformed) and (
            is_last or self.malformed[count].record < self.record + cells.height + count
        ):
            count += 1
        breaks = self._line_breaks(cells)
        if count or breaks.sum():
            good, bad = self._interleave(breaks, self.malformed[:count])
            del self.malformed[:count]
            cells = cells.with_columns(good)
            self._refuse_unclosed_quotes(cells.filter(breaks > 0), bad)
            yield bad
        else:
            cells = numbered(cells, self.line)
            self.line += cells.height
        self.record += cells.height + count
        if cells.height:
            yield from [cells] if len(self.separator.encode()) == 1 else self._split_lines(cells)

    def _line_breaks(self, cells: pl.DataFrame) -> pl.Series:
        if cells.is_empty() or not (self.quoted and self.text.has_quotes):
            return pl.zeros(cells.height, pl.Int64, eager=True)
        counts = pl.sum_horizontal(pl.all().str.count_matches(LINE_BREAK))
        return cells.select(counts.cast(pl.Int64)).to_series()

    def _interleave(
        self, breaks: pl.Series, malformed: list[_Malformed]
    ) -> tuple[pl.Series, pl.DataFrame]:
        is_good = np.ones(len(breaks) + len(malformed), bool)
        is_good[[row.record - self.record for row in malformed]] = False
        heights = np.ones(len(is_good), np.int64)
        heights[is_good] += breaks.to_numpy()
        heights[~is_good] += np.array([row.line_breaks for row in malformed], np.int64)
        lines = self.line + heights.cumsum() - heights
        self.line += int(heights.sum())
        bad = pl.DataFrame({LINE: lines[~is_good], FAULT: [row.fault for row in malformed]}, LINES)
        return pl.Series(LINE, lines[is_good]), bad.drop_nulls()

    def _split_lines(self, lines: pl.DataFrame) -> Iterator[pl.DataFrame]:
        fields = lines.filter(pl.col("0").str.strip_chars() != "").with_columns(
            pl.col("0").str.split(self.separator)
        )
        count = pl.col("0").list.len()
        fault = pl.format(self._wrong_width("{}"), count).alias(FAULT)
        yield fields.filter(count != self.width).select(LINE, fault)
        yield fields.filter(count == self.width).select(
            *(pl.col("0").list.get(each).alias(str(each)) for each in range(self.width)), LINE
        )

    def _swallows_rows(self, cells: pl.Series, own: int = 0) -> pl.Series:
        """Whether quoted text has a row's separators on each line. Prose has spaces after them."""
        marks, spaced, breaks = (
            cells.str.count_matches(each, literal=True)
            for each in (self.separator, f"{self.separator} ", "\n")
        )
        return (breaks > 0) & (
            marks - spaced >= own + (0.8 * breaks).ceil() * max(self.width - 1, 2)
        )

    def _refuse_unclosed_quotes(self, tall: pl.DataFrame, malformed: pl.DataFrame) -> None:
        lines = malformed.filter(pl.col(FAULT) == UNCLOSED)[LINE].to_list()
        for column in tall.drop(LINE):
            lines += tall[LINE].filter(self._swallows_rows(column)).to_list()
        if lines:
            raise self.text.file.refusal(self._unclosed_quote(), min(lines))

    def _unclosed_quote(self) -> str:
        return (
            f"{UNCLOSED}, and takes in the rows below. Close it, or set "
            f"{self.text.file.table}.quoted = false if quotes are ordinary characters here."
        )

    def _explain(self, error: str) -> None:
        """Arrow's own message may quote a row, and so name a customer."""
        file = self.text.file
        if "Empty CSV file" in error or "Could not skip initial" in error:
            return
        if self.malformed_count > MOST_MALFORMED_ROWS:
            line, _, fault = self.malformed[0]
            raise file.refusal(
                f"{fault or 'it is blank'}. Over {MOST_MALFORMED_ROWS:,} rows are malformed, "
                f"which is the limit; check {file.table}.separator.",
                line,
            ) from None
        if "UTF8" in error or "Expected" in error:  # the latter, of a row that `_note` can't get
            row = re.search(r"Row #(\d+)", error)
            raise file.refusal(
                f"it is not UTF-8 like the lines above. Correct it, or set {file.table}.encoding.",
                int(row[1]) + self.line - self.record if row else None,
            ) from None
        raise file.refusal(
            f"a row is over the limit of {MOST_ROW_BYTES:,} bytes, or {self._unclosed_quote()}"
        ) from None
