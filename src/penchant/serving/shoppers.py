"""A block of users as a ranking sees them, whether they were trained on or folded in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset, IdMap
from penchant.dataset.frames import as_events
from penchant.dataset.ids import UNKNOWN
from penchant.dataset.pairs import FIRST_AT, LAST_AT, PURCHASES, net_pairs
from penchant.schemas.columns import ITEM_ID, QUANTITY, RATING, TIMESTAMP, USER_ID, UTC_TIME
from penchant.serving.bundle import Models
from penchant.serving.pairs import Pairs

WEIGHT_IF_NOT_LIKED = 0.3


@dataclass(frozen=True, eq=False)
class Shoppers:
    models: Models
    ids: pl.Series
    history: Pairs
    pairs: pl.DataFrame
    """The history in the columns of `Dataset.pairs`."""
    vectors: dict[str, np.ndarray]
    """For each factor model, users × factors."""

    @classmethod
    def named(cls, models: Models, ids: pl.Series) -> "Shoppers":
        return cls.of(models, ids, models.dataset.users.find(ids))

    @classmethod
    def of(cls, models: Models, ids: pl.Series, users: np.ndarray) -> "Shoppers":
        """Users by position. An `UNKNOWN` one has no history."""
        history, pairs = _stored_history(models.dataset, users)
        vectors = {
            "als": models.als.user_factors[users],
            "aspects": models.aspects.user_factors[users],
        }
        if models.bmf:
            vectors["rating"] = models.rating_vectors[users]
        vectors["als"][users == UNKNOWN] = 0
        vectors["aspects"][users == UNKNOWN] = models.aspects.shares
        return cls(models, ids.alias(USER_ID), history, pairs, vectors)

    @classmethod
    def folded_in(cls, models: Models, events: Any) -> "Shoppers":
        """The users of these events, which come on top of any stored history of theirs."""
        log = as_events(events)
        users = IdMap.of(log[USER_ID])
        pairs = _with_events(models.dataset, users, log)
        counts = np.bincount(pairs[USER].to_numpy(), minlength=len(users))
        history = Pairs.of(counts, pairs[ITEM].to_numpy())
        vectors = cls.of(models, users.ids, np.full(len(users), UNKNOWN)).vectors
        shoppers = cls(models, users.ids, history, pairs, vectors)
        for row in np.flatnonzero(counts):
            own = slice(*history.indptr[row : row + 2])
            items, ratings = history.items[own], shoppers.ratings[own]
            vectors["als"][row] = models.als.fold_in(items, shoppers.purchases[own])
            vectors["aspects"][row] = models.aspects.fold_in(items, ratings)
            if models.bmf:
                bias, factors = models.bmf.fold_in(items, ratings)
                vectors["rating"][row] = [models.bmf.mean + bias, 1, *factors]
        return shoppers

    def table(self, lists: Pairs, **columns: Any) -> pl.DataFrame:
        """A list for each of these users, as user_id, item_id, rank and the given columns."""
        users, items = self.ids.gather(lists.rows), self.models.dataset.items.at(lists.items)
        return pl.DataFrame({USER_ID: users, ITEM_ID: items, "rank": lists.ranks, **columns})

    @cached_property
    def purchases(self) -> np.ndarray:
        """Beside the history: how often each item was bought. A review stands for once."""
        counts = self.pairs[PURCHASES].to_numpy()
        return np.where(counts > 0, counts, 1).astype(np.float32)

    @cached_property
    def ratings(self) -> np.ndarray:
        return self.pairs[RATING].to_numpy()

    @cached_property
    def disliked(self) -> np.ndarray:
        """Beside the history: whether it was rated in the lower half of the scale."""
        scale = self.models.dataset.scale
        return self.ratings < (min(scale.liked, (scale.low + scale.high) / 2) if scale else -np.inf)

    @cached_property
    def weights(self) -> dict[str, np.ndarray]:
        """For each table of neighbours, each past item's share of its user's votes."""
        scale = self.models.dataset.scale
        not_liked = self.ratings < (scale.liked if scale else -np.inf)
        weights = {"neighbours": np.where(not_liked, WEIGHT_IF_NOT_LIKED, 1)}
        if self.models.dataset.now:
            weights["bought next"] = (1 + self.later_purchases / 5) ** -2
        return {
            name: (each / self.history.spread(self.history.totals(each))).astype(np.float32)
            for name, each in weights.items()
        }

    @cached_property
    def later_purchases(self) -> np.ndarray:
        """Beside the history: how many of the user's items came later, with ties counting half."""
        moment = self.pairs[LAST_AT].to_physical().fill_null(np.iinfo(np.int64).min)
        # One ranking of the whole block, by user and then by time, is faster than one per user.
        keys = self.history.rows.astype(np.int64) << 32 | moment.rank("dense").to_numpy()
        return self.history.spread(self.history.indptr[1:]) - pl.Series(keys).rank().to_numpy()


def _stored_history(dataset: Dataset, users: np.ndarray) -> tuple[Pairs, pl.DataFrame]:
    indptr, items = dataset.purchases.indptr, dataset.purchases.indices
    counts = np.where(users == UNKNOWN, 0, indptr[users + 1] - indptr[users])
    entries = np.arange(counts.sum()) + np.repeat(indptr[users] - counts.cumsum() + counts, counts)
    return Pairs.of(counts, items[entries]), dataset.pairs[entries]


def _with_events(dataset: Dataset, users: IdMap, log: pl.DataFrame) -> pl.DataFrame:
    """The users' pairs, by their rows. Items that the models have never seen tell nothing."""
    log = log.with_columns(
        pl.Series(USER, users.find(log[USER_ID])),
        pl.Series(ITEM, dataset.items.find(log[ITEM_ID])),
        pl.col(TIMESTAMP).fill_null(pl.lit(dataset.now, UTC_TIME)),
    )
    new = net_pairs(log.filter(pl.col(ITEM) != UNKNOWN))
    history, stored = _stored_history(dataset, dataset.users.find(users.ids))
    if stored.is_empty():
        return new
    both = pl.concat(
        [stored.with_columns(pl.Series(USER, history.rows)), new], how="vertical_relaxed"
    )
    merged = both.group_by(USER, ITEM).agg(
        pl.col(RATING).drop_nulls().last(),
        pl.col(PURCHASES, QUANTITY).sum(),
        pl.col(FIRST_AT).min(),
        pl.col(LAST_AT).max(),
    )
    return merged.sort(USER, ITEM)
