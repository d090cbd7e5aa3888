"""A version's stored tables, read a few rows at a time and without the models."""

from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from penchant.errors import MOST_NAMES_COMPARED, UnknownNameError
from penchant.lake.files import read_table, scan_table
from penchant.lake.versions import Version
from penchant.schemas.columns import ITEM_ID, TITLE, USER_ID
from penchant.schemas.ids import Ids, asked_ids
from penchant.schemas.outputs import STAMP

if TYPE_CHECKING:
    from penchant.serving.live import Live

FALLBACK = "fallback"
CATALOGUES = {USER_ID: "dataset/users", ITEM_ID: "dataset/items"}
TITLES = {ITEM_ID: TITLE, "similar_item_id": "similar_title"}
"""For each column of item ids, what the column of their titles is called."""


class Published:
    def __init__(self, version: Version) -> None:
        self.version = version
        self.list_length: int = version.manifest["settings"]["lists"]["length"]
        self._tables: dict[str, pl.LazyFrame] = {}

    @cached_property
    def live(self) -> "Live":
        """The models, whose imports and loading take seconds."""
        from penchant.serving.live import Live

        return Live(self.version)

    def table(self, name: str) -> pl.LazyFrame:
        """Checked against its checksum on first use."""
        if name not in self._tables:
            self._tables[name] = scan_table(self.version.verified(f"{name}.parquet"))
        return self._tables[name]

    def rows(self, name: str, ids: pl.Series | None, n: int | None = None) -> pl.DataFrame:
        """An output table's rows for these ids, up to rank `n`. Only their row groups are read."""
        table = self.table(name)
        if ids is not None:
            key = pl.col(ids.name)
            table = table.filter(key == ids[0] if len(ids) == 1 else key.is_in(ids.implode()))
        rows = table.drop(list(STAMP)).collect()
        return rows.filter(pl.col("rank") <= n) if n and n < self.list_length else rows

    def ids(self, column: str) -> pl.Series:
        """Every `user_id` or `item_id`, sorted."""
        return self.table(CATALOGUES[column]).select(column).collect().to_series()

    def unknown(self, column: str, asked: Ids) -> list[UnknownNameError]:
        """For each of these ids that the version lacks, what to tell whoever asked."""
        ids, known = asked_ids(asked, column), self.ids(column)
        return [
            UnknownNameError.among(column.removesuffix("_id"), each, _candidates(each, known))
            for each in ids.filter(~ids.is_in(known.implode()))
        ]

    def titles(self, item_ids: pl.Series) -> pl.Series:
        """Null for an item that has none, or is unknown."""
        known, titles = self._titles
        places = known.search_sorted(item_ids).clip(upper_bound=len(known) - 1)
        return titles.gather(places).set(known.gather(places).ne_missing(item_ids), None)

    def with_titles(self, rows: pl.DataFrame) -> pl.DataFrame:
        lacking = (ids for ids, title in TITLES.items() if ids in rows and title not in rows)
        return rows.hstack([self.titles(rows[ids]).alias(TITLES[ids]) for ids in lacking])

    def titled_table(self, name: str) -> pl.LazyFrame:
        """A whole output table with titles, to be streamed."""
        table = self.table(name)
        return table.with_columns(
            pl.col(ids).map_batches(self.titles, pl.String, is_elementwise=True).alias(title)
            for ids, title in TITLES.items()
            if ids in table.collect_schema()
        )

    @cached_property
    def _titles(self) -> list[pl.Series]:
        path = self.version.verified(f"{CATALOGUES[ITEM_ID]}.parquet")
        return read_table(path, [ITEM_ID, TITLE]).rechunk().get_columns()


def _candidates(name: str, known: pl.Series) -> pl.Series:
    """The ids that differ only in case, zeros or spaces, or else those that sort nearest."""
    plain = known.clone().append(pl.Series([name])).str.to_lowercase()
    plain = plain.str.replace_all(r"\s|\.0$", "").str.replace_all(r"(^|\D)0+", "${1}")
    sought, plain = plain[-1], plain[:-1]
    if (plain == sought).any():
        return known.filter(plain == sought)
    start = max(int((plain < sought).sum()) - MOST_NAMES_COMPARED // 2, 0)
    return known.gather(plain.arg_sort().slice(start, MOST_NAMES_COMPARED))
