"""From raw event files to the clean event log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from penchant.errors import InputError, UnknownNameError
from penchant.intake.bounds import find_bounds, without_unrated
from penchant.intake.headers import snake_case
from penchant.intake.ledger import Ledger
from penchant.intake.measures import read_measure
from penchant.intake.ordering import canonical_rows
from penchant.intake.tables import OTHER, RawTable, labels_of
from penchant.schemas.columns import (
    EVENTS,
    ITEM_ID,
    ORDER_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    UNSTATED_QUANTITY,
    USER_ID,
)
from penchant.schemas.ids import clean_ids
from penchant.schemas.limits import MOST_SENTIMENTS
from penchant.schemas.quality import RowSum
from penchant.schemas.rules import FAULT, UNWANTED, Bounds, event_rules
from penchant.schemas.settings import Settings
from penchant.schemas.sources import EventSource

SAMPLED_EVENTS = 500_000


@dataclass(frozen=True, eq=False)
class CleanEvents:
    """The raw rows, and which to keep in what order: a sorted copy would double the memory."""

    table: pl.DataFrame
    """The clean columns of every raw row, with ids as enums."""
    order: pl.Series
    ledger: Ledger
    rows: RowSum
    bounds: Bounds

    @cached_property
    def _is_kept(self) -> pl.Series:
        is_kept = np.zeros(self.table.height, bool)
        is_kept[self.order.to_numpy()] = True
        return pl.Series(is_kept)

    def kept(self, **beside: pl.Series) -> pl.LazyFrame:
        """The clean events in the order of their files, with other columns of the raw table."""
        rows = self.table.with_columns(**beside, is_kept=self._is_kept)
        return rows.lazy().filter("is_kept").drop("is_kept")

    def in_order(self) -> pl.LazyFrame:
        labels = {name: labels_of(self.table[name]) for name in (USER_ID, ITEM_ID)}

        def gathered(rows: pl.DataFrame) -> pl.DataFrame:
            batch = self.table[rows.to_series()]
            # Several times quicker than the cast, for many ids.
            ids = {name: own.gather(batch[name].to_physical()) for name, own in labels.items()}
            return batch.with_columns(**ids).cast(EVENTS)

        return self.order.to_frame().lazy().map_batches(gathered, schema=EVENTS, streamable=True)

    @cached_property
    def ids(self) -> dict[str, pl.Series]:
        """The distinct users and items, in order."""
        return {name: _distinct(self.kept(), name) for name in (USER_ID, ITEM_ID)}

    def reviewed_and_ordered(self, name: str) -> tuple[pl.Series, pl.Series] | None:
        """The distinct ids of the review files and of the others, if both have some."""
        is_review_file = np.array(_review_files(self.ledger.raw))
        if not is_review_file.any():
            return None
        rows = self.kept(is_review=pl.Series(is_review_file[self.ledger.raw.file_of_rows()]))
        reviewed, ordered = (_distinct(rows.filter(is_review=each), name) for each in (True, False))
        return (reviewed, ordered) if len(reviewed) and len(ordered) else None

    def sample(self, **beside: pl.Series) -> pl.DataFrame:
        """All events of evenly spaced users: enough for judging columns and items."""
        step = max(len(self.order) // SAMPLED_EVENTS, 1)
        users = self.ids[USER_ID].gather_every(step).cast(self.table[USER_ID].dtype)
        return self.kept(**beside).filter(pl.col(USER_ID).is_in(users.implode())).collect()


def clean_events(raw: RawTable, settings: Settings) -> CleanEvents:
    events = pl.DataFrame(_read_columns(raw, settings))
    bounds = find_bounds(events, settings)
    ledger = Ledger.of(raw, events, event_rules(bounds))
    order, merged = canonical_rows(events, ledger.passed, raw)
    rows = ledger.row_sum(len(order), merged)
    return CleanEvents(events.select(EVENTS.names()), order, ledger, rows, bounds)


def whole_number_ids(ids: pl.Series) -> pl.Series:
    """17850.0 is 17850, unless other ids show that points are part of them."""
    if ids.str.contains(r"^\d+\.\d*[1-9]\d*$").any():
        return ids
    return clean_ids(ids)


def _distinct(rows: pl.LazyFrame, name: str) -> pl.Series:
    return rows.select(name).unique().sort(name).collect()[name].cast(pl.String)


def _read_columns(raw: RawTable, settings: Settings) -> dict[str, pl.Series]:
    # Measures first: reading odd ones takes memory, which the other columns don't hold yet.
    measures = (read_measure(raw, name) for name in (TIMESTAMP, RATING, QUANTITY))
    columns = {column.name: column for pair in measures for column in pair} | {
        USER_ID: _as_enum(raw.labels(USER_ID)),
        ITEM_ID: _as_enum(raw.labels(ITEM_ID), whole_number_ids),
        SENTIMENT: _as_enum(raw.labels(SENTIMENT), lambda labels: labels.str.to_lowercase()),
        FAULT: raw.labels(FAULT),
        UNWANTED: _unwanted(raw),
    }
    if (count := len(labels_of(columns[SENTIMENT]))) > MOST_SENTIMENTS:
        raise InputError(
            f"The sentiment column has {count:,} different values; the limit is {MOST_SENTIMENTS}. "
            'Give labels such as positive and negative, or set events.sentiment = "".'
        )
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


def _unwanted(raw: RawTable) -> pl.Series:
    unwanted = pl.repeat(False, raw.height, eager=True)
    for position, source in enumerate(cast(list[EventSource], raw.sources)):
        files = [number for number, file in enumerate(raw.files) if file.source == position]
        for header, values in source.only.items():
            if (name := snake_case(header)) not in raw.others:
                raise UnknownNameError.among("column in events.only", header, raw.others.values())
            cells = _as_enum(raw.labels(OTHER + name), lambda labels: labels.str.to_lowercase())
            wanted = [each.lower() for each in values if each.lower() in labels_of(cells)]
            is_own = raw.file_of_rows().is_in(files)
            is_wanted = is_own & cells.is_in(wanted).fill_null(False)
            if raw.has(ORDER_ID) and (is_blank := is_own & cells.is_null()).any():
                # Some exports fill in an order's columns on its first line only.
                orders = raw.column(ORDER_ID)
                inherits = orders.is_in(orders.filter(is_wanted).implode()).fill_null(False)
                is_wanted |= is_blank & inherits
            unwanted |= is_own & ~is_wanted
    return unwanted


def _quantities(raw: RawTable, columns: dict[str, pl.Series]) -> pl.Series:
    quantities = columns[QUANTITY]
    is_review_file = np.array(_review_files(raw))
    if quantities.has_nulls():
        opinions = pl.DataFrame({name: columns[name] for name in (RATING, SENTIMENT)})
        quantities = quantities.fill_null(opinions.select(UNSTATED_QUANTITY).to_series())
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
