"""Held-out events, seen from the data set that a model was fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from penchant.dataset.dataset import Dataset
from penchant.dataset.ids import ITEM, UNKNOWN, USER, stable_hash
from penchant.dataset.log import EventLog
from penchant.dataset.pairs import PURCHASES, find_pairs
from penchant.schemas.columns import RATING, USER_ID

OWNED = "owned"
LIKED = "liked"


@dataclass(frozen=True, eq=False)
class Holdout:
    pairs: pl.DataFrame
    """Netted pairs by user id, with `user_id` and `item_id`; `user` and `item`, the positions in
    the fitted data set or `UNKNOWN`; `owned`, if the pair is in it; and `liked`, null if unrated.
    """

    @classmethod
    def of(cls, events: Any, fitted_on: Dataset) -> "Holdout":
        return cls.of_log(EventLog.of(events), None, fitted_on)

    @classmethod
    def of_log(cls, log: EventLog, among: np.ndarray | None, fitted_on: Dataset) -> "Holdout":
        users, items, pairs = log.users, log.items, log.pairs(among).rechunk()
        scale = fitted_on.scale
        pairs = pairs.with_columns(
            users.at(pairs[USER]),
            items.at(pairs[ITEM]),
            pl.Series(USER, fitted_on.users.find(users.ids)[pairs[USER].to_numpy()]),
            pl.Series(ITEM, fitted_on.items.find(items.ids)[pairs[ITEM].to_numpy()]),
            (pl.col(RATING) >= scale.liked if scale else pl.lit(None, pl.Boolean)).alias(LIKED),
        )
        owned = (
            find_pairs(fitted_on.pairs, pairs[USER].to_numpy(), pairs[ITEM].to_numpy()) != UNKNOWN
        )
        return cls(pairs.with_columns(pl.Series(OWNED, owned)))

    @cached_property
    def relevant(self) -> pl.DataFrame:
        """What a list should hold: items new to the user, bought and not disliked."""
        return self.pairs.filter(~pl.col(OWNED) & pl.col(LIKED).fill_null(True))

    @cached_property
    def repeats(self) -> pl.DataFrame:
        """What a buy-again list should hold."""
        return self.pairs.filter(pl.col(OWNED) & (pl.col(PURCHASES) > 0))

    @cached_property
    def rated(self) -> pl.DataFrame:
        return self.pairs.drop_nulls(LIKED)

    def of_known_users(self) -> "Holdout":
        return replace(self, pairs=self.pairs.filter(pl.col(USER) != UNKNOWN))

    def sample(self, most_users: int, seed: int) -> "Holdout":
        user_ids = self.pairs[USER_ID].unique(maintain_order=True)
        chosen = user_ids.gather(
            np.argsort(stable_hash(user_ids, seed), kind="stable")[:most_users]
        )
        return replace(self, pairs=self.pairs.filter(pl.col(USER_ID).is_in(chosen.implode())))
