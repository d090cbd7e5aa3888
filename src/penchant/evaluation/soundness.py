"""Checks that the published tables are fit to be read, whatever their accuracy."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
import polars.selectors as cs

from penchant.dataset import ITEM, USER, Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.dataset.pairs import find_pairs, totals_by
from penchant.schemas.columns import ITEM_ID, USER_ID
from penchant.schemas.settings import Settings

# With fewer evaluated rows left than this, their overlap with the published ones is noise.
LEAST_ROWS_COMPARED = 500


def faults(
    tables: Mapping[str, pl.LazyFrame],
    dataset: Dataset,
    eligible: np.ndarray,
    evaluated: pl.DataFrame,
    settings: Settings,
) -> Iterator[str]:
    """What is wrong with the output tables. `eligible` says which items a list may hold."""
    for name, table in tables.items():
        unusable = table.select(pl.sum_horizontal(~cs.float().is_finite().fill_null(False)).sum())
        if count := unusable.collect().item():
            yield f"{name} has {count:,} values that are not finite"
    if not eligible.any():
        yield "no item may be listed: all are unavailable or blocked"
    allowed = np.append(eligible, False)
    listed = {"recommendations": ITEM_ID, "buy_again": ITEM_ID, "similar_items": "similar_item_id"}
    for name, column in listed.items():
        ids = tables[name].select(pl.col(column).unique()).collect().to_series()
        if count := np.count_nonzero(~allowed[dataset.items.find(ids)]):
            yield f"{name} holds {count:,} excluded items"

    published = _positions(tables["recommendations"].select(USER_ID, ITEM_ID).collect(), dataset)
    if count := np.count_nonzero(_is_among(dataset.pairs, published)):
        yield f"{count:,} recommendations are of items that the user already has"
    if count := _short_lists(published, dataset, eligible, settings):
        yield f"{count:,} lists are shorter than they could be"

    still_open = _positions(
        evaluated.filter(~pl.col("fallback"), pl.col("rank") <= settings.lists.length), dataset
    )
    still_open = still_open.filter(
        allowed[still_open[ITEM].to_numpy()] & ~_is_among(dataset.pairs, still_open)
    )
    if still_open.height >= LEAST_ROWS_COMPARED:
        overlap = _is_among(published.sort(USER, ITEM), still_open).mean()
        if overlap < settings.gate.least_overlap:
            yield f"the lists keep only {overlap:.1%} of the evaluated ones (gate.least_overlap)"


def _positions(lists: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    return pl.DataFrame(
        {USER: dataset.users.find(lists[USER_ID]), ITEM: dataset.items.find(lists[ITEM_ID])}
    )


def _is_among(sorted_pairs: pl.DataFrame, pairs: pl.DataFrame) -> np.ndarray:
    return find_pairs(sorted_pairs, pairs[USER].to_numpy(), pairs[ITEM].to_numpy()) != UNKNOWN


def _short_lists(
    lists: pl.DataFrame, dataset: Dataset, eligible: np.ndarray, settings: Settings
) -> int:
    user_count = dataset.shape[0]
    users, items = (dataset.pairs[side].to_numpy() for side in (USER, ITEM))
    owned = totals_by(users, user_count, eligible[items])
    # Under a cap, only so many are certain: the rest depends on the mix of categories.
    length = min(settings.lists.length, settings.lists.most_per_category or settings.lists.length)
    rows = np.bincount(lists[USER].to_numpy() + 1, minlength=user_count + 1)[1:]
    return int(np.count_nonzero(rows < np.minimum(length, eligible.sum() - owned)))
