"""From the data set and the fitted factor models to the network's records and users' profiles."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse

from penchant.compute import serial_blas
from penchant.dataset import Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF
from penchant.preference import observations
from penchant.preference.catalogue import Catalogue, with_mean_row, with_unknown
from penchant.preference.categories import Categories
from penchant.preference.profiles import Profiles, basket_vectors, rating_vectors
from penchant.preference.shares import Shares
from penchant.preference.training import Training
from penchant.preference.variables import Layout, Variable
from penchant.schemas.columns import CATEGORY
from penchant.schemas.network import NetworkSettings


class Needs(NamedTuple):
    """Which fitted models `impute` reads."""

    bmf: bool
    aspects: bool
    als: bool


def needs(dataset: Dataset) -> Needs:
    has_ratings = dataset.scale is not None
    return Needs(has_ratings, CATEGORY not in dataset.item_attributes, not has_ratings)


@dataclass(frozen=True, eq=False)
class Imputation:
    training: Training
    profiles: Profiles

    def save(self, folder: Path) -> None:
        self.training.save(folder)
        self.profiles.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Training.load(folder), Profiles.load(folder))


def impute(
    dataset: Dataset,
    bmf: BiasedMF | None,
    aspects: AspectModel | None,
    als: ImplicitALS | None,
    settings: NetworkSettings,
    seed: int = 0,
) -> Imputation:
    """The models are fitted on this data set. Those that `needs` does not name are ignored."""
    for name, model in {"bmf": bmf, "aspects": aspects, "als": als}.items():
        if getattr(needs(dataset), name) and model is None:
            raise InputError(f"Preferences for this data need the fitted {name} model.")
    categories = _categories(dataset, aspects)
    if bmf and dataset.scale:
        profiles = _rating_profiles(dataset, categories, bmf, seed)
        seen = observations.of_ratings(dataset, categories, bmf, settings, seed)
    else:
        assert als
        profiles = _purchase_profiles(dataset, categories, als, seed)
        seen = observations.of_purchases(dataset, profiles, als, settings, seed)
    training = Training.of(dataset, categories, seen, settings, seed)
    return Imputation(training, _with_attributes(profiles, dataset, training.layout))


def _with_attributes(profiles: Profiles, dataset: Dataset, layout: Layout) -> Profiles:
    users = _codes(layout.users, dataset.user_table)
    items = _codes(layout.items, dataset.item_table)
    shares = profiles.catalogue.shares.with_segments(profiles.counts, users, layout.states)
    catalogue = replace(profiles.catalogue, codes=items, shares=shares)
    return replace(profiles, catalogue=catalogue, codes=users)


def _codes(variables: list[Variable], table: pl.DataFrame) -> dict[str, np.ndarray]:
    return {each.name: with_unknown(each.encode(table[each.source.name])) for each in variables}


def _categories(dataset: Dataset, aspects: AspectModel | None) -> Categories:
    """The items' own, or else each bought item's most probable aspect."""
    if CATEGORY in dataset.item_attributes:
        return Categories(dataset.item_attributes[CATEGORY].states, dataset.item_states(CATEGORY))
    assert aspects
    bought = np.flatnonzero(aspects.item_aspects != UNKNOWN).astype(np.int32)
    used, category = np.unique(aspects.item_aspects[bought], return_inverse=True)
    names = pl.Series(aspects.names(dataset)).gather(used).to_list()
    entries = np.ones(len(bought), np.float32), (bought, category.astype(np.int32))
    return Categories(names, scipy.sparse.csr_array(entries, (dataset.shape[1], len(names))))


def _rating_profiles(
    dataset: Dataset, categories: Categories, bmf: BiasedMF, seed: int
) -> Profiles:
    users = rating_vectors(bmf.user_biases, bmf.user_factors)
    items = np.column_stack(
        [bmf.mean + bmf.item_biases, np.ones(dataset.shape[1]), bmf.item_factors]
    )
    popularity = np.bincount(dataset.ratings.indices, minlength=dataset.shape[1])
    catalogue = Catalogue(
        dataset.items,
        categories,
        {},
        with_mean_row(items.astype(np.float32)),
        categories.means(items, popularity + 0.1),
        users.mean(axis=0, dtype=np.float64).astype(np.float32),
        Shares.of(dataset.purchases, categories, seed),
    )
    return Profiles.of(catalogue, dataset.users, {}, users, dataset.purchases, dataset.ratings)


def _purchase_profiles(
    dataset: Dataset, categories: Categories, als: ImplicitALS, seed: int
) -> Profiles:
    """A basket's vector times the inverse Gramian is ALS's solve for it, at even confidence."""
    users, items = basket_vectors(dataset.purchases, als), als.item_factors.astype(np.float64)
    buyers = np.count_nonzero(dataset.history_sizes)
    typical = users.sum(axis=0, dtype=np.float64) / buyers
    shares = Shares.of(dataset.purchases, categories, seed)
    with serial_blas():
        inverse = np.linalg.pinv(items.T @ items, rcond=1e-6, hermitian=True)
        predictors = categories.membership.T @ items @ inverse
        # ALS may predict next to nothing for a niche, which is no base for a multiple.
        everyone = np.maximum(predictors @ typical, shares.overall / 4)
    catalogue = Catalogue(
        dataset.items,
        categories,
        {},
        None,
        np.array(predictors / everyone[:, None], np.float32, order="C"),
        typical.astype(np.float32),
        shares,
    )
    return Profiles.of(catalogue, dataset.users, {}, users, dataset.purchases, dataset.ratings)
