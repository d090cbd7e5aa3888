"""The aspect model (Hofmann; Oi): soft segments learned from rated and unrated purchases."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from penchant import compute
from penchant.dataset import Dataset, Events, IdMap
from penchant.dataset.frames import as_frame
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.lake.files import read_json, write_json
from penchant.models import aspects_labels as labels
from penchant.models.arguments import checked, history, positions
from penchant.models.aspects_em import FLOOR, Estimator
from penchant.models.aspects_evidence import Material, RatingLevels
from penchant.models.tables import read_rows, write_rows
from penchant.schemas.aspects import AspectSettings
from penchant.schemas.columns import ITEM_ID, RATING, TITLE, USER_ID

LITERAL: dict[str, Any] = {
    "unrated_weight": 1,
    "smoothing": 0,
    "tempering": 1,
    "offsets": False,
    "cap_accounts": False,
    "random_start": True,
    "iterations": 10_000,
    "tolerance": 1e-5,
}
"""The keywords that give the paper's model."""

PAIRS_AT_ONCE = 1 << 14


class AspectModel:
    """Each purchase comes from one aspect z, which draws the item and, if there is one, the rating.

    The keywords are those of `AspectSettings`. Aspects are in order of size.
    """

    users: IdMap
    items: IdMap
    user_factors: np.ndarray
    """P(z|u)."""
    item_factors: np.ndarray
    """P(i|z)."""
    shares: np.ndarray
    """P(z)."""
    rating_probabilities: np.ndarray
    """P(r|z), with a row for each of `levels`."""
    item_aspects: np.ndarray
    """Each item's most probable aspect, or `UNKNOWN` if it was never bought."""
    numbers: np.ndarray
    """What each aspect is called in tables and reports, from 1."""
    duplicates: list[tuple[int, int]]
    """Pairs of aspects that the purchases cannot tell apart: a sign that fewer would do."""
    objective: list[float]
    """What EM maximises, at the beginning of each iteration."""

    def __init__(
        self,
        aspects: int = 16,
        unrated_weight: float = 1,
        smoothing: float = 1,
        tempering: float = 0.85,
        offsets: bool = True,
        cap_accounts: bool = True,
        random_start: bool = False,
        iterations: int = 100,
        tolerance: float = 1e-5,
        seed: int = 0,
    ) -> None:
        self.settings = checked(
            AspectSettings,
            seed,
            aspects=aspects,
            unrated_weight=unrated_weight,
            smoothing=smoothing,
            tempering=tempering,
            offsets=offsets,
            cap_accounts=cap_accounts,
            random_start=random_start,
            iterations=iterations,
            tolerance=tolerance,
        )
        self.aspects, self.seed = int(aspects), seed
        self._rules = Estimator(
            unrated_weight, smoothing / aspects, tempering, int(iterations), tolerance
        )

    def fit(self, events: Events) -> Self:
        dataset = Dataset.of(events)
        self.fit_material(Material(dataset, self.settings, self.seed))
        joint = self.item_factors * self.shares.astype(np.float32)
        of_items = joint / joint.sum(axis=1, keepdims=True)
        self.duplicates = labels.duplicate_pairs(dataset.purchases, self.user_factors, of_items)
        return self

    def fit_material(self, material: Material) -> Self:
        """`fit` without `duplicates`, for searches that try many settings on the same data."""
        self.users, self.items, self._ratings = material.users, material.items, material.ratings
        counts, self.objective = self._estimator.run(
            material.purchases, material.start(self.aspects)
        )
        sizes = counts.items.sum(axis=0, dtype=np.float64)
        order = np.argsort(-sizes, kind="stable")
        users, items, levels = (np.take(table, order, axis=1) for table in counts)
        self.shares = sizes[order] / sizes.sum()
        self.user_factors = users / users.sum(axis=1, keepdims=True)
        self.user_factors[material.activity == 0] = self.shares
        self.item_factors = items / sizes[order].astype(np.float32)
        self.rating_probabilities = levels / levels.sum(axis=0)
        likeliest = items.argmax(axis=1).astype(np.int32)
        self.item_aspects = np.where(material.buyers, likeliest, UNKNOWN)
        self.numbers = np.arange(1, self.aspects + 1, dtype=np.int32)
        return self

    @property
    def _estimator(self) -> Estimator:
        """With no ratings there is nothing to weigh the unrated purchases against."""
        return self._rules if len(self.levels) else replace(self._rules, unrated_weight=1)

    @property
    def levels(self) -> np.ndarray:
        """The values of r, if any. With offsets, they are ratings net of the user's and item's."""
        return self._ratings.values

    def score(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        """E[r | u, i] for pairs of positions, either of which may be `UNKNOWN`."""
        if self._ratings.bounds is None:
            raise InputError("The model was fitted without ratings, so it predicts none.")
        users = positions(users, len(self.users), lowest=UNKNOWN)
        items = positions(items, len(self.items), lowest=UNKNOWN)
        means = (self.levels[:, None] * self.rating_probabilities).sum(axis=0)
        expected = np.append(self._ratings.user_offsets, 0)[users]
        expected += np.append(self._ratings.item_offsets, 0)[items]
        for span in compute.spans(len(users), PAIRS_AT_ONCE):
            user, item = users[span], items[span]
            joint = np.where((user == UNKNOWN)[:, None], self.shares, self.user_factors[user])
            joint *= np.where((item == UNKNOWN)[:, None], 1, self.item_factors[item])
            # Unsmoothed, a user and an item may share no aspect; the floor must not choose one.
            joint[joint.sum(axis=1) < 2 * FLOOR] = self.shares
            expected[span] += (joint * means).sum(axis=1) / joint.sum(axis=1)
        return expected.clip(*self._ratings.bounds).astype(np.float32)

    def predict(self, pairs: Any) -> pl.DataFrame:
        """`user_id`, `item_id` and the expected `rating`, for a frame of ids."""
        table = as_frame(pairs, USER_ID, ITEM_ID).select(USER_ID, ITEM_ID)
        ratings = self.score(self.users.find(table[USER_ID]), self.items.find(table[ITEM_ID]))
        return table.with_columns(pl.Series(RATING, ratings))

    def fold_in(self, items: ArrayLike, ratings: ArrayLike | None = None) -> np.ndarray:
        """P(z|u) of a user who bought the items at these positions; a NaN rating is none."""
        bought, given = history(items, ratings, self.items, default=np.nan)
        bought, given = bought[bought != UNKNOWN], given[bought != UNKNOWN]
        if not len(bought):
            return self.shares.astype(np.float32)
        levels = self._ratings.of_new_user(bought, given, self.rating_probabilities @ self.shares)
        by_level = np.vstack([np.ones(self.aspects), self.rating_probabilities])
        return self._estimator.fold_in(self.item_factors[bought] * by_level[levels], levels)

    def typical_items(self, aspect: int, n: int = 10) -> np.ndarray:
        """Positions of the items that are common in an aspect and particular to it."""
        return labels.typical_items(self.item_factors, self.shares, aspect, n)

    def names(self, dataset: Dataset) -> list[str]:
        """A different name for each aspect, from its typical items' titles or else their ids."""
        titles = []
        for aspect in range(self.aspects):
            typical = self.items.at(self.typical_items(aspect)).to_frame()
            rows = typical.join(dataset.item_table, ITEM_ID, "left", maintain_order="left")
            titles.append(rows[TITLE].fill_null(rows[ITEM_ID]))
        return labels.distinct_names(titles)

    def numbered_like(self, previous: "AspectModel") -> Self:
        """This model, with each aspect that continues one of `previous` under that one's number."""
        model = copy.copy(self)
        model.numbers = labels.inherited_numbers(
            self.items, self.item_factors, previous.items, previous.item_factors, previous.numbers
        )
        return model

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        ratings = self._ratings
        write_rows(
            folder / "users.parquet",
            self.users,
            factors=self.user_factors,
            offset=ratings.user_offsets,
        )
        write_rows(
            folder / "items.parquet",
            self.items,
            factors=self.item_factors,
            offset=ratings.item_offsets,
            aspect=self.item_aspects,
        )
        description = {
            "settings": self.settings.model_dump() | {"seed": self.seed},
            "numbers": self.numbers.tolist(),
            "duplicates": self.duplicates,
            "shares": self.shares.tolist(),
            "levels": self.levels.tolist(),
            "bounds": ratings.bounds,
            "rating_probabilities": self.rating_probabilities.tolist(),
            "objective": self.objective,
        }
        write_json(description, folder / "model.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_json(folder / "model.json")
        model = cls(**saved["settings"])
        model.users, users = read_rows(folder / "users.parquet")
        model.items, items = read_rows(folder / "items.parquet")
        model.user_factors, model.item_factors = users["factors"], items["factors"]
        model.item_aspects, model.numbers = items["aspect"], np.array(saved["numbers"], np.int32)
        model.shares, model.objective = np.array(saved["shares"]), saved["objective"]
        model.duplicates = [(first, second) for first, second in saved["duplicates"]]
        model.rating_probabilities = np.reshape(saved["rating_probabilities"], (-1, model.aspects))
        model._ratings = RatingLevels(
            np.array(saved["levels"]), users["offset"], items["offset"], saved["bounds"]
        )
        return model
