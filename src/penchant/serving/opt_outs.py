"""Matching a list of people who must not be contacted. In doubt, a customer is left out."""

import polars as pl

from penchant.errors import InputError
from penchant.lake import Lake
from penchant.schemas.columns import USER_ID
from penchant.schemas.ids import BLANKS, Ids, asked_ids

ROUNDED = r"^\d[.,]\d+[eE]\+?\d+$"
GROUPED = r"^\d{1,3}([,.'\s]\d{3})+$"


def opted_out(listed: Ids, customers: pl.Series, lake: Lake) -> pl.Series:
    """The customers whom the list names. A list of strangers alone is taken for a mistake."""
    ids = asked_ids([] if listed is None else listed, USER_ID)
    if ids.is_empty():
        return ids
    found = matches(ids, customers)
    rounded = ids.filter(ids.str.contains(ROUNDED) & ~ids.is_in(found["listed"].implode()))
    if len(rounded):
        raise InputError(
            f"The opt-out list has {rounded[0]!r}: a spreadsheet has rounded the id. "
            "Export the column as text."
        )
    if found.is_empty() and not lake.forgotten().among(ids.to_frame().lazy()):
        raise InputError(
            f"None of the {len(ids):,} ids in the opt-out list is a customer: it has ids like "
            f"{ids[-1]!r}, and customers have ids like {customers[0]!r}."
        )
    return found[USER_ID].unique()


def matches(ids: pl.Series, customers: pl.Series) -> pl.DataFrame:
    """listed, user_id. An id that is no customer's matches those that it could be a copy of."""
    listed = ids.alias("listed").to_frame()
    is_exact = pl.col("listed").is_in(customers.implode())
    exact = listed.filter(is_exact).with_columns(pl.col("listed").alias(USER_ID))
    ungrouped = pl.col("listed").str.replace(r"[.,]0{1,2}$", "")
    keys = pl.concat_list(
        _key(pl.col("listed")),
        pl.when(ungrouped.str.contains(GROUPED)).then(ungrouped.str.replace_all(r"\D", "")),
    )
    others = listed.remove(is_exact).with_columns(key=keys).explode("key")
    known = customers.alias(USER_ID).to_frame().with_columns(key=_key(pl.col(USER_ID)))
    return pl.concat([exact, others.join(known, "key").drop("key")])


def _key(ids: pl.Expr) -> pl.Expr:
    """Without what spreadsheets and typists change: case, padding, quoting and zeros."""
    plain = ids.str.normalize("NFKC").str.strip_chars(f"{BLANKS}\"'=").str.to_lowercase()
    return plain.str.replace(r"^0*(\d+?)([.,]0+)?$", "$1")
