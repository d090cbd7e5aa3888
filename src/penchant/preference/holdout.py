"""The model's probabilities beside held-out outcomes, to calibrate them and to judge them."""

from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from penchant.dataset import ITEM, USER, Holdout
from penchant.dataset.holdout import LIKED
from penchant.dataset.ids import UNKNOWN
from penchant.dataset.pairs import PURCHASES
from penchant.preference.calibration import Calibration, Weights
from penchant.preference.model import PreferenceModel
from penchant.preference.observations import TELLING_PURCHASES
from penchant.preference.profiles import dots
from penchant.preference.shares import sample
from penchant.preference.variables import SHARE

MOST_OUTCOMES = 300_000


class Forecast(NamedTuple):
    happened: np.ndarray
    probability: np.ndarray
    users: np.ndarray
    """The position of the user behind each entry."""


class Forecasts(NamedTuple):
    pair: Forecast
    """Whether each held-out rating is a liking. Empty without ratings."""
    table: Forecast
    """The same for each category of the item, for users who have a history. Without ratings:
    whether the user's held-out purchases lean to the category more than everyone's do."""
    baseline: np.ndarray
    """A score beside `table`: the BMF's category mean, or the user's past share over everyone's."""


def forecasts(model: PreferenceModel, holdout: Holdout) -> Forecasts:
    users, items, liked = _ratings(holdout)
    pair = Forecast(liked, model.like_probability(users, items), users)
    users, categories, happened = _category_outcomes(model, holdout)
    baseline = _baseline(model, users, categories)
    return Forecasts(
        pair, Forecast(happened, model.probability(users, categories), users), baseline
    )


def calibrate(model: PreferenceModel, validation: Holdout) -> Calibration:
    """Fit on events that the model has not seen. With none, nothing is changed."""
    weights = {}
    users, items, liked = _ratings(validation)
    if model.has_ratings and len(users):
        weights["pair"] = Weights.fit(model.pair_odds(users, items), liked)
    users, categories, happened = _category_outcomes(model, validation)
    if len(users):
        weights["table"] = Weights.fit(model.table_odds(users, categories), happened)
    return Calibration(**weights)


def _baseline(model: PreferenceModel, users: np.ndarray, categories: np.ndarray) -> np.ndarray:
    items = model.profiles.catalogue.item_vectors
    if items is None:
        return model.profiles.evidence(users, categories)[SHARE]
    whole = np.diff(model.categories.membership.indptr)  # an item counts once in each category
    return dots(
        model.profiles.vectors, users, model.categories.means(items[:-1], whole), categories
    )


def _ratings(holdout: Holdout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rated = holdout.rated.select(USER, ITEM, LIKED)[sample(holdout.rated.height, MOST_OUTCOMES, 0)]
    return rated[USER].to_numpy(), rated[ITEM].to_numpy(), rated[LIKED].to_numpy().astype(bool)


def _category_outcomes(
    model: PreferenceModel, holdout: Holdout
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not model.has_ratings:
        return _leanings(model, holdout)
    users, items, liked = _ratings(holdout)
    rows, categories, _ = model.categories.expand(items)
    kept = (categories != UNKNOWN) & (model.profiles.totals[users[rows]] > 0)
    return users[rows[kept]], categories[kept], liked[rows[kept]]


def _leanings(
    model: PreferenceModel, holdout: Holdout
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the users who bought enough to show a leaning, or else the half who bought most."""
    catalogue = model.profiles.catalogue
    pairs = holdout.pairs.filter(pl.col(USER) != UNKNOWN, pl.col(ITEM) != UNKNOWN)
    entries = pairs[PURCHASES].to_numpy().clip(1), (pairs[USER].to_numpy(), pairs[ITEM].to_numpy())
    purchases = scipy.sparse.csr_array(entries, (len(model.users), len(catalogue.items)))
    counts = model.categories.counts(purchases)
    totals = counts.sum(axis=1)
    users = np.flatnonzero((totals > 0) & (model.profiles.totals[:-1] > 0))
    if not len(users):
        return users, users, np.empty(0, bool)
    users = users[totals[users] >= min(TELLING_PURCHASES, np.median(totals[users]))]
    width = min(len(model.categories), model.posterior.settings.most_categories)
    users, categories = model.profiles.pairs(
        users[sample(len(users), MOST_OUTCOMES // width, 0)], width
    )
    return (
        users,
        categories,
        counts[users, categories] > totals[users] * catalogue.shares.overall[categories],
    )
