"""quality.json: what was read, what became of each row, and how the data was judged."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel

Table = Literal["events", "items", "users"]


class Reading(BaseModel):
    """How one file was understood."""

    format: str
    columns: dict[str, str] = {}
    """The file's name for each of our columns that it has."""
    others: dict[str, str] = {}
    """The file's name for each further column."""
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    last_column: str | None = None
    """The one of our columns, if any, that ends each row."""
    ends_with_line_break: bool | None = None


class InputFile(BaseModel):
    table: Table
    source: int
    """The position of its source among the table's."""
    name: str
    sha256: str
    raw: str
    """Its folder in the lake's raw/."""
    reading: Reading


class RowSum(BaseModel):
    """Rows read = kept + merged + set aside + quarantined. Blank lines are not rows."""

    read: int
    kept: int
    merged: int = 0
    set_aside: dict[str, int] = {}
    quarantined: dict[str, int] = {}
    """Both by reason."""

    def __str__(self) -> str:
        return (
            f"{self.read:,} read = {self.kept:,} kept + {self.merged:,} merged + "
            f"{sum(self.set_aside.values()):,} set aside + "
            f"{sum(self.quarantined.values()):,} quarantined"
        )


class Profile(BaseModel):
    """The clean events in figures, which a later night is compared with."""

    events: int
    excluded: int
    """Rows of the items that `exclude.items` names."""
    users: int
    items: int
    returns: int
    rated: int
    replaced_ratings: int
    """Ratings that a later one by the same user of the same item replaces."""
    rating_scale: tuple[float, float] | None
    rating_counts: list[tuple[float, int]]
    first_event: datetime | None
    last_event: datetime | None
    daily_events: dict[date, int]
    """For the last ten weeks."""

    @property
    def rated_share(self) -> float:
        return self.rated / self.events


class UbiquitousItem(BaseModel):
    """Something on a great many orders, or named like a charge: probably not a product."""

    item_id: str
    title: str | None
    share_of_orders: float


class Column(BaseModel):
    """What was made of a further column, or why it was left out."""

    table: Table
    name: str
    note: str


class Check(BaseModel):
    name: str
    result: Literal["passed", "warning", "failed"]
    finding: str


class Quality(BaseModel):
    content: str
    """A fingerprint of the clean tables, whatever the files' format, order and number."""
    events_content: str = ""
    """The same, of the events alone."""
    inputs: list[InputFile]
    rows: dict[Table, RowSum]
    profile: Profile
    attributes: list[Column]
    left_out: list[Column]
    ubiquitous_items: list[UbiquitousItem]
    checks: list[Check] = []
    origin: str = ""
    """A fingerprint of the files and settings."""
    compared_with: str = ""
    """The origin of the last good night, if there was one."""
