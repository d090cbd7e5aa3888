"""Ids are text, however they are given."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from penchant.errors import InputError

Ids = pl.Series | Iterable[object] | str | float | None
"""Some ids, one id, or None for all."""

BLANKS = " \t\r\n\0\xa0\u200b\u3000\ufeff"


def as_ids(values: pl.Series | Iterable[object]) -> pl.Series:
    """Ids as text, where the numbers 17850 and 17850.0 are both "17850"."""
    ids = values if isinstance(values, pl.Series) else pl.Series(list(values), strict=False)
    if ids.dtype.is_float():
        return ids.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return ids.cast(pl.String)


def clean_ids(ids: pl.Series) -> pl.Series:
    """Ids as they are stored: trimmed, and whole, for a table with a gap saves 17850 as 17850.0."""
    ids = as_ids(ids).str.strip_chars(BLANKS)
    has_points = ids.str.contains(".0", literal=True).any()
    return ids.str.replace(r"^(-?\d+)\.0+$", "$1") if has_points else ids


def asked_ids(asked: Any, column: str) -> pl.Series:
    """One id or several, as text and once each, in the order given. A frame gives its column."""
    if column in getattr(asked, "columns", ()):
        asked = asked[column]
    is_several = isinstance(asked, Iterable) and not isinstance(asked, str)
    given = asked if isinstance(asked, pl.Series) else list(asked) if is_several else [asked]
    try:
        # Of mixed types, each is converted by itself, so that 7.0 beside "a" is still "7".
        is_mixed = isinstance(given, list) and len(set(map(type, given))) > 1
        ids = pl.concat(as_ids([each]) for each in given) if is_mixed else as_ids(given)
    except (TypeError, pl.exceptions.PolarsError):
        raise InputError(f"Each {column} must be text or a number.") from None
    if ids.has_nulls():
        raise InputError(f"One {column} is missing.")
    return ids.unique(maintain_order=True).alias(column)
