"""Simple lists that the blend has to beat, under the same rules and in the same shape."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from penchant.dataset import Dataset
from penchant.dataset.pairs import LAST_AT
from penchant.schemas.ids import Ids
from penchant.serving.blocks import distinct_ids, in_blocks
from penchant.serving.candidates import Candidates
from penchant.serving.pairs import Pairs
from penchant.serving.recommender import Recommender
from penchant.serving.shoppers import Shoppers
from penchant.serving.trend import SELLING_NOW, days_before

# So that a cap per category leaves enough, a list is picked from this many times its length.
DEPTH = 5


def baseline_lists(recommender: Recommender, user_ids: Ids, n: int = 10) -> dict[str, pl.DataFrame]:
    """user_id, item_id and rank from each baseline. Recent popularity needs timestamps.

    A model that has nothing to say about a user gives them what is selling now.
    """
    candidates, dataset = recommender.candidates, recommender.models.dataset
    weights = {"popularity": pl.lit(1, pl.Float32)}
    if dataset.now:
        weights["recent popularity"] = 0.5 ** (days_before(dataset.now, LAST_AT) / SELLING_NOW)
    baselines = {
        name: partial(_best_sellers, _ordered_by(candidates, dataset, weight))
        for name, weight in weights.items()
    }
    for name, source in {
        "item neighbours": "neighbours",
        "ALS": "als",
        "aspects": "aspects",
    }.items():
        baselines[name] = partial(_alone, candidates, source)
    return {name: _table(each, recommender, user_ids, n) for name, each in baselines.items()}


def most_frequent(recommender: Recommender, user_ids: Ids, n: int = 10) -> pl.DataFrame:
    """The baseline for buy-again: each customer's most frequent items."""
    return _table(partial(_most_frequent, recommender.candidates), recommender, user_ids, n)


Baseline = Callable[[Shoppers, int], Pairs]


def _table(baseline: Baseline, recommender: Recommender, user_ids: Ids, n: int) -> pl.DataFrame:
    ids = distinct_ids(user_ids, recommender.models.dataset.users)
    return pl.concat(in_blocks(_block, ids, DEPTH * n, baseline, recommender, n))


def _block(ids: pl.Series, baseline: Baseline, recommender: Recommender, n: int) -> pl.DataFrame:
    shoppers = Shoppers.named(recommender.models, ids)
    return recommender.catalogue.table(ids, baseline(shoppers, n))


def _ordered_by(candidates: Candidates, dataset: Dataset, weight: pl.Expr) -> Candidates:
    """With best sellers in order of their weighted buyers, counting only those who liked them."""
    weights = (
        dataset.pairs.select(weight.fill_null(0) * dataset.not_disliked).to_series().to_numpy()
    )
    buyers = dataset.buyers(weights)
    eligible = candidates.rules.best_sellers
    best_sellers = eligible[np.argsort(-buyers[eligible], kind="stable")]
    return replace(candidates, rules=replace(candidates.rules, best_sellers=best_sellers))


def _best_sellers(candidates: Candidates, shoppers: Shoppers, n: int) -> Pairs:
    nothing = np.empty((len(shoppers.ids), 0), np.int32)
    ranked = candidates.with_best_sellers([nothing], shoppers.history, DEPTH * n)
    return candidates.rules.choose(ranked, -ranked.ranks, n, shoppers.history)[0]


def _alone(candidates: Candidates, source: str, shoppers: Shoppers, n: int) -> Pairs:
    proposals = candidates.proposed_by(source, shoppers, DEPTH * n)
    is_meant = (proposals >= 0) & (shoppers.history.counts > 0)[:, None]
    ranked = Pairs.of(is_meant.sum(axis=1), proposals[is_meant])
    return candidates.rules.choose(ranked, -ranked.ranks, n, shoppers.history)[0]


def _most_frequent(candidates: Candidates, shoppers: Shoppers, n: int) -> Pairs:
    """Ties go to the item bought last, and then to what is selling now."""
    history = shoppers.history
    selling = candidates.catalogue.sales.selling_now[history.items]
    order = np.lexsort((-selling, shoppers.later_purchases, -shoppers.purchases, history.rows))
    wanted = candidates.may_reorder(shoppers)[order]
    ranked = Pairs(history.indptr, history.items[order]).where(wanted)
    return candidates.rules.choose(ranked, -ranked.ranks, n)[0]
