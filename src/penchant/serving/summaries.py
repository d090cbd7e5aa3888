"""An explanation's many rows, summed for a person to read."""

import polars as pl

from penchant.schemas.columns import ITEM_ID, TITLE

CONTRIBUTION = "contribution"
MEANINGS = {
    "als": "fits all that they have bought",
    "recent taste": "fits what they bought lately",
    "neighbours": "shares its buyers with their items",
    "bought next": "is often bought after their items",
    "aspects": "sells in their segments",
    "preference": "is in a category that they like",
    "rating": "how they would rate it",
    "popularity": "how many people have bought it",
    "trend": "how its sales are moving",
}


def by_part(explanation: pl.DataFrame) -> pl.DataFrame:
    meaning = pl.col("part").replace_strict(MEANINGS, default=None, return_dtype=pl.String)
    return _totals(explanation, "part").with_columns(meaning=meaning)


def by_past_item(explanation: pl.DataFrame, most: int | None) -> pl.DataFrame:
    """The strongest either way, then the rest, so that the rows still sum to the score."""
    items = _totals(explanation.drop_nulls(ITEM_ID), ITEM_ID, TITLE)
    is_strong = pl.col(CONTRIBUTION).abs().rank("ordinal", descending=True) <= (most or len(items))
    weak = items.remove(is_strong)
    rests = {
        f"{len(weak):,} other purchases": weak,
        "not from any one purchase": explanation.filter(pl.col(ITEM_ID).is_null()),
    }
    totals = [(None, name, own[CONTRIBUTION].sum()) for name, own in rests.items() if len(own)]
    return items.filter(is_strong).vstack(pl.DataFrame(totals, items.schema, orient="row"))


def _totals(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    totals = rows.group_by(keys, maintain_order=True).agg(pl.col(CONTRIBUTION).sum())
    return totals.sort(CONTRIBUTION, descending=True, maintain_order=True)
