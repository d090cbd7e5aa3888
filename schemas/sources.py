"""Settings that say where the data is, how to read it and what it must look like."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BeforeValidator, Field, field_validator, model_validator

from penchant.schemas.section import Section, TimeZone

DateOrder = Literal["day-first", "month-first", "year-first"]
YEAR_IN_BRACKETS = r"\((\d{4})\)\s*$"


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]
Numbers = Annotated[list[float], BeforeValidator(_as_list)]


class Source(Section):
    """Files of one layout. A column setting names a header, or is "" for no such column."""

    path: str = Field(min_length=1)
    """A file, a folder or a glob, on disk or at an s3:// address."""
    columns: Names | None = None
    """For a file without a header, the names of its columns in order."""
    skip_rows: int = Field(0, ge=0, le=1000)
    """Lines to pass over at the top. Titles above a header are passed over anyway."""
    separator: str | None = Field(None, pattern=r'^[^\r\n"]{1,4}$')
    """What stands between fields. Default: detected."""
    quoted: bool = True
    """Whether double quotes enclose fields. If not, they are ordinary characters."""
    encoding: str | None = None
    """The text encoding, such as "cp1252". Default: detected."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the one that has the needed columns."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: the one that fits the numbers."""
    list_separator: str = Field("|", min_length=1, max_length=4)
    """What stands between the values of a cell that holds several."""
    attributes: Names | None = None
    """The further columns to use as attributes. Default: those that look useful."""
    codes: Names = Field(default_factory=list)
    """Attribute columns whose numbers are labels, not amounts."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"path": str(given)} if isinstance(given, str | Path) else given

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding") from None
        return encoding


class UserSource(Source):
    user_id: str | None = None
    """The column that names the customer."""


class ProductSource(Source):
    """Files that may describe items."""

    item_id: str | None = None
    """The column that names the item."""
    title: str | None = None
    """The column of item titles."""
    category: str | None = None
    """The column of categories. Default: a usual name, or else the columns of 0/1 flags."""
    year_pattern: str = YEAR_IN_BRACKETS
    """A regular expression whose group finds a year in the title, for the `era` attribute."""

    @field_validator("year_pattern")
    @classmethod
    def _has_group(cls, pattern: str) -> str:
        try:
            pl.Series([""]).str.extract(pattern)
        except pl.exceptions.PolarsError:
            raise ValueError(f"{pattern!r} is not a regular expression") from None
        if pattern and "(" not in pattern.replace(r"\(", ""):
            raise ValueError("it needs a group, in brackets, around the year")
        return pattern


class ItemSource(ProductSource):
    available: str | None = None
    """The column that says whether an item is on sale: yes or no, or a stock count."""


class EventSource(ProductSource, UserSource):
    rating: str | None = None
    """The column of ratings. An empty cell is a purchase that was not rated."""
    quantity: str | None = None
    """The column of quantities. A negative one is a return."""
    timestamp: str | None = None
    """The column of dates or times."""
    order_id: str | None = None
    """The column that names the order."""
    sentiment: str | None = None
    """The column of review sentiments, as a few labels."""
    reviews: bool | None = None
    """Whether the rows are reviews, never purchases. Default: yes, for ratings beside orders."""
    only: dict[str, Names] = Field(default_factory=dict)
    """Keep only the rows with these values in further columns, as in { status = ["paid"] }."""
    date_order: DateOrder | None = None
    """How to read a date like 01/02/03. Default: the one order that fits the dates."""
    date_format: str | None = Field(None, pattern="%")
    """A strftime format, for dates that are not recognised."""
    timezone: TimeZone = "UTC"
    """The zone of times that name none, such as "Europe/London"."""


class RatingSettings(Section):
    """What the ratings mean."""

    liked: float | None = None
    """The lowest rating that means liking. Default: three quarters of the way up the scale."""
    unrated: Numbers | None = None
    """Values, such as 0, that stand for no rating. `[]` says that every value is a rating."""
    scale: tuple[float, float] | None = None
    """The lowest and highest rating; others are quarantined. Default: from the ratings."""

    @field_validator("scale")
    @classmethod
    def _rises(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating, then the highest")
        return scale


class ExcludeSettings(Section):
    """Rows that are set aside before anything is learnt."""

    items: Names = Field(default_factory=list)
    """Ids of what is not a product, such as postage or carrier bags."""
    guests: Names | None = None
    """Stand-ins for a missing customer, such as "NULL" or "0". `[]` says that there are none."""


class ValidationSettings(Section):
    """What the data must look like for a run to go on."""

    most_quarantined: float = Field(0.05, ge=0, le=1)
    """The share of a table's rows that may be faulty. Above 0, a single row always may."""
    least_shared_ids: float = Field(0.1, ge=0, le=1)
    """The share of ids that an items or users file must have in common with the events."""
    most_shrinkage: float = Field(0.2, ge=0, le=1)
    """The share of the last good night's events that may be gone."""
    most_days_back: float = Field(1, ge=0)
    """How many days older than the last good night's the newest event may be."""
    most_rating_shift: float = Field(0.25, ge=0, le=1)
    """How far the ratings' distribution may move in a night; the rated share, twice as far."""
    accept_changes: bool = False
    """Let an intended change through: comparisons with the last good night only warn."""
    accept_unfinished_row: bool = False
    """Go on although a file seems to end in the middle of a row."""
    earliest: date | None = None
    """Events before this day are quarantined. Default: those far from all the others."""
    latest: date | None = None
    """Events after this day are quarantined. Default: those far from the others, or yet to come."""
