"""A block of users as a ranking sees them, whether they were trained on or folded in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset, IdMap, RatingScale
from penchant.dataset.frames import as_catalogue, as_events
from penchant.dataset.ids import UNKNOWN
from penchant.dataset.pairs import FIRST_AT, LAST_AT, PURCHASES, UNDATED, net_pairs
from penchant.preference import PreferenceModel, for_newcomer
from penchant.schemas.columns import (
    EVENTS,
    ITEM_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    USER_ID,
    USERS,
    UTC_TIME,
)
from penchant.serving.bundle import Models
from penchant.serving.kernels import strictly_before
from penchant.serving.pairs import Pairs

WEIGHT_IF_NOT_LIKED = 0.3


@dataclass(frozen=True, eq=False)
class Shoppers:
    """It holds nothing of other users, so it can be sent to a worker."""

    ids: pl.Series
    scale: RatingScale | None
    is_dated: bool
    history: Pairs
    pairs: pl.DataFrame
    """The history in the columns of `Dataset.pairs`."""
    vectors: dict[str, np.ndarray]
    """For each factor model, users × factors."""

    profiles: list[tuple[PreferenceModel, np.ndarray]]
    """For each run of these users, a model of their preferences and their positions in it."""

    @classmethod
    def named(cls, models: Models, ids: pl.Series) -> "Shoppers":
        """An id that the models don't know is a user with no history."""
        return cls.at(models, ids, models.dataset.users.find(ids))

    @classmethod
    def at(cls, models: Models, ids: pl.Series, users: np.ndarray) -> "Shoppers":
        """`named`, for ids whose positions are known."""
        dataset = models.dataset
        history, pairs = _stored_history(dataset, users)
        own = np.where(users == UNKNOWN, UNKNOWN, np.arange(len(users)))
        profiles = [(models.preferences.of_users(users), own)] if models.preferences else []
        vectors = _stored_vectors(models, users)
        if (idle := (history.counts == 0) & (users != UNKNOWN)).any():
            table = dataset.user_table[users[idle]]
            vectors["aspects"][idle] = models.aspects_by_attributes(table)
        is_dated = bool(dataset.now)
        return cls(ids, dataset.scale, is_dated, history, pairs.drop(SENTIMENT), vectors, profiles)

    @classmethod
    def folded_in(cls, models: Models, events: Any, attributes: Any = None) -> "Shoppers":
        """The users of some events and of a table of attributes, on top of what is stored."""
        log = as_events(EVENTS.to_frame() if events is None else events)
        if models.dataset.scale:
            models.dataset.scale.require(log[RATING].to_numpy())
        table = _as_attributes(attributes, models.dataset)
        users = IdMap.of(log[USER_ID], table[USER_ID])
        stored = models.dataset.users.find(users.ids)
        pairs = _with_events(models.dataset, users, stored, log)
        counts = np.bincount(pairs[USER].to_numpy(), minlength=len(users))
        history, vectors = Pairs.of(counts, pairs[ITEM].to_numpy()), _stored_vectors(models, stored)
        scale, is_dated = models.dataset.scale, bool(models.dataset.now)
        shoppers = cls(users.ids, scale, is_dated, history, pairs, vectors, [])
        given = table.rows_by_key(USER_ID, named=True, unique=True)
        for row, (user_id, user) in enumerate(zip(users.ids, stored.tolist(), strict=True)):
            known = {} if user == UNKNOWN else models.dataset.user_table.row(user, named=True)
            shoppers._fold_in(models, row, known | given.get(user_id, {}))
        return shoppers

    def _fold_in(self, models: Models, row: int, attributes: dict[str, Any]) -> None:
        own = slice(*self.history.indptr[row : row + 2])
        items, counts, ratings = self.history.items[own], self.purchases[own], self.ratings[own]
        self.vectors["als"][row] = models.als.fold_in(items, counts)
        self.vectors["aspects"][row] = models.aspects.fold_in(items, ratings)
        if attributes and not len(items):
            self.vectors["aspects"][row] = models.aspects_by_attributes(pl.DataFrame([attributes]))
        if models.bmf:
            bias, factors = models.bmf.fold_in(items, ratings)
            self.vectors["rating"][row] = [models.bmf.mean + bias, 1, *factors]
        if models.preferences:
            facts = self.ids[row], attributes, items, counts, ratings
            profile = for_newcomer(models.preferences, *facts, bmf=models.bmf, als=models.als)
            self.profiles.append((profile, np.array([0 if len(items) or attributes else UNKNOWN])))

    def lifts(self, pairs: Pairs) -> np.ndarray:
        """The user's lift in the item's categories; 1 for a user of whom nothing is known."""
        lifts, start = np.ones(len(pairs.items), np.float32), 0
        for model, positions in self.profiles:
            bounds = pairs.indptr[start : start + len(positions) + 1]
            own, users = slice(bounds[0], bounds[-1]), np.repeat(positions, np.diff(bounds))
            lifts[own] = np.where(users == UNKNOWN, 1, model.item_lift(users, pairs.items[own]))
            start += len(positions)
        return lifts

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
        scale = self.scale
        return self.ratings < (min(scale.liked, (scale.low + scale.high) / 2) if scale else -np.inf)

    @cached_property
    def weights(self) -> dict[str, np.ndarray]:
        """For each signal that counts votes, each past item's share of its user's votes."""
        scale = self.scale
        not_liked = self.ratings < (scale.liked if scale else -np.inf)
        weights = {"neighbours": np.where(not_liked, WEIGHT_IF_NOT_LIKED, 1)}
        if self.is_dated:
            weights["bought next"] = (1 + self.later_purchases / 5) ** -2
            weights["bought next: long run"] = 1 / (1 + self.later_purchases / 5)
        return {
            name: (each / self.history.spread(self.history.totals(each))).astype(np.float32)
            for name, each in weights.items()
        }

    @cached_property
    def later_purchases(self) -> np.ndarray:
        """Beside the history: how many of the user's items came later, with ties counting half."""
        moments = self.pairs[LAST_AT].to_physical().fill_null(UNDATED).to_numpy(writable=True)
        # One sort of the whole block is faster than one for each user.
        order, history = np.argsort(moments), self.history
        earlier, later = (
            strictly_before(each.copy(), history.rows, moments, history.row_count)
            for each in (order, order[::-1])
        )
        return (history.spread(history.counts) - 1 + later - earlier) / 2


