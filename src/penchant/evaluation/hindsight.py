"""The current version against tonight's data: what customers then bought, and what has changed."""

from typing import Any

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.dataset.pairs import LAST_AT, find_pairs
from penchant.evaluation.metrics import RANKING_METRICS, ranking_metrics
from penchant.schemas.columns import ITEM_ID, RATING, USER_ID


def hindsight(then: Dataset, lists: pl.LazyFrame, now: Dataset) -> dict[str, Any]:
    """`rewritten`, the share of the earlier history that is gone or changed, and `outcome`."""
    users = now.users.find(then.users.ids)[then.pairs[USER].to_numpy()]
    items = now.items.find(then.items.ids)[then.pairs[ITEM].to_numpy()]
    rows = find_pairs(now.pairs, users, items)
    is_new = np.ones(now.pairs.height, bool)
    is_new[rows[rows != UNKNOWN]] = False
    return {
        "rewritten": _rewritten(then, now, rows),
        "outcome": _outcome(lists, now.where(is_new)),
    }


def _rewritten(then: Dataset, now: Dataset, rows: np.ndarray) -> float:
    before, after = then.pairs[RATING].to_numpy(), now.pairs[RATING].to_numpy()[rows]
    changed = (rows == UNKNOWN) | (~np.isnan(before) & (before != after))
    counted = changed[~_aged_out(then, now)]
    return float(counted.mean()) if len(counted) else 1.0


def _aged_out(then: Dataset, now: Dataset) -> np.ndarray:
    """An export of the last so many days drops as many old days as it gains, and may."""
    if then.now is None or now.now is None:
        return np.zeros(then.pairs.height, bool)
    bought = pl.col(LAST_AT)
    is_old = (bought < now.pairs[LAST_AT].min()) & (bought <= bought.min() + (now.now - then.now))
    return then.pairs.select(is_old.fill_null(False)).to_series().to_numpy()


def _outcome(lists: pl.LazyFrame, since: Dataset) -> dict[str, float] | None:
    """For users who had a list and have since bought, and not disliked, something new."""
    bought = since.with_ids(since.pairs.filter(since.not_disliked).select(USER, ITEM))
    shown = lists.select(USER_ID, ITEM_ID, "rank").join(bought.lazy(), USER_ID, "semi").collect()
    scores = ranking_metrics(shown, bought.join(shown, USER_ID, "semi"))
    if scores.is_empty():
        return None
    return {"users": scores.height} | {
        name: float(scores[name].to_numpy().mean()) for name in RANKING_METRICS
    }
