"""From raw event files to the clean event log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from penchant.errors import InputError
from penchant.intake.bounds import find_bounds, without_unrated
from penchant.intake.ledger import Ledger
from penchant.intake.measures import read_measure
from penchant.intake.ordering import canonical_rows, in_order
from penchant.intake.tables import ROW, RawTable
from penchant.schemas.columns import (
    EVENTS,
    ITEM_ID,
    ORDER_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    USER_ID,
)
from penchant.schemas.limits import MOST_SENTIMENTS
from penchant.schemas.quality import RowSum
from penchant.schemas.rules import FAULT, Bounds, event_rules
from penchant.schemas.settings import Settings
from penchant.schemas.sources import EventSource

SAMPLED_EVENTS = 500_000


@dataclass(frozen=True, eq=False)
class CleanEvents:
    table: pl.DataFrame
    """The clean columns, with ids as enums, and each event's `row` in the raw table."""
    ledger: Ledger
    rows: RowSum
    bounds: Bounds

    @cached_property
    def ids(self) -> dict[str, pl.Series]:
        """The distinct users and items, in order."""
        return {
            name: self.table[name].unique().sort().cast(pl.String) for name in (USER_ID, ITEM_ID)
        }

    @cached_property
    def sample(self) -> pl.DataFrame:
        """All events of evenly spaced users: enough for judging columns and items."""
        step = self.table.height // SAMPLED_EVENTS
        if step < 2:
            return self.table
        users = self.ids[USER_ID].gather_every(step).cast(self.table[USER_ID].dtype)
        return self.table.filter(pl.col(USER_ID).is_in(users.implode()))


def clean_events(raw: RawTable, settings: Settings) -> CleanEvents:
    columns = _read_columns(raw, settings)
    events = pl.DataFrame(columns)
    bounds = find_bounds(events, settings)
    ledger = Ledger.of(raw, events, event_rules(bounds))
    order, merged = canonical_rows(events, ledger.passed, raw)
    del events
    # One column at a time, so that the log is never in memory twice.
    table = pl.DataFrame([in_order(columns.pop(name), order) for name in EVENTS])
    return CleanEvents(
        table.with_columns(order.alias(ROW)), ledger, ledger.row_sum(len(order), merged), bounds
    )


def whole_number_ids(ids: pl.Series) -> pl.Series:
    """17850.0 is 17850, unless other ids show that points are part of them."""
    if ids.str.contains(r"^\d+\.\d*[1-9]\d*$").any():
        return ids
    return ids.str.replace(r"^(-?\d+)\.0$", "$1")


def _read_columns(raw: RawTable, settings: Settings) -> dict[str, pl.Series]:
    columns = {
        USER_ID: _as_enum(raw.labels(USER_ID)),
        ITEM_ID: _as_enum(raw.labels(ITEM_ID), whole_number_ids),
        SENTIMENT: _as_enum(raw.labels(SENTIMENT), lambda labels: labels.str.to_lowercase()),
        FAULT: raw.labels(FAULT),
    }
    if (count := len(cast(pl.Enum, columns[SENTIMENT].dtype).categories)) > MOST_SENTIMENTS:
        raise InputError(
            f"The sentiment column has {count:,} different values; the limit is {MOST_SENTIMENTS}. "
            'Give labels such as positive and negative, or set events.sentiment = "".'
        )
    for name in (RATING, QUANTITY, TIMESTAMP):
        columns |= {column.name: column for column in read_measure(raw, name)}
    columns[RATING] = without_unrated(columns[RATING], settings.ratings)
    columns[QUANTITY] = _quantities(raw, columns)
    columns[ORDER_ID] = raw.column(ORDER_ID) if raw.has(ORDER_ID) else raw.labels(ORDER_ID)
    return columns


def _as_enum(
    labels: pl.Series, tidy: Callable[[pl.Series], pl.Series] = lambda ids: ids
) -> pl.Series:
    """Codes in the order of the texts, so that sorting the one sorts the other."""
    texts = tidy(cast(pl.Categorical, labels.dtype).categories.to_series())
    ranked = texts.cast(pl.Enum(texts.drop_nulls().unique().sort()))
    return ranked.gather(labels.to_physical()).alias(labels.name)


def _quantities(raw: RawTable, columns: dict[str, pl.Series]) -> pl.Series:
    """Without a quantity, an opinion is a review of a purchase, and any other row a purchase."""
    quantities = columns[QUANTITY]
    is_review_file = np.array(_review_files(raw))
    if quantities.has_nulls():
        is_plain = columns[RATING].is_null() & columns[SENTIMENT].is_null()
        quantities = quantities.fill_null(is_plain.cast(pl.Float64))
    if is_review_file.any():
        quantities = quantities.set(pl.Series(is_review_file[raw.file_of_rows()]), 0)
    return quantities


def _review_files(raw: RawTable) -> list[bool]:
    """Beside files of orders, a file of opinions with no quantities holds only reviews."""
    layouts = [file.reading.columns.keys() for file in raw.files]
    has_opinions = [RATING in layout or SENTIMENT in layout for layout in layouts]
    has_orders = any(
        layout and not rated for layout, rated in zip(layouts, has_opinions, strict=True)
    )
    stated = [cast(EventSource, raw.sources[file.source]).reviews for file in raw.files]
    return [
        has_orders and rated and QUANTITY not in layout if said is None else said
        for said, rated, layout in zip(stated, has_opinions, layouts, strict=True)
    ]
