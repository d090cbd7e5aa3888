"""One row of text for each item or user: from a file of their own, or from the events."""

import re
from dataclasses import dataclass, field

import polars as pl

from penchant.intake.attributes import as_lists
from penchant.intake.cells import LIST_MARK
from penchant.intake.events import CleanEvents, whole_number_ids
from penchant.intake.headers import snake_case
from penchant.intake.information import VALUE, consistency
from penchant.intake.ledger import Ledger
from penchant.intake.numbers import is_missing, parse_numbers, parse_words
from penchant.intake.tables import OTHER, RawTable
from penchant.schemas.columns import (
    AVAILABLE,
    CATEGORY,
    ITEM_ID,
    QUANTITY,
    TIMESTAMP,
    TITLE,
    USER_ID,
)
from penchant.schemas.quality import RowSum
from penchant.schemas.rules import FAULT, catalogue_rules, unreadable
from penchant.schemas.usual_names import ITEM_FACT

# How consistent a column must be among an item's (or a user's) events to describe it.
DESCRIBES = 0.8


@dataclass(frozen=True, eq=False)
class Descriptions:
    cells: pl.DataFrame
    """The id, any of title, category and available, and further columns with their prefix."""
    raw: RawTable
    tally: tuple[Ledger, RowSum] | None = None
    """What became of the rows, for a file of their own."""
    disagreeing: int = 0
    left_out: dict[str, str] = field(default_factory=dict)


def from_file(raw: RawTable, key: str, excluded: list[str]) -> Descriptions:
    """Several rows for one id are merged: all their categories, and the commonest of the rest."""
    names = [name for name in (TITLE, CATEGORY, AVAILABLE) if raw.has(name)]
    names += [OTHER + name for name in raw.others]
    rows = pl.DataFrame([raw.column(name) for name in (key, FAULT, *names)])
    if key == ITEM_ID:
        rows = rows.with_columns(whole_number_ids(rows[key]), *_availability(raw.column(AVAILABLE)))
    ledger = Ledger.of(raw, rows, catalogue_rules(key, excluded))
    doubtful = rows[key].filter(ledger.breaking(AVAILABLE))
    rows = rows.filter(ledger.passed).select(key, *names)
    is_repeated = rows[key].is_duplicated()
    repeated = rows.filter(is_repeated)
    merged = repeated.select(pl.col(key).unique())
    for name in names:
        merged = merged.join(
            _merge(repeated, name, raw.sources[0].list_separator), on=key, how="left"
        )
    variants = repeated.drop(CATEGORY, strict=False).unique()[key]
    cells = pl.concat([rows.remove(is_repeated), merged]).sort(key)
    return Descriptions(
        _withdrawn(cells, doubtful) if len(doubtful) else cells,
        raw,
        (ledger, ledger.row_sum(cells.height, rows.height - cells.height)),
        variants.filter(variants.is_duplicated()).n_unique(),
    )


def _availability(cells: pl.Series) -> list[pl.Series]:
    numbers = parse_words(cells).fill_null(parse_numbers(cells, ".", True))
    failed = numbers.is_null() & ~is_missing(cells)
    return [(numbers > 0).alias(AVAILABLE), failed.alias(unreadable(AVAILABLE))]


def _withdrawn(cells: pl.DataFrame, item_ids: pl.Series) -> pl.DataFrame:
    """An item whose availability cannot be read is not on sale, unless another row says it is."""
    cells = cells.join(item_ids.unique().to_frame(), on=ITEM_ID, how="full", coalesce=True)
    fallback = pl.when(pl.col(ITEM_ID).is_in(item_ids.implode())).then(False)
    return cells.with_columns(pl.col(AVAILABLE).fill_null(fallback)).sort(ITEM_ID)


def _merge(rows: pl.DataFrame, name: str, separator: str) -> pl.DataFrame:
    key = rows.columns[0]
    if name == CATEGORY:
        lists = rows.select(key, as_lists(rows[name], separator)).explode(name)
        return lists.group_by(key).agg(pl.col(name).str.join(LIST_MARK) + LIST_MARK)
    if name == AVAILABLE:  # one variant in stock is enough
        return rows.group_by(key).agg(pl.col(name).max())
    values = rows.lazy().select(key, value=name).drop_nulls()
    return _first_by(values, key, _commonest()).rename({VALUE: name})


def sort_event_columns(events: CleanEvents) -> dict[str, str | None]:
    """For each further column of the events, the id that it describes, if any."""
    raw = events.ledger.raw
    chosen = {snake_case(name) for source in raw.sources for name in source.attributes or []}
    owners: dict[str, str | None] = {}
    for name in raw.others:
        cells = events.sample(value=raw.labels(OTHER + name)).unique([USER_ID, ITEM_ID, VALUE])
        score, key = max((consistency(cells, key), key) for key in (USER_ID, ITEM_ID))
        owner = key if score >= DESCRIBES or name in chosen else None
        owners[name] = ITEM_ID if re.search(ITEM_FACT, name) else owner
    return owners


def from_events(events: CleanEvents, key: str, names: list[str]) -> Descriptions:
    raw = events.ledger.raw
    cells, left_out = events.ids[key].to_frame(), {}
    columns = [OTHER + name for name in names]
    if key == ITEM_ID:
        columns += [name for name in (TITLE, CATEGORY) if raw.has(name)]
    for name in columns:
        values = raw.labels(name)
        rows = events.kept(value=values).drop_nulls(VALUE)
        if name == TITLE and _are_headlines(events.sample(value=values)):
            left_out[TITLE] = "in reviews it differs each time, so there it is not the item's"
            rows = rows.remove(pl.col(QUANTITY) == 0)
        best = _first_by(rows, key, _commonest_on_sales() if name == TITLE else _earliest())
        cells = cells.join(best.rename({VALUE: name}), on=key, how="left", maintain_order="left")
    return Descriptions(cells, raw, left_out=left_out)


def _commonest_on_sales() -> dict[str, pl.Expr]:
    """A stock correction's "damaged" is no title."""
    return {"sales": -(pl.col(QUANTITY) > 0).sum().cast(pl.Int64), **_commonest()}


def _earliest() -> dict[str, pl.Expr]:
    """An attribute is as it was at first, so that the test period cannot leak into it."""
    moment = pl.col(TIMESTAMP)
    return {"first": moment.min(), "undated": -moment.null_count().cast(pl.Int64)}


def _commonest() -> dict[str, pl.Expr]:
    return {"rows": -pl.len().cast(pl.Int64)}


def _first_by(rows: pl.LazyFrame, key: str, ranks: dict[str, pl.Expr]) -> pl.DataFrame:
    """Each key's value of lowest ranks; of several, the first in the alphabet."""
    ranked = rows.group_by(key, VALUE).agg(**ranks).cast({key: pl.String, VALUE: pl.String})
    ranked = ranked.sort(*ranks, VALUE, nulls_last=True)
    return ranked.collect().unique(key, keep="first").select(key, VALUE)


def _are_headlines(events: pl.DataFrame) -> bool:
    reviews = events.drop_nulls(VALUE).filter(pl.col(QUANTITY) == 0)
    is_testable = 1 < reviews[ITEM_ID].n_unique() < reviews.height
    return is_testable and consistency(reviews, ITEM_ID) < 0.5
