"""Answers that no stored table holds, worked out from a version's models."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from penchant.dataset.frames import as_frame
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError, UnknownNameError
from penchant.lake.files import read_json
from penchant.lake.versions import Version
from penchant.schemas.columns import ITEM_ID, RATING, USER_ID
from penchant.schemas.lists import ListSettings
from penchant.serving.blend import Blend
from penchant.serving.bundle import Models
from penchant.serving.published import FALLBACK
from penchant.serving.questions import Narrowing, Probabilities
from penchant.serving.recommender import Recommender
from penchant.serving.selection import in_categories
from penchant.serving.shoppers import Shoppers

NARROWINGS_KEPT = 8


class Live:
    def __init__(self, version: Version) -> None:
        folder = version.verified()
        self.models = Models.load(folder)
        assert self.models.preferences
        self.dataset, self.network = self.models.dataset, self.models.preferences
        blend = Blend(**read_json(folder / "tuning.json")["blend"])
        rules = ListSettings(**version.manifest["settings"]["lists"])
        self._recommender = lru_cache(1)(lambda: Recommender(self.models, blend, rules))
        self._narrowed = lru_cache(NARROWINGS_KEPT)(self._narrow)

    def recommender(self, narrowing: Narrowing | None = None) -> Recommender:
        return self._narrowed(narrowing) if narrowing else self._recommender()

    def _narrow(self, narrowing: Narrowing) -> Recommender:
        """A query's rules come on top of the version's, so they let nothing back in."""
        recommender, ids = self._recommender(), self.dataset.items.ids
        rules, barred = recommender.settings, ids.is_in(narrowing.block).to_numpy()
        if narrowing.only is not None:
            barred = barred | ~ids.is_in(narrowing.only).to_numpy()
        if narrowing.categories:
            barred = barred | ~in_categories(self.models, narrowing.categories)
        block = rules.block.model_copy(update={"ids": [*rules.block.ids, *ids.filter(barred)]})
        caps = filter(None, (rules.most_per_category, narrowing.most_per_category))
        changes = {"block": block, "most_per_category": min(caps, default=None)}
        return recommender.under(rules.model_copy(update=changes))

    def predict(self, pairs: Any) -> pl.DataFrame:
        if isinstance(pairs, list | tuple) and all(
            isinstance(pair, list | tuple) for pair in pairs
        ):
            pairs = pl.DataFrame(pairs, [USER_ID, ITEM_ID], orient="row", strict=False)
        table = as_frame(pairs, USER_ID, ITEM_ID).select(USER_ID, ITEM_ID)
        users = self.dataset.users.find(table[USER_ID])
        items = self.dataset.items.find(table[ITEM_ID])
        bmf = self.models.bmf
        return table.with_columns(
            pl.lit(pl.Series(bmf.score(users, items)) if bmf else None, pl.Float32).alias(RATING),
            pl.Series("like_probability", self.network.like_probability(users, items)),
            pl.Series(FALLBACK, ~self._has_history(users) | (items == UNKNOWN)),
        )

    def typical_preferences(self, user_ids: pl.Series) -> pl.DataFrame:
        """For each of these unknown users, the rows of someone of whom nothing is known."""
        rows = self.network.table([UNKNOWN]).drop(USER_ID)
        table = user_ids.to_frame().join(rows, how="cross", maintain_order="left_right")
        return table.with_columns(pl.lit(True).alias(FALLBACK))

    def preferences_from(self, events: Any, attributes: Any) -> pl.DataFrame:
        shoppers = Shoppers.folded_in(self.models, events, attributes)
        tables = [
            model.table(position).with_columns(
                pl.lit(user_id).alias(USER_ID), pl.lit(bool(count == 0)).alias(FALLBACK)
            )
            for user_id, count, (model, position) in zip(
                shoppers.ids, shoppers.history.counts, shoppers.profiles, strict=True
            )
        ]
        return pl.concat(tables or [self.typical_preferences(shoppers.ids.alias(USER_ID))])

    def explain(self, user_ids: pl.Series, item_id: str) -> pl.DataFrame:
        rows = self.recommender().explain(user_ids.item(), item_id)
        is_new = not self._has_history(self.dataset.users.find(user_ids)).item()
        return rows.with_columns(pl.lit(is_new).alias(FALLBACK))

    def query(self, target: str, given: Mapping[str, object] | None) -> Probabilities:
        answer = self.network.query(target, given)
        return Probabilities(answer.probabilities, answer.error, answer.r_hat, answer.method)

    def require_attributes(self, attributes: Mapping[str, str]) -> None:
        """Folding in passes over what it does not know, which would hide a typing mistake."""
        known = self.dataset.user_attributes
        for name, value in attributes.items():
            if name not in known:
                raise UnknownNameError.among("customer column", name, known)
            if known[name].edges is None and value not in known[name].states:
                raise UnknownNameError.among(name, value, known[name].states)
            if known[name].edges is not None and not re.fullmatch(r"-?\d+(\.\d+)?", value):
                raise InputError(f"{name} is a number, not {value!r}.")

    def _has_history(self, users: np.ndarray) -> np.ndarray:
        starts = self.dataset.purchases.indptr
        return (users != UNKNOWN) & (starts[users + 1] > starts[users])
