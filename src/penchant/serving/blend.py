"""The weights of tonight's rankings, learned on validation and kept as plain data."""

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from penchant import compute
from penchant.dataset import ITEM, USER, Holdout, IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.schemas.columns import USER_ID
from penchant.schemas.lists import ListSettings
from penchant.serving.bundle import Models
from penchant.serving.candidates import Candidates
from penchant.serving.catalogue import Catalogue
from penchant.serving.pairs import Pairs
from penchant.serving.rules import Rules
from penchant.serving.shoppers import Shoppers
from penchant.serving.signals import repeat_signals, signals_of
from penchant.serving.trend import SELLING_NOW
from penchant.serving.weights import CUTOFF, Examples, Ranking, Signals, learn_ranking

MOST_USERS = 4000
USERS_PER_SHARD = 500

# What is selling now, tilted by what the network and the aspects make of a user's attributes.
NO_HISTORY = Ranking(
    weights={"popularity": 1, f"trend: {SELLING_NOW} days": 1, "preference": 1, "aspects": 1}
)


class Blend(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    new_items: Ranking = Ranking(
        weights={"als": 1, "recent taste": 0.2, "neighbours": 0.4, "bought next": 0.2, "rating": 1}
        | {"popularity": -0.1, "trend: 3 days": 0.2, "trend: 14 days": 1.2, "trend: 60 days": -1}
    )
    buy_again: Ranking = Ranking(
        weights={"frequency": 0.6, "als": 0.4, "recency: last bought": 0.2}
        | {"popularity": 0.1, "trend: 3 days": 0.3, "trend: 14 days": 0.8, "trend: 60 days": -0.7}
    )

    def contributions(self, catalogue: Catalogue, shoppers: Shoppers, pairs: Pairs) -> Signals:
        """What each signal adds to the score of each pair, as an item new to its user."""
        signals = signals_of(catalogue, shoppers, pairs)
        warm, has_history = self.new_items.contributions(signals), shoppers.history.counts > 0
        if has_history.all():
            return warm
        cold, is_warm = NO_HISTORY.contributions(signals), pairs.spread(has_history)
        return {
            name: np.where(is_warm, warm.get(name, 0), cold.get(name, 0))
            for name in signals
            if name in warm or name in cold
        }


def fit_blend(
    models: Models, validation: Holdout, settings: ListSettings | None = None, seed: int = 0
) -> Blend:
    """Learn the rankings from models that have not seen the validation events."""
    catalogue, default = Catalogue.of(models), Blend()
    rules = Rules.of(models.dataset, catalogue.sales, settings or ListSettings())
    candidates = Candidates(catalogue, rules)
    counts = np.append(models.dataset.history_sizes, 0)
    has_history = counts[validation.relevant[USER].to_numpy()] > 0
    lessons = {
        "new_items": (_new_items, validation.relevant.filter(has_history)),
        "buy_again": (_own_items, validation.repeats),
    }
    rankings = {}
    for name, (describe, bought) in lessons.items():
        sample = Holdout(bought).sample(MOST_USERS, seed).pairs
        if sample.is_empty():
            continue
        users = IdMap.of(sample[USER_ID])
        spans = compute.spans(len(users), USERS_PER_SHARD)
        blocks = compute.map(describe, [users.ids[span] for span in spans], models, candidates)
        examples = _examples(blocks, users.find(sample[USER_ID]), sample[ITEM].to_numpy())
        rankings[name] = learn_ranking(list(blocks[0][1]), examples, getattr(default, name), seed)
    return Blend(**rankings)


def _new_items(ids: pl.Series, models: Models, candidates: Candidates) -> tuple[Pairs, Signals]:
    shoppers = Shoppers.named(models, ids)
    pairs = candidates.for_list(shoppers, CUTOFF)
    return pairs, signals_of(candidates.catalogue, shoppers, pairs)


def _own_items(ids: pl.Series, models: Models, candidates: Candidates) -> tuple[Pairs, Signals]:
    shoppers = Shoppers.named(models, ids)
    keep = candidates.may_reorder(shoppers)
    signals = repeat_signals(candidates.catalogue, shoppers)
    return shoppers.history.where(keep), {name: values[keep] for name, values in signals.items()}


def _examples(blocks: list[tuple[Pairs, Signals]], rows: np.ndarray, items: np.ndarray) -> Examples:
    """The blocks as one, where the user of row `rows[k]` went on to buy `items[k]`."""
    pairs = Pairs.of(
        np.concatenate([pairs.counts for pairs, _ in blocks]),
        np.concatenate([pairs.items for pairs, _ in blocks]),
    )
    signals = np.hstack([list(signals.values()) for _, signals in blocks])
    bought = (rows.astype(np.int64) << 32 | items)[items != UNKNOWN]
    offered = pl.Series(pairs.keys)
    hits = offered.is_in(pl.Series(bought).implode()).to_numpy().astype(np.float32)
    return Examples(pairs, signals, hits, np.bincount(rows)).of_users(pairs.totals(hits) > 0)