def _as_attributes(frame: Any, dataset: Dataset) -> pl.DataFrame:
    """A users table. Text where a number belongs counts as missing, as an unseen value does."""
    table, known = as_catalogue(frame, USERS), dataset.user_attributes
    numbers = [name for name in table.columns if name in known and known[name].edges is not None]
    return table.with_columns(pl.col(numbers).cast(pl.Float64, strict=False).fill_nan(None))


def _stored_vectors(models: Models, users: np.ndarray) -> dict[str, np.ndarray]:
    vectors = {"als": models.als.user_factors[users], "aspects": models.aspects.user_factors[users]}
    vectors["als"][users == UNKNOWN] = 0
    vectors["aspects"][users == UNKNOWN] = models.aspects.shares
    return vectors | ({"rating": models.rating_vectors[users]} if models.bmf else {})


def _stored_history(dataset: Dataset, users: np.ndarray) -> tuple[Pairs, pl.DataFrame]:
    indptr, items = dataset.purchases.indptr, dataset.purchases.indices
    counts = np.where(users == UNKNOWN, 0, indptr[users + 1] - indptr[users])
    entries = np.arange(counts.sum()) + np.repeat(indptr[users] - counts.cumsum() + counts, counts)
    return Pairs.of(counts, items[entries]), dataset.pairs[entries]


def _with_events(
    dataset: Dataset, users: IdMap, positions: np.ndarray, log: pl.DataFrame
) -> pl.DataFrame:
    """The users' pairs, by their rows. Items that the models have never seen tell nothing."""
    log = log.with_columns(
        pl.Series(USER, users.find(log[USER_ID])),
        pl.Series(ITEM, dataset.items.find(log[ITEM_ID])),
        pl.col(TIMESTAMP).fill_null(pl.lit(dataset.now, UTC_TIME)),
    )
    log = log.filter(pl.col(ITEM) != UNKNOWN)
    history, stored = _stored_history(dataset, positions)
    stored = stored.with_columns(pl.Series(USER, history.rows))
    if (is_return := log[QUANTITY] < 0).any():
        returned = log.filter(is_return)
        earlier = _as_log(stored.join(returned, [USER, ITEM], "semi"))
        log = pl.concat([earlier, log], how="diagonal_relaxed")
        stored = stored.join(returned, [USER, ITEM], "anti")
    new = net_pairs(log).drop(SENTIMENT)
    if stored.is_empty():
        return new
    both = pl.concat([stored.drop(SENTIMENT), new], how="vertical_relaxed")
    merged = both.group_by(USER, ITEM).agg(
        pl.col(RATING).drop_nulls().last(),
        pl.col(PURCHASES, QUANTITY).sum(),
        pl.col(FIRST_AT).min(),
        pl.col(LAST_AT).max(),
    )
    return merged.sort(USER, ITEM)


def _as_log(pairs: pl.DataFrame) -> pl.DataFrame:
    """Events that net to these pairs, with each one's purchases equal in size and evenly spaced."""
    count, first, last = pl.col(PURCHASES).clip(1), pl.col(FIRST_AT), pl.col(LAST_AT)
    way = pl.col("turn") / (count - 1).clip(1)
    return (
        pairs.with_columns(turn=pl.int_ranges(count))
        .explode("turn")
        .select(
            USER,
            ITEM,
            RATING,
            pl.col(SENTIMENT).cast(pl.String),
            pl.col(QUANTITY).cast(pl.Float64) / count,
            (first + (last - first) * way).alias(TIMESTAMP),
        )
    )
