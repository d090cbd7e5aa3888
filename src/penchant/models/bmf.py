"""Bayesian biased matrix factorisation, with priors that know the purchases."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import expit

from penchant import compute
from penchant.compute import kernel
from penchant.dataset import Dataset, Events, RatingScale
from penchant.dataset.frames import as_frame
from penchant.errors import InputError
from penchant.lake.files import read_json, read_table, write_json, write_table
from penchant.models.bmf_chain import sample
from penchant.models.bmf_features import activity, describe
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT
from penchant.models.tables import read_rows, write_rows
from penchant.schemas.bmf import BMFSettings
from penchant.schemas.columns import ITEM_ID, RATING, USER_ID


class BiasedMF:
    def __init__(self, *, seed: int = 0, **settings: Any) -> None:
        self.settings, self.seed = BMFSettings(**settings), seed

    def fit(self, events: Events) -> Self:
        dataset = Dataset.of(events)
        ratings, settings = dataset.ratings, self.settings
        if not ratings.nnz:
            raise InputError("There are no ratings to learn from.")
        only = float(ratings.data[0])
        self.users, self.items = dataset.users, dataset.items
        self.scale = dataset.scale or RatingScale(only, only, only, (only,))
        with compute.serial_blas():
            features = describe(
                dataset,
                32 if settings.purchase_factors is None else settings.purchase_factors,
                self.seed,
            )
            self.mean, self.noise, users, items, guesses, weights = sample(
                ratings,
                features,
                30 if settings.factors is None else settings.factors,
                settings.sweeps or 60,
                settings.biases,
                self.seed,
            )
            rank = features.loadings.shape[1]
            self._pull = features.loadings @ users.coefficients[:rank]
        self._activity = users.coefficients[rank : rank + 2]
        self._base = (
            features.users[:, rank + 2 :].mean(0) @ users.coefficients[rank + 2 : -1]
            + users.coefficients[-1]
        )
        self._variances = users.variances
        self._users, self._items = (np.vstack([s.state, s.state.mean(0)]) for s in (users, items))
        self._rated = np.diff(ratings.indptr)
        self.out_of_sample = guesses.clip(self.scale.low, self.scale.high).astype(np.float32)
        return self

    user_biases = property(lambda self: self._users[:-1, BIAS].copy())
    item_biases = property(lambda self: self._items[:-1, BIAS].copy())
    user_factors = property(lambda self: self._users[:-1, FACTORS:].copy())
    item_factors = property(lambda self: self._items[:-1, FACTORS:].copy())

    def _raw(self, users, items):
        return _score(
            np.array(users, np.int32), np.array(items, np.int32), self._users, self._items
        ) + np.float32(self.mean)

    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._raw(users, items).clip(self.scale.low, self.scale.high)

    def like_probability(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        below = max(
            [each for each in self.scale.levels if each < self.scale.liked],
            default=self.scale.liked - 1,
        )
        z = (self._raw(users, items) - (below + self.scale.liked) / 2) * np.sqrt(
            self._users[users, 0] * self._items[items, 0] / (self.noise + 1e-9)
        )
        return expit(1.6 * z).astype(np.float32)

    def predict(self, pairs: Any) -> pl.DataFrame:
        table = as_frame(pairs, USER_ID, ITEM_ID).select(USER_ID, ITEM_ID)
        scores = self.score(self.users.find(table[USER_ID]), self.items.find(table[ITEM_ID]))
        return table.with_columns(pl.Series(RATING, scores))

    def fold_in(self, items, ratings):
        items, ratings = np.asarray(items, np.int64), np.asarray(ratings, float)
        prior = (
            self._base
            + activity(np.array([len(items)]))[0] @ self._activity
            + self._pull[items].sum(0) / max(len(items), 1) ** 0.5
        )[BIAS:]
        rated = self._items[items[~np.isnan(ratings)]].astype(float)
        design = np.c_[np.ones(len(rated)), rated[:, FACTORS:]]
        surprise = ratings[~np.isnan(ratings)] - self.mean - rated[:, BIAS] - design @ prior
        gain = self._variances[BIAS:, None] * design.T * rated[:, WEIGHT]
        row = (
            prior
            + np.linalg.solve(
                gain @ design + (self.noise + 1e-9) * np.eye(len(prior)), gain @ surprise
            )
        ).astype(np.float32)
        return float(row[0]), row[1:]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_rows(folder / "users.parquet", self.users, state=self._users[:-1], rated=self._rated)
        write_rows(folder / "items.parquet", self.items, state=self._items[:-1], pull=self._pull)
        raters = self.users.at(np.arange(len(self.users)).repeat(self._rated))
        write_table(
            pl.DataFrame({USER_ID: raters, RATING: self.out_of_sample}),
            folder / "out_of_sample.parquet",
        )
        write_json(
            dict(
                settings=self.settings,
                seed=self.seed,
                scale=self.scale,
                mean=self.mean,
                noise=self.noise,
                arrays={n: getattr(self, n).tolist() for n in ("_activity", "_base", "_variances")},
            ),
            folder / "model.json",
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_json(folder / "model.json")
        model = cls(seed=stored["seed"], **stored["settings"])
        model.mean, model.noise = stored["mean"], stored["noise"]
        model.scale = RatingScale(**stored["scale"] | {"levels": tuple(stored["scale"]["levels"])})
        for name, each in stored["arrays"].items():
            setattr(model, name, np.array(each))
        model.users, users = read_rows(folder / "users.parquet")
        model.items, items = read_rows(folder / "items.parquet")
        model._users, model._items = (
            np.vstack([s["state"], s["state"].mean(0)]) for s in (users, items)
        )
        model._rated, model._pull = users["rated"], items["pull"]
        model.out_of_sample = read_table(folder / "out_of_sample.parquet", [RATING])[
            RATING
        ].to_numpy()
        return model


@kernel
def _score(users, items, user_rows, item_rows):
    scores = np.empty(len(users), np.float32)
    for pair in range(len(users)):
        user, item = user_rows[users[pair]], item_rows[items[pair]]
        total = user[BIAS] + item[BIAS]
        for k in range(FACTORS, len(user)):
            total += user[k] * item[k]
        scores[pair] = total
    return scores
