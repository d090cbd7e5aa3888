"""Bayesian biased matrix factorisation, with priors that know the purchases."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from penchant import compute
from penchant.compute import kernel
from penchant.dataset import Dataset, Events, IdMap, RatingScale
from penchant.dataset.frames import as_frame
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.lake.files import read_json, read_table, write_json, write_table
from penchant.models.arguments import checked, history, positions
from penchant.models.bmf_answers import Liking, NewUsers, fitted_row, with_strangers
from penchant.models.bmf_chain import effort, sample
from penchant.models.bmf_features import describe
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT
from penchant.models.tables import read_rows, write_rows
from penchant.models.vectors import LANES, LINE, full, load, padded, total
from penchant.schemas.bmf import BMFSettings
from penchant.schemas.columns import ITEM_ID, RATING, USER_ID

PAIRS_PER_SHARD = 1 << 18


class BiasedMF:
    """rating = mean + user bias + item bias + user factors · item factors.

    Keywords are the fields of `BMFSettings`. Where a method takes positions, `UNKNOWN` stands for
    a stranger.
    """

    users: IdMap
    items: IdMap
    scale: RatingScale
    mean: float
    out_of_sample: np.ndarray
    """For each of the data set's `ratings`, about what would have been predicted without it."""

    def __init__(self, *, seed: int = 0, **settings: Any) -> None:
        given = {name: value for name, value in settings.items() if value is not None}
        self.settings, self.seed = checked(BMFSettings, seed, **given), seed

    def fit(self, events: Events) -> Self:
        dataset = Dataset.of(events)
        ratings = dataset.ratings
        if not ratings.nnz:
            raise InputError("There are no ratings to learn from.")
        first = float(ratings.data[0])
        self.scale = dataset.scale or RatingScale(first, first, first, (first,))
        self.users, self.items = dataset.users, dataset.items
        self._rating_counts = np.diff(ratings.indptr)
        factors, sweeps = effort(ratings, self.settings)
        with compute.serial_blas():
            features = describe(dataset, self.settings.purchase_factors, self.seed)
            sampled = sample(ratings, features, factors, sweeps, self.settings.biases, self.seed)
            self._hold(*with_strangers(ratings, sampled, features))
            self._new_users = NewUsers.of(sampled, features, self._rating_counts > 0)
            self._liking = Liking.of(ratings.data, sampled, self.scale.liked)
        self.mean = sampled.mean
        self.out_of_sample = sampled.left_out.clip(self.scale.low, self.scale.high)
        return self

    def _hold(self, users: np.ndarray, items: np.ndarray) -> None:
        """Keep both sides' rows. The last of each, where `UNKNOWN` points, is the stranger's."""
        self._user_rows, self._item_rows = padded(users), padded(items)
        self.user_biases, self.item_biases = users[:-1, BIAS].copy(), items[:-1, BIAS].copy()
        self.user_factors = users[:-1, FACTORS:].copy()
        self.item_factors = items[:-1, FACTORS:].copy()

    def score(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        """The rating for each pair of positions."""
        return self._predicted(*self._pairs(users, items)).clip(self.scale.low, self.scale.high)

    def like_probability(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        """The chance of a rating of `scale.liked` or more, for each pair of positions."""
        users, items = self._pairs(users, items)
        weights = self._user_rows[:, WEIGHT][users] * self._item_rows[:, WEIGHT][items]
        return self._liking.probability(self._predicted(users, items), weights)

    def predict(self, pairs: Any) -> pl.DataFrame:
        """`user_id`, `item_id` and `rating` for each row of a frame with the first two."""
        table = as_frame(pairs, USER_ID, ITEM_ID).select(USER_ID, ITEM_ID)
        ratings = self.score(self.users.find(table[USER_ID]), self.items.find(table[ITEM_ID]))
        return table.with_columns(pl.Series(RATING, ratings))

    def fold_in(
        self, items: ArrayLike, ratings: ArrayLike | None = None
    ) -> tuple[float, np.ndarray]:
        """The bias and factors of a new user. A rating of NaN means bought but not rated."""
        bought, given = history(items, ratings, self.items, np.nan)
        if np.isinf(given).any():
            raise InputError("A rating is infinite.")
        known, is_rated = np.unique(bought[bought != UNKNOWN]), ~np.isnan(given)
        prior = self._new_users.prior_mean(known) if len(known) else self._strangers()[0][BIAS:]
        rated = self._item_rows[bought[is_rated], : self._width]
        row = fitted_row(prior, self._new_users.variances, rated, given[is_rated] - self.mean)
        return float(row[0]), row[1:].astype(np.float32)

    def _pairs(self, users: ArrayLike, items: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        users = positions(users, len(self.users), UNKNOWN)
        items = positions(items, len(self.items), UNKNOWN)
        if users.shape != items.shape:
            raise InputError(
                f"There are {users.size} users, but {items.size} items to pair them with."
            )
        return users, items

    def _predicted(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        spans = compute.spans(users.size, PAIRS_PER_SHARD) or [slice(0)]
        shards = [(users.ravel()[span], items.ravel()[span]) for span in spans]
        is_factor = (np.arange(self._user_rows.shape[1]) >= FACTORS).astype(np.float32)
        blocks = compute.map(
            _predict, shards, self._user_rows, self._item_rows, is_factor, self.mean
        )
        return np.concatenate(blocks).reshape(users.shape)

    @property
    def _width(self) -> int:
        return FACTORS + self.item_factors.shape[1]

    def _strangers(self) -> tuple[np.ndarray, np.ndarray]:
        return self._user_rows[-1, : self._width], self._item_rows[-1, : self._width]

    def save(self, folder: Path | str) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        users, items = (rows[:-1, : self._width] for rows in (self._user_rows, self._item_rows))
        loadings, *prior = self._new_users
        write_rows(folder / "users.parquet", self.users, row=users, ratings=self._rating_counts)
        write_rows(folder / "items.parquet", self.items, row=np.hstack([items, loadings]))
        raters = self.users.at(np.arange(len(self.users)).repeat(self._rating_counts))
        left_out = pl.DataFrame({USER_ID: raters, RATING: self.out_of_sample})
        write_table(left_out, folder / "out_of_sample.parquet")
        description = {
            "settings": self.settings,
            "seed": self.seed,
            "scale": self.scale,
            "mean": self.mean,
            "liking": self._liking,
            "strangers": [row.tolist() for row in self._strangers()],
            "prior": [array.tolist() for array in prior],
        }
        write_json(description, folder / "model.json")

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        stored = read_json(folder / "model.json")
        model = cls(seed=stored["seed"], **stored["settings"])
        model.mean, model._liking = stored["mean"], Liking(*stored["liking"])
        model.scale = RatingScale(**stored["scale"] | {"levels": tuple(stored["scale"]["levels"])})
        model.users, users = read_rows(folder / "users.parquet")
        model.items, items = read_rows(folder / "items.parquet")
        new_user, new_item = np.array(stored["strangers"], np.float32)
        item_rows, loadings = np.hsplit(items["row"], [len(new_item)])
        model._hold(np.vstack([users["row"], new_user]), np.vstack([item_rows, new_item]))
        model._new_users = NewUsers(loadings, *map(np.array, stored["prior"]))
        model._rating_counts = users["ratings"]
        left_out = read_table(folder / "out_of_sample.parquet", [RATING])
        model.out_of_sample = left_out[RATING].to_numpy()
        return model


@kernel
def _predict(
    pairs: tuple[np.ndarray, np.ndarray],
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    is_factor: np.ndarray,
    mean: float,
) -> np.ndarray:
    users, items = pairs
    tiles = len(is_factor) // LANES
    predicted = np.empty(len(users), np.float32)
    for pair in range(len(users)):
        user, item, products = user_rows[users[pair]], item_rows[items[pair]], full(0, LINE)
        for tile in range(tiles):
            products += (
                load(user, tile, LINE) * load(item, tile, LINE) * load(is_factor, tile, LINE)
            )
        predicted[pair] = mean + user[BIAS] + item[BIAS] + total(products)
    return predicted
