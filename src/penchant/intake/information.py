"""How much a column has to do with who buys what."""

import polars as pl

from penchant.schemas.columns import ITEM_ID, RATING, TIMESTAMP, USER_ID

VALUE = "value"
# Choices are made on the earliest events, which no test period reaches.
EARLY_SHARE = 0.6


def consistency(cells: pl.DataFrame, key: str) -> float:
    """1 where rows with the same `key` always agree on `value`; 0 where they do only by chance."""
    cells = cells.drop_nulls(VALUE)

    def pairs(*by: str) -> float:
        counts = cells.group_by(by).len()["len"].cast(pl.Int64)
        return float((counts * (counts - 1)).sum())

    comparable, everything = pairs(key), cells.height * (cells.height - 1)
    if not comparable or pairs(VALUE) == everything:
        return 0.0
    chance = pairs(VALUE) / everything
    return (pairs(key, VALUE) / comparable - chance) / (1 - chance)


def information(values: pl.DataFrame, events: pl.DataFrame) -> float:
    """How far an attribute of items (or users) explains who takes them, plus how they are rated.

    `values` has an id column and `value`. Both parts are corrected for chance, so that many
    states earn nothing by themselves.
    """
    own = values.columns[0]
    if values[VALUE].dtype == pl.List:
        values = values.explode(VALUE)
    elif values[VALUE].dtype == pl.Float64:
        values = values.with_columns(5 * pl.col(VALUE).rank("min") // (pl.len() + 1))
    described = events.join(values, on=own).drop_nulls(VALUE)
    taste = consistency(described, USER_ID if own == ITEM_ID else ITEM_ID)
    coverage = min(described.height / max(events.height, 1), 1)
    return round(coverage * (taste + _explained_variance(described.drop_nulls(RATING))), 9)


def early_pairs(events: pl.DataFrame) -> pl.DataFrame:
    moment = pl.col(TIMESTAMP)
    early = events.remove(moment > moment.quantile(EARLY_SHARE))
    pairs = early.group_by(USER_ID, ITEM_ID).agg(pl.col(RATING).max())
    return pairs.cast({USER_ID: pl.String, ITEM_ID: pl.String})


def _explained_variance(rated: pl.DataFrame) -> float:
    rating = pl.col(RATING)
    spare = rated.height - rated[VALUE].n_unique()
    if spare < 1 or rated[RATING].n_unique() < 2:
        return 0.0
    within = (rating - rating.mean().over(VALUE)).pow(2).sum() / spare
    return rated.select(1 - within / rating.var()).item()
