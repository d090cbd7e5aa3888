"""The preference model with the factor models that it needs, and its score on planted tastes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from penchant.dataset import Dataset
from penchant.evaluation.metrics import auc
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF
from penchant.preference import PreferenceModel, fit_preferences, needs
from penchant.schemas.network import NetworkSettings


class Fits(NamedTuple):
    bmf: BiasedMF | None
    aspects: AspectModel | None
    als: ImplicitALS | None
    model: PreferenceModel


def fit_all(dataset: Dataset, settings: NetworkSettings | None = None, seed: int = 0) -> Fits:
    kinds = zip((BiasedMF, AspectModel, ImplicitALS), needs(dataset), strict=True)
    models = [kind(seed=seed).fit(dataset) if needed else None for kind, needed in kinds]
    return Fits(*models, fit_preferences(dataset, *models, settings, seed))


def planted_auc(model: PreferenceModel, dataset: Dataset, tastes: pl.DataFrame) -> float:
    """How well `lift` ranks a user's planted categories: the mean for ten or more purchases."""
    table = model.table(np.flatnonzero(dataset.purchases.sum(axis=1) >= 10))
    table = table.join(tastes.with_columns(planted=True), on=["user_id", "category"], how="left")
    users = table.fill_null(False).partition_by("user_id")
    return float(
        np.mean([auc(each["planted"].to_numpy(), each["lift"].to_numpy()) for each in users])
    )
