"""The aspects as segments that a person can read."""

import numpy as np
import polars as pl

from penchant.dataset import USER, Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.models.aspects import AspectModel
from penchant.schemas.columns import CATEGORY, ITEM_ID, RATING, TITLE

TYPICAL_ITEMS = 5
TYPICAL_CATEGORIES = 3
# A category is typical if it has this share of the segment's purchases, and this lift.
LEAST_SHARE = 0.05
LEAST_LIFT = 1.2

SEGMENTS = pl.Schema(
    {
        "segment": pl.Int32(),
        "name": pl.String(),
        "size": pl.Int64(),
        "share": pl.Float64(),
        "typical_item_ids": pl.List(pl.String()),
        "typical_items": pl.List(pl.String()),
        "typical_categories": pl.List(pl.String()),
        "mean_rating": pl.Float64(),
    }
)


def segment_table(dataset: Dataset, aspects: AspectModel) -> pl.DataFrame:
    """A row for each aspect, largest first. A customer counts in their most probable one."""
    members, positions = _main_aspects(dataset, aspects), range(aspects.aspects)
    sizes = np.bincount(members[members != UNKNOWN], minlength=aspects.aspects)
    typical = [dataset.item_table[aspects.typical_items(each, TYPICAL_ITEMS)] for each in positions]
    rated = dataset.pairs.select(USER, RATING).drop_nulls()
    raters = members[rated[USER].to_numpy()]
    table = {
        "segment": aspects.numbers,
        "name": aspects.names(dataset),
        "size": sizes,
        "share": sizes / max(sizes.sum(), 1),
        "typical_item_ids": [items[ITEM_ID] for items in typical],
        "typical_items": [items[TITLE].fill_null(items[ITEM_ID]) for items in typical],
        "typical_categories": _typical_categories(dataset, aspects),
        "mean_rating": [rated[RATING].filter(raters == each).mean() for each in positions],
    }
    return pl.DataFrame(table, SEGMENTS).sort(-pl.col("size"), "segment")


def segment_members(dataset: Dataset, aspects: AspectModel) -> pl.DataFrame:
    """user_id, segment, name and probability, for everyone who has bought something."""
    members = _main_aspects(dataset, aspects)
    users = np.flatnonzero(members != UNKNOWN)
    own = members[users]
    return pl.DataFrame(
        [
            dataset.users.at(users),
            pl.Series("segment", aspects.numbers[own]),
            pl.Series("name", aspects.names(dataset)).gather(own),
            pl.Series("probability", aspects.user_factors[users, own]),
        ]
    )


def _main_aspects(dataset: Dataset, aspects: AspectModel) -> np.ndarray:
    return np.where(dataset.history_sizes, aspects.user_factors.argmax(axis=1), UNKNOWN)


def _typical_categories(dataset: Dataset, aspects: AspectModel) -> list[list[str]]:
    """Like the typical items, those that are both common in an aspect and particular to it."""
    if CATEGORY not in dataset.item_attributes:
        return [[] for _ in aspects.shares]
    names = pl.Series(dataset.item_attributes[CATEGORY].states)
    shares = aspects.item_factors.T @ dataset.item_states(CATEGORY)
    lifts = shares / np.maximum(np.average(shares, axis=0, weights=aspects.shares), 1e-30)
    typicality = shares * lifts * (shares >= LEAST_SHARE) * (lifts >= LEAST_LIFT)
    best = np.argsort(-typicality, kind="stable")[:, :TYPICAL_CATEGORIES]
    return [names[own[row[own] > 0]].to_list() for row, own in zip(typicality, best, strict=True)]
