"""What speaks for and against an item, for a user.

A signal depends on the pair alone, never on the other candidates, so an item has one score in
lists, explanations and audiences. Zero is neutral, and each is free of the models' own scale, so
that weights learned on one fit hold for the next.
"""

import numpy as np
import polars as pl

from penchant.dataset.pairs import FIRST_AT, LAST_AT
from penchant.schemas.columns import QUANTITY
from penchant.serving.catalogue import Catalogue
from penchant.serving.kernels import dots, votes_for
from penchant.serving.pairs import Pairs
from penchant.serving.shoppers import Shoppers
from penchant.serving.trend import days_before
from penchant.serving.weights import Signals, part_of

# Votes count on a log scale from about a thirtieth of a typical similarity.
VOTE_SCALE = 30


def signals_of(catalogue: Catalogue, shoppers: Shoppers, pairs: Pairs) -> Signals:
    signals = {name: values.take(pairs.items) for name, values in catalogue.signals.items()}
    signals |= _tastes(catalogue, shoppers, pairs)
    for name, weights in shoppers.weights.items():
        source = part_of(name)
        votes = votes_for(*pairs, *shoppers.history, weights, *catalogue.links[source])
        signals[name] = np.log1p(votes * (VOTE_SCALE / catalogue.typical_similarity[source]))
    return signals


def repeat_signals(catalogue: Catalogue, shoppers: Shoppers) -> Signals:
    """For every item in each user's history."""
    history, now = shoppers.history, catalogue.now
    units = shoppers.pairs[QUANTITY].to_numpy()
    signals = {name: values[history.items] for name, values in catalogue.signals.items()}
    signals |= _tastes(catalogue, shoppers, history) | {
        "frequency": np.log(shoppers.purchases),
        "quantity": np.log1p(np.maximum(units, 0) / shoppers.purchases),
        "reorder rate": np.log(catalogue.sales.reorder_rate[history.items] + 0.01),
    }
    if now:
        ages = shoppers.pairs.select(days_before(now, FIRST_AT), days_before(now, LAST_AT))
        first, last = ages.select(pl.all().fill_null(365)).to_numpy().T
        signals |= {
            "recency: last bought": -np.log1p(last / 30),
            "recency: first bought": -np.log1p(first / 30),
            "recency: later purchases": -np.log1p(shoppers.later_purchases / 5),
            "recency: just bought": -np.exp2(-last / 7),
        }
    return {name: values.astype(np.float32) for name, values in signals.items()}


def recent_pulls(catalogue: Catalogue, item_factors: np.ndarray) -> np.ndarray:
    """To first order, the ALS factors of a user who had bought nothing but this."""
    spread = catalogue.als_spread
    return item_factors / (spread + spread.mean() / 4 + 1e-20)


def _tastes(catalogue: Catalogue, shoppers: Shoppers, pairs: Pairs) -> Signals:
    """The signals of the factor models and the network."""
    users, items = shoppers.vectors, catalogue.vectors
    chance = dots(*pairs, users["aspects"], items["aspects"])
    floor = 0.01 / len(items["aspects"])
    signals = {
        "als": _standard_score(catalogue, users["als"], pairs),
        "aspects": np.log((chance + floor) / (catalogue.aspect_average[pairs.items] + floor)),
    }
    if catalogue.now:
        latest = shoppers.history.matrix(shoppers.weights["bought next"], len(items["als"]))
        factors = recent_pulls(catalogue, latest @ items["als"])
        signals["recent taste"] = _standard_score(catalogue, factors, pairs)
    if "rating" in items and (scale := catalogue.scale):
        margin = dots(*pairs, users["rating"], items["rating"]) - scale.liked
        log_odds = np.clip(1 + margin * (8 / (scale.high - scale.low)), -30, 30)
        signals["rating"] = np.log(2 / (1 + np.exp(-log_odds)))
    if shoppers.profiles:
        signals["preference"] = np.log(0.95 * shoppers.lifts(pairs) + 0.05)
    return signals


def _standard_score(catalogue: Catalogue, factors: np.ndarray, pairs: Pairs) -> np.ndarray:
    """The ALS score over its spread across that user's items, on a log scale where large."""
    spread = np.sqrt((np.square(factors) * catalogue.als_spread).sum(axis=1, keepdims=True))
    return np.arcsinh(dots(*pairs, factors / (spread + 1e-20), catalogue.vectors["als"]))
