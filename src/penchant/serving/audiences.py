"""Who is likeliest to buy from a selection of items.

A list compares items for one customer, but an audience compares customers, so how much they buy
counts too. The score adds their first purchases of chosen items to their re-orders of them.
"""

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset
from penchant.dataset.pairs import LAST_AT
from penchant.models.aspects import AspectModel
from penchant.schemas.columns import RATING
from penchant.serving.placement import Placement
from penchant.serving.shoppers import WEIGHT_IF_NOT_LIKED
from penchant.serving.trend import days_before

DAYS_TO_HALF_WEIGHT = 180
# What puts customers who have bought nothing in order.
LEAST_ACTIVITY = 0.1
# As how many of the customer's own purchases the aspects' forecast counts.
TRUST_IN_ASPECTS = 30
# Re-orders are forecast more surely than first purchases.
WEIGHT_OF_REORDERS = 3


def audience_table(dataset: Dataset, aspects: AspectModel, chosen: np.ndarray) -> pl.DataFrame:
    """Every customer in order of id: user_id, score (1 is the average) and bought_before."""
    users, items = dataset.pairs[USER].to_numpy(), dataset.pairs[ITEM].to_numpy()
    counts, is_chosen = dataset.purchases.data, chosen[items]

    def per_user(values: np.ndarray) -> np.ndarray:
        return np.bincount(users, values, dataset.shape[0])

    days = days_before(dataset.now, LAST_AT).fill_null(strategy="max").fill_null(0)
    weights = counts / (1 + dataset.pairs.select(days).to_series().to_numpy() / DAYS_TO_HALF_WEIGHT)
    activity = per_user(weights) + LEAST_ACTIVITY
    own = per_user(weights * is_chosen * _enjoyment(dataset))

    buyers = dataset.buyers()
    not_yet_owned = 1 - per_user(buyers[items] * is_chosen) / max(buyers[chosen].sum(), 1)
    forecast = _share_of_new_purchases(dataset, aspects, chosen, buyers > 0)
    taste = (own * not_yet_owned + TRUST_IN_ASPECTS * forecast) / (activity + TRUST_IN_ASPECTS)

    reordered = np.maximum(counts - 1, 0).sum(dtype=np.float64) / counts.sum(dtype=np.float64)
    score = (1 - reordered) * activity * taste + WEIGHT_OF_REORDERS * reordered * own
    return dataset.users.ids.to_frame().with_columns(
        score=pl.Series(score / (score.mean() or 1), dtype=pl.Float32),
        bought_before=per_user(counts * is_chosen).round().astype(np.int64),
    )


def _enjoyment(dataset: Dataset) -> np.ndarray:
    """For each pair, how much it speaks for buying more of the kind."""
    liked = dataset.scale.liked if dataset.scale else -np.inf
    return np.where(dataset.pairs[RATING].to_numpy() < liked, WEIGHT_IF_NOT_LIKED, 1)


def _share_of_new_purchases(
    dataset: Dataset, aspects: AspectModel, chosen: np.ndarray, is_sold: np.ndarray
) -> np.ndarray:
    """For each user, P(the item is a chosen one | they buy one that they don't own)."""
    factors, items = aspects.item_factors.copy(), dataset.item_table
    if not is_sold.all():
        placement = Placement.of(dataset.item_attributes, items.filter(is_sold), factors[is_sold])
        factors[~is_sold] = placement.vectors(items.filter(~is_sold)).clip(0)
    owned = dataset.purchases.astype(bool)

    def chance(of_items: np.ndarray) -> np.ndarray:
        left = of_items.sum(axis=0, dtype=np.float64) - owned @ of_items
        return np.einsum("uz,uz->u", aspects.user_factors, left).clip(0)

    return chance(factors * chosen[:, None]) / np.maximum(chance(factors), 1e-3)
