"""Lists for any users, by one path for the nightly tables and for a single query."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset.ids import UNKNOWN, USER
from penchant.errors import InputError, UnknownNameError
from penchant.schemas.ids import Ids, as_ids
from penchant.schemas.lists import ListSettings
from penchant.serving.blend import Blend
from penchant.serving.blocks import distinct_ids, for_shoppers, in_blocks
from penchant.serving.bundle import Models
from penchant.serving.candidates import Candidates
from penchant.serving.catalogue import Catalogue
from penchant.serving.explanation import explanation
from penchant.serving.pairs import Pairs
from penchant.serving.reasons import reasons, repeat_reasons
from penchant.serving.rules import Rules
from penchant.serving.shoppers import Shoppers
from penchant.serving.signals import repeat_signals
from penchant.serving.similar import SimilarItems
from penchant.serving.weights import Signals

CANDIDATES_PER_ROW = 6
# Customers re-order if at least this share of them has bought some item twice.
LEAST_SHARE_REORDERING = 0.05


class Recommender:
    """Methods take ids of any type, or None for all, and give them back as text."""

    def __init__(
        self, models: Models, blend: Blend | None = None, settings: ListSettings | None = None
    ) -> None:
        self.models, self.blend = models, blend or Blend()
        self.catalogue = Catalogue.of(models)
        self._use(settings or ListSettings())

    def _use(self, settings: ListSettings) -> None:
        self.settings = settings
        self.rules = Rules.of(self.models.dataset, self.catalogue.sales, settings)
        self.candidates = Candidates(self.catalogue, self.rules)
        self.similar_items = SimilarItems(self.candidates)

    def under(self, settings: ListSettings) -> "Recommender":
        """The same recommender under other rules, without preparing the models again."""
        other = copy(self)
        other._use(settings)
        return other

    @property
    def eligible(self) -> pl.Series:
        """The ids of the items that the rules let a list hold."""
        return self.models.dataset.items.ids.filter(self.rules.eligible)

    @cached_property
    def customers_reorder(self) -> bool:
        dataset = self.models.dataset
        reordering = dataset.pairs[USER].filter(dataset.purchases.data > 1).n_unique()
        return bool(reordering >= LEAST_SHARE_REORDERING * np.count_nonzero(dataset.history_sizes))

    def recommend(self, user_ids: Ids = None, n: int | None = None) -> pl.DataFrame:
        """user_id, item_id, rank, score, reason, and `fallback` for users with no history."""
        return pl.concat(self.recommend_blocks(user_ids, n))

    def recommend_blocks(
        self, user_ids: Ids = None, n: int | None = None
    ) -> Iterator[pl.DataFrame]:
        return self._blocks(_lists, distinct_ids(user_ids, self.models.dataset.users), n)

    def recommend_from(
        self, events: Any = None, n: int | None = None, users: Any = None
    ) -> pl.DataFrame:
        """Lists for the users of new events or of a table of attributes, with no retraining."""
        shoppers = Shoppers.folded_in(self.models, events, users)
        return _lists(shoppers, self.candidates, self.blend, self._length(n))

    def buy_again(self, user_ids: Ids = None, n: int | None = None) -> pl.DataFrame:
        """user_id, item_id, rank, score, reason; no rows where customers don't re-order."""
        return pl.concat(self.buy_again_blocks(user_ids, n))

    def buy_again_blocks(
        self, user_ids: Ids = None, n: int | None = None
    ) -> Iterator[pl.DataFrame]:
        ids = distinct_ids(user_ids, self.models.dataset.users)
        return self._blocks(_buy_again, ids if self.customers_reorder else ids.clear(), n)

    def similar(self, item_ids: Ids = None, n: int | None = None) -> pl.DataFrame:
        """item_id, similar_item_id, rank, score, and `fallback` for items that are unknown."""
        ids, n = distinct_ids(item_ids, self.models.dataset.items), self._length(n)
        return pl.concat(in_blocks(self.similar_items.table, ids, CANDIDATES_PER_ROW * n, n))

    def explain(self, user_id: object, item_id: object) -> pl.DataFrame:
        """part, item_id, title, contribution: rows that sum to the item's score for the user."""
        item = self._known_item(item_id)
        shopper = Shoppers.named(self.models, as_ids([user_id]))
        pair = Pairs.grid(1, np.array([item]))
        contributions = self.blend.contributions(self.catalogue, shopper, pair)
        return explanation(self.catalogue, self.models.als, shopper, item, contributions)

    def _blocks(
        self, work: Callable[..., pl.DataFrame], ids: pl.Series, n: int | None
    ) -> Iterator[pl.DataFrame]:
        n, candidates = self._length(n), compute.share(self.candidates)
        return for_shoppers(
            work, self.models, ids, CANDIDATES_PER_ROW * n, candidates, self.blend, n
        )

    def _length(self, n: int | None) -> int:
        n = self.settings.length if n is None else n
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"The length of a list must be a whole number from 1, not {n!r}.")
        return min(int(n), len(self.rules.eligible))

    def _known_item(self, item_id: object) -> int:
        known = self.models.dataset.items
        ids = distinct_ids([item_id], known)
        (item,) = known.find(ids).tolist()
        if item == UNKNOWN:
            raise UnknownNameError.among("item", ids[0], known.ids)
        return item


def _lists(shoppers: Shoppers, candidates: Candidates, blend: Blend, n: int) -> pl.DataFrame:
    catalogue, pairs = candidates.catalogue, candidates.for_list(shoppers, n)
    contributions = blend.contributions(catalogue, shoppers, pairs)
    chosen, entries = candidates.rules.choose(
        pairs, _total(contributions, pairs), n, shoppers.history
    )
    if (entries == UNKNOWN).any():  # a refilled list holds items that were no candidates
        contributions = blend.contributions(catalogue, shoppers, chosen)
    else:
        contributions = {name: values[entries] for name, values in contributions.items()}
    scores = _total(contributions, chosen)
    lists, order = chosen.best(scores, n)
    return catalogue.table(
        shoppers.ids,
        lists,
        score=scores[order],
        reason=reasons(catalogue, shoppers, chosen, contributions).gather(order),
        fallback=lists.spread(shoppers.history.counts == 0),
    )


def _buy_again(shoppers: Shoppers, candidates: Candidates, blend: Blend, n: int) -> pl.DataFrame:
    catalogue, history = candidates.catalogue, shoppers.history
    scores = _total(blend.buy_again.contributions(repeat_signals(catalogue, shoppers)), history)
    wanted = candidates.may_reorder(shoppers)
    lists, entries = candidates.rules.choose(history, np.where(wanted, scores, -np.inf), n)
    reason = repeat_reasons(shoppers, entries)
    return catalogue.table(shoppers.ids, lists, score=scores[entries], reason=reason)


def _total(contributions: Signals, pairs: Pairs) -> np.ndarray:
    return sum(contributions.values(), np.zeros(len(pairs.items), np.float32))
