"""Records from events: one for each purchase and category, or for each user and category."""

from dataclasses import replace

import numpy as np
import polars as pl

from penchant.bayesnet import MISSING
from penchant.dataset import ITEM, USER, Attribute, Dataset
from penchant.models.als import ImplicitALS
from penchant.models.bmf import BiasedMF
from penchant.preference.categories import Categories
from penchant.preference.profiles import Profiles, basket_vectors
from penchant.preference.shares import halves, sample, some_buyers
from penchant.preference.training import Observations
from penchant.preference.variables import IMPUTED, OTHER_SHARE, Variable, ranges
from penchant.schemas.columns import RATING, SENTIMENT
from penchant.schemas.network import NetworkSettings

# Unrated purchases tell nothing of how ratings follow from the rest. At more than this share of
# the rated ones' weight, they would bend the latent towards explaining the imputed rating alone.
MOST_UNRATED_WEIGHT = 0.25
MOST_SENTIMENTS = 8
SHARE_EDGES = [0.5, 1.0, 2.0]
# A user's share in a category is clear, and counts in full, from this many purchases.
TELLING_PURCHASES = 10


def of_ratings(
    dataset: Dataset, categories: Categories, bmf: BiasedMF, settings: NetworkSettings, seed: int
) -> Observations:
    """A purchase of an item in n categories gives n records of weight 1/n."""
    assert dataset.scale
    is_rated = dataset.pairs[RATING].is_not_null().to_numpy()
    rated_rows, unrated_rows = np.flatnonzero(is_rated), np.flatnonzero(~is_rated)
    rated = sample(len(rated_rows), settings.most_events, seed)
    unrated = unrated_rows[sample(len(unrated_rows), settings.most_events, seed)]
    pairs = dataset.pairs.select(USER, ITEM, RATING, SENTIMENT)[
        np.append(rated_rows[rated], unrated)
    ]
    users, items = pairs[USER].to_numpy(), pairs[ITEM].to_numpy()
    guesses = bmf.score(users[len(rated) :], items[len(rated) :])
    guesses = np.append(bmf.out_of_sample[rated], guesses)
    weights = np.ones(pairs.height)
    weights[len(rated) :] = min(MOST_UNRATED_WEIGHT * len(rated) / max(len(unrated), 1), 1)

    imputed = Variable.binned(IMPUTED, guesses[: len(rated)], len(rated))
    rating = Variable.of_ratings(dataset.scale)
    outcomes = [rating, *_sentiment(pairs[SENTIMENT])]
    codes = {each.name: each.encode(pairs[each.name]) for each in outcomes}
    codes[IMPUTED] = imputed.encode(pl.Series(guesses))
    rows, category, share = categories.expand(items)
    floors = [dataset.scale.low, *(rating.source.edges or [])]
    return Observations(
        users[rows],
        items[rows],
        category,
        weights[rows] * share,
        {name: column[rows] for name, column in codes.items()},
        [imputed],
        outcomes,
        [floor >= dataset.scale.liked for floor in floors],
    )


def of_purchases(
    dataset: Dataset, profiles: Profiles, als: ImplicitALS, settings: NetworkSettings, seed: int
) -> Observations:
    """The evidence comes from one half of a user's history, and the outcome from the other."""
    catalogue = profiles.catalogue
    width = min(len(catalogue.categories), settings.most_categories)
    users = some_buyers(dataset.purchases, max(settings.most_events // width, 1), seed)
    first, second = halves(dataset.purchases[users], seed)
    one, other = (catalogue.categories.counts(each) for each in (first, second))
    half = replace(profiles, vectors=basket_vectors(first, als), counts=one)
    rows, categories = half.pairs(np.arange(len(users)), width)
    totals = other.sum(axis=1)[rows]
    outcome = Variable.plain(ranges(OTHER_SHARE, SHARE_EDGES))
    multiple = other[rows, categories] / (totals * catalogue.shares.overall[categories]).clip(1e-12)
    codes = {OTHER_SHARE: np.where(totals > 0, outcome.encode(pl.Series(multiple)), MISSING)}
    evidence = []
    for name, values in half.evidence(rows, categories).items():
        evidence.append(Variable.binned(name, values, len(rows)))
        codes[name] = evidence[-1].encode(pl.Series(values))
    weights = np.clip(totals / TELLING_PURCHASES, 0.01, 1).astype(np.float64)
    liking = [floor >= 1 for floor in (0, *SHARE_EDGES)]
    return Observations(users[rows], None, categories, weights, codes, evidence, [outcome], liking)


def _sentiment(values: pl.Series) -> list[Variable]:
    counts = values.drop_nulls().cast(pl.String).value_counts().sort(SENTIMENT)
    if counts.height < 2:
        return []
    source = Attribute(SENTIMENT, counts[SENTIMENT].to_list())
    return [
        Variable.pooled(
            SENTIMENT, source, counts["count"].to_numpy().astype(float), MOST_SENTIMENTS
        )
    ]
