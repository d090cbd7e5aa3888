"""Tonight's models on the test events, beside the baselines."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset, Holdout
from penchant.dataset.holdout import LIKED
from penchant.evaluation import metrics
from penchant.evaluation.baselines import baseline_lists, most_frequent
from penchant.evaluation.factor_lists import factor_lists
from penchant.evaluation.scorecard import Scorecard, Scores
from penchant.models.als import ImplicitALS
from penchant.models.biases import Biases
from penchant.models.bmf import BiasedMF
from penchant.preference import forecasts
from penchant.schemas.columns import RATING, USER_ID
from penchant.schemas.settings import Settings
from penchant.serving.bundle import Models
from penchant.serving.recommender import Recommender

OURS = "Penchant"
INCUMBENT = "current settings"
BASELINES = ("popularity", "recent popularity", "item neighbours")


@dataclass(frozen=True)
class Assessment:
    metrics: dict[str, Any]
    lists: pl.DataFrame
    """The evaluated lists, which the gate compares with the published ones."""


def assess(
    recommender: Recommender, test: Holdout, settings: Settings, incumbent: Recommender | None
) -> Assessment:
    """`incumbent` has the current version's settings, fitted on the same events."""
    models, most_users = recommender.models, settings.evaluation.most_users
    card = Scorecard(models.dataset, settings.evaluation.resamples, settings.seed)
    relevant, repeats, rated, everything = (
        Holdout(pairs).sample(most_users, settings.seed)
        for pairs in (test.relevant, test.repeats, test.rated, test.pairs)
    )
    del test  # the samples are a small part of it
    users, catalogue_size = _users_of(relevant), len(recommender.eligible)
    lists = {OURS: recommender.recommend(users, metrics.CUTOFF)}
    if incumbent:
        lists[INCUMBENT] = incumbent.recommend(users, metrics.CUTOFF)
    lists |= baseline_lists(recommender, users, metrics.CUTOFF)
    found = {
        "lists": card.lists(lists, relevant.pairs, catalogue_size),
        "buy_again": _buy_again(card, recommender, repeats),
        "ratings": _ratings(card, models, rated.pairs),
        "probabilities": _probabilities(card, models, rated if models.bmf else everything),
    }
    return Assessment(found, lists[OURS])


def value_of_unrated(
    dataset: Dataset, bmf: Path, als: Path, test: Holdout, settings: Settings
) -> dict[str, Scores | None]:
    """The saved rating model and ALS, beside the same without the unrated purchases."""
    rated_only, seed = dataset.where(pl.col(RATING).is_not_null()), settings.seed
    card = Scorecard(dataset, settings.evaluation.resamples, seed)
    rated, relevant = (
        Holdout(pairs).of_known_users().sample(settings.evaluation.most_users, seed).pairs
        for pairs in (test.rated, test.relevant)
    )
    del test  # the samples are a small part of it
    users = relevant[USER].unique().sort().to_numpy()
    # Each model is let go before the next is made, because they are large.
    new_bmf = partial(BiasedMF, **settings.bmf.model_dump(), seed=seed)
    new_als = partial(ImplicitALS, **settings.als.model_dump(), seed=seed)
    predictions = {
        "with": _scores(BiasedMF.load(bmf), rated),
        "without": _scores(new_bmf().fit(rated_only), rated),
    }
    lists = {
        "with": factor_lists(ImplicitALS.load(als), dataset, users),
        "without": factor_lists(new_als().fit(rated_only), dataset, users),
    }
    return {
        "ratings": card.ratings(predictions, rated),
        "lists": card.lists(lists, relevant, dataset.shape[1]),
    }


def _users_of(held: Holdout) -> pl.Series:
    return held.pairs[USER_ID].unique(maintain_order=True)


def _scores(model: Any, pairs: pl.DataFrame) -> np.ndarray:
    return model.score(pairs[USER].to_numpy(), pairs[ITEM].to_numpy())


def _buy_again(card: Scorecard, recommender: Recommender, repeats: Holdout) -> Scores | None:
    if not recommender.customers_reorder:
        return None
    users = _users_of(repeats)
    lists = {
        OURS: recommender.buy_again(users, metrics.CUTOFF),
        "most frequent": most_frequent(recommender, users, metrics.CUTOFF),
    }
    return card.lists(lists, repeats.pairs, len(recommender.eligible))


def _ratings(card: Scorecard, models: Models, rated: pl.DataFrame) -> Scores | None:
    if not models.bmf:
        return None
    rivals = {OURS: models.bmf, "aspects": models.aspects, "biases": Biases().fit(models.dataset)}
    return card.ratings({name: _scores(model, rated) for name, model in rivals.items()}, rated)


def _probabilities(card: Scorecard, models: Models, held: Holdout) -> dict[str, Any]:
    """For a user and an item, and for the published table of users and categories."""
    assert models.preferences
    found = forecasts(models.preferences, held)
    pair, table = card.probabilities(*found.pair), card.probabilities(*found.table)
    if pair and models.bmf:
        pair["baseline_auc"] = metrics.auc(
            held.rated[LIKED].to_numpy(), _scores(models.bmf, held.rated)
        )
    if table:
        table["baseline_auc"] = metrics.auc(found.table.happened, found.baseline)
    return {"pair": pair, "table": table}
