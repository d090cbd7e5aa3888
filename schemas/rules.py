"""Every rule about the data, once. Polars flags rows, and Great Expectations judges tables."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

import polars as pl

from penchant.schemas.columns import (
    AVAILABLE,
    ITEM_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    USER_ID,
)

FAULT = "fault"
UNWANTED = "unwanted"
ROUNDED_ID = r"^\d([.,]\d+)?[Ee]\+\d\d$"
TOTAL = r"(?i)^(grand |sub)?totals?:?$"
MOST_QUANTITY = 1e9


@dataclass(frozen=True, eq=False)
class RowRule:
    """The first rule that a row breaks decides what becomes of it."""

    outcome: Literal["quarantined", "set_aside"]
    reason: str
    broken: pl.Expr
    column: str | None = None
    """The column whose value the quarantine shows."""
    setting: str | None = None
    """The setting that would let the row in."""


@dataclass(frozen=True)
class Bounds:
    """What the settings, or else tonight's data, make of the event rules."""

    guests: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    rounded_users: list[str] = field(default_factory=list)
    rounded_items: list[str] = field(default_factory=list)
    ratings: tuple[float, float] | None = None
    times: tuple[datetime, datetime] | None = None


def unreadable(column: str) -> str:
    """The name of the flag on rows whose cell in this column could not be read."""
    return f"{column}.unreadable"


MALFORMED = RowRule("quarantined", "malformed row", pl.col(FAULT).is_not_null(), FAULT)
EXCLUDED = "item is in exclude.items"
NO_ITEM, NO_ID = "no item", "no id"


def event_rules(bounds: Bounds) -> list[RowRule]:
    user, item = pl.col(USER_ID), pl.col(ITEM_ID)
    is_rounded = user.is_in(bounds.rounded_users) | item.is_in(bounds.rounded_items)
    says_nothing = pl.col(RATING).is_null() & pl.col(SENTIMENT).is_null()
    return [
        MALFORMED,
        RowRule("set_aside", "not in events.only", pl.col(UNWANTED)),
        RowRule("set_aside", "no customer", user.is_null() | user.is_in(bounds.guests)),
        RowRule("set_aside", EXCLUDED, item.is_in(bounds.excluded)),
        RowRule("set_aside", NO_ITEM, item.is_null()),
        RowRule("quarantined", "id was rounded like a number", is_rounded),
        _readable(RATING, "a number"),
        _readable(QUANTITY, "a number"),
        _readable(TIMESTAMP, "a date", "events.date_format"),
        _within(RATING, "is off the scale", bounds.ratings, "ratings.scale"),
        _within(QUANTITY, "is over a billion", (-MOST_QUANTITY, MOST_QUANTITY)),
        _within(TIMESTAMP, "is implausible", bounds.times, "validation.earliest or .latest"),
        RowRule("set_aside", "nothing bought or rated", (pl.col(QUANTITY) == 0) & says_nothing),
    ]


def catalogue_rules(id_column: str, excluded: list[str]) -> list[RowRule]:
    name = pl.col(id_column)
    rules = [
        MALFORMED,
        RowRule("set_aside", NO_ID, name.is_null()),
        RowRule("set_aside", "a row of totals", name.str.contains(TOTAL)),
        RowRule("quarantined", "id was rounded like a number", name.str.contains(ROUNDED_ID)),
        RowRule("set_aside", EXCLUDED if id_column == ITEM_ID else "a guest", name.is_in(excluded)),
    ]
    return [*rules, _readable(AVAILABLE, "yes, no or a count")] if id_column == ITEM_ID else rules


def _readable(column: str, kind: str, setting: str | None = None) -> RowRule:
    reason = f"{column} is not {kind}"
    return RowRule("quarantined", reason, pl.col(unreadable(column)), column, setting)


def _within(column: str, fault: str, ends: tuple | None, setting: str | None = None) -> RowRule:
    broken = ~pl.col(column).is_between(*ends) if ends else pl.lit(False)
    return RowRule("quarantined", f"{column} {fault}", broken, column, setting)


@dataclass(frozen=True)
class TableRule:
    """A measure of a whole table that must stay within a limit."""

    name: str
    finding: str
    """A template for what was measured."""
    most: str | float | None = None
    least: str | float | None = None
    """A number, or the name of a validation setting."""
    stops: bool = True
    """Otherwise it only warns."""
    waiver: str | None = None
    """The validation setting that turns a stop into a warning."""
    advice: str = ""


ACCEPT = "accept_changes"

