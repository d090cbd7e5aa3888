"""Settings of the recommendation lists."""

from typing import Annotated

import polars as pl
from pydantic import AfterValidator, Field

from penchant.schemas.section import Section


def _valid_pattern(pattern: str) -> str:
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.ComputeError:
        raise ValueError(f"{pattern!r} is not a regular expression") from None
    return pattern


class ItemSelection(Section):
    """The items that match any one of these."""

    ids: list[str] = Field(default_factory=list)
    """Item ids."""
    attributes: dict[str, list[str]] = Field(default_factory=dict)
    """Values of item columns, such as `{ brand = ["Acme"] }`."""
    titles: list[Annotated[str, AfterValidator(_valid_pattern)]] = Field(default_factory=list)
    """Regular expressions, found anywhere in a title and in either case."""


class ListSettings(Section):
    """The recommendation lists, and the business rules that every one of them obeys."""

    length: int = Field(10, ge=1, le=1000)
    """The most items in a list."""
    block: ItemSelection = ItemSelection()
    """Items that no list may hold."""
    allow: ItemSelection = ItemSelection()
    """If anything is named here, lists hold these items alone."""
    categories: list[str] = Field(default_factory=list)
    """If any are named, lists hold items of these categories alone."""
    most_per_category: int | None = Field(None, ge=1, le=1000)
    """The most items of one category in a list. Default: no cap."""
    keep_unavailable: bool = False
    """List items whose `available` column is false."""
    keep_silent: bool = False
    """List items that have gone unsold for far longer than their past sales explain."""
    silent_after_days: float = Field(30, gt=0, le=3650)
    """No item counts as silent until it has gone unsold for this many days."""
