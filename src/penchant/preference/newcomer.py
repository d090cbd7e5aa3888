"""Preferences of someone whom the model was not fitted on."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
import scipy.sparse
from numpy.typing import ArrayLike

from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models.als import ImplicitALS
from penchant.models.arguments import history
from penchant.models.bmf import BiasedMF
from penchant.preference.model import PreferenceModel
from penchant.preference.profiles import Profiles, basket_vectors, rating_vectors
from penchant.preference.variables import Variable
from penchant.schemas.columns import USER_ID


def for_newcomer(
    model: PreferenceModel,
    user_id: str,
    attributes: Mapping[str, object] | None = None,
    items: ArrayLike = (),
    counts: ArrayLike | None = None,
    ratings: ArrayLike | None = None,
    *,
    bmf: BiasedMF | None = None,
    als: ImplicitALS | None = None,
) -> PreferenceModel:
    """The same model with this one user, at position 0.

    `items` are positions, and a NaN rating is none. Folding them in takes the BMF or,
    without ratings, ALS. Attributes and values that the network does not know are passed over.
    """
    catalogue = model.profiles.catalogue
    bought, times = history(items, counts, catalogue.items, 1.0)
    _, stars = history(items, ratings, catalogue.items, np.nan)
    known = bought != UNKNOWN
    bought, times, stars = bought[known], times[known], stars[known]

    def row(values: np.ndarray) -> scipy.sparse.csr_array:
        kept = ~np.isnan(values)
        entries = values[kept], bought[kept], [0, kept.sum()]
        return scipy.sparse.csr_array(entries, (1, len(catalogue.items)))

    if not len(bought):
        vectors = catalogue.typical_user[None]
    elif model.has_ratings and bmf:
        bias, factors = bmf.fold_in(bought, stars)
        vectors = rating_vectors(np.array([bias]), factors[None])
    elif als and not model.has_ratings:
        vectors = basket_vectors(row(times), als)
    else:
        raise InputError(f"Folding in needs the {'bmf' if model.has_ratings else 'als'} model.")
    codes = {each.name: _code(each, attributes or {}) for each in model.layout.users}
    users = IdMap(pl.Series(USER_ID, [user_id], pl.String))
    profiles = Profiles.of(catalogue, users, codes, vectors, row(times), row(stars))
    return replace(model, profiles=profiles)


def _code(variable: Variable, attributes: Mapping[str, object]) -> np.ndarray:
    value = attributes.get(variable.source.name)
    if isinstance(value, list):
        return variable.encode(pl.Series([value], dtype=pl.List(pl.String), strict=False))
    state = None if value is None else variable.state_of(value)
    return np.array(
        [variable.states.index(state) if state in variable.states else UNKNOWN], np.int16
    )