FAULTY_ROWS = TableRule(
    "Faulty rows in the {table}",
    "Faulty rows in the {table}: {count:,} of {rows:,}.{example}",
    most="most_quarantined",
)
FAULTY_FILE = TableRule(
    "Faulty rows in one file",
    "{count:,} of the {rows:,} rows of {file} are faulty.{example}",
    most="most_quarantined",
)
WITH_ITEMS = TableRule(
    "Events name their items",
    "Rows of the events with no item: {count:,} of {rows:,}.",
    most=0.5,
    advice="Check that events.item_id names the right column.",
)
WITH_IDS = TableRule(
    "The {table} have ids",
    "Rows of the {table} with no id: {count:,} of {rows:,}.",
    most=0.95,  # a product export has such a row for each further image
    advice="Check that the right column is read as the id.",
)
ROW_RULE = TableRule(
    "Quarantined {table}: {reason}", "{count:,} quarantined.{example}", most=0, stops=False
)
WHOLE_ROWS = TableRule(
    "Files end with a whole row",
    "{files} in the middle of a row.",
    most=0,
    waiver="accept_unfinished_row",
    advice="Export it again.",
)
SHARED_IDS = TableRule(
    "The {table} file matches the events",
    "The {table} file and the events have {value:.0%} of their ids in common.{samples}",
    least="least_shared_ids",
    advice="Check that both use the same kind of id.",
)
REVIEWED_ITEMS = TableRule(
    "The reviews' {table} match the orders'",
    "The reviews and the orders have {value:.0%} of their {table} in common.{samples}",
    least="least_shared_ids",
    advice=SHARED_IDS.advice,
)
# Reviews may well come from a site where people have other names.
REVIEWERS = replace(REVIEWED_ITEMS, stops=False)
DESCRIBED = TableRule(
    "The events' {table} are described",
    "{value:.0%} of the {table} in the events are in the {table} file.",
    least=0.95,
    stops=False,
    advice="The others have no attributes.",
)
ONE_ROW_EACH = TableRule(
    "The {table} file agrees with itself",
    "Ids of {table} whose rows disagree: {value:,}.",
    most=0,
    stops=False,
    advice="The commonest value is used.",
)
EXCLUSIONS_MATCH = TableRule(
    "Excluded items exist",
    "Ids in exclude.items that are in no event: {value:,}.{samples}",
    most=0,
    stops=False,
)
ONLY_PRODUCTS = TableRule(
    "Items are products",
    "Items that look like postage or packaging: {value:,}.{samples}",
    most=0,
    stops=False,
    advice="List them in exclude.items to leave them out of training and lists.",
)
ONLY_SALES = TableRule(
    "Rows are sales",
    "{samples}",
    most=0,
    stops=False,
    advice='They count as purchases, unless you set events.only, as in { status = ["paid"] }.',
)
ZERO_IS_A_RATING = TableRule(
    "0 is a rating",
    "{share:.0%} of the ratings are 0, which is {value:.1f} times as many as the next level has.",
    most=3,
    stops=False,
    advice="If 0 means unrated, set ratings.unrated = [0]; if not, ratings.unrated = [].",
)
TIMES_ARE_DATES = TableRule(
    "Timestamps are dates",
    "The newest event is of {value}: the timestamps are small numbers, taken as seconds.",
    least=1973,
    stops=False,
    advice="Their order is kept. If they are dates in another form, set events.date_format.",
)
ENCODING_KNOWN = TableRule(
    "The text encoding is certain",
    "{samples}",
    most=0,
    stops=False,
    advice="If accents look wrong, set the source's encoding.",
)
VOLUME = TableRule(
    "Volume",
    "The count of events is {now:,}, and on the last good night it was {then:,}.",
    most="most_shrinkage",
    waiver=ACCEPT,
    advice="The export may be cut short.",
)
FRESHNESS = TableRule(
    "Freshness",
    "The newest event is {now}, and the last good night's was {then}.",
    most="most_days_back",
    waiver=ACCEPT,
    advice="The export may be an old one.",
)
RATED_SHARE = TableRule(
    "Rated share",
    "{now:.1%} of events are rated, and on the last good night {then:.1%} were.",
    most="most_rating_shift",
    waiver=ACCEPT,
    advice="Ratings may be missing, or a blank may now be written as a number.",
)
RATING_DISTRIBUTION = TableRule(
    "Rating distribution",
    "The ratings have moved by {shift:.0%}: their mean was {then:.2f} and is {now:.2f}.",
    most="most_rating_shift",
    waiver=ACCEPT,
    advice="The scale may have changed.",
)
DAILY_VOLUME = TableRule(
    "New days",
    "A usual {day:%A} has {usual:,.0f} events, and {day:%Y-%m-%d} has {count:,}.",
    least=0.25,
    most=4,
    stops=False,
    advice="That may be a holiday or a sale.",
)
