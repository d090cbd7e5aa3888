"""Fitting the models of ratings and purchases."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from penchant.evaluation.tuning import Tuning
from penchant.lake.versions import Version
from penchant.models import AspectModel, BiasedMF, ImplicitALS
from penchant.models.neighbours import ItemNeighbours
from penchant.schemas.settings import Settings
from penchant.serving.bundle import Models
from penchant.serving.recommender import Recommender
from penchant.tasks.stage import load_dataset, log, saved, stage


class Fitted(NamedTuple):
    """The folders of one data set and of the models fitted on it."""

    dataset: Path
    als: Path
    aspects: Path
    neighbours: Path
    bmf: Path | None
    preferences: Path

    def load(self, tuning: Tuning) -> Models:
        models = Models.from_folders(load_dataset(self.dataset), *self[1:])
        assert models.preferences
        return replace(models, preferences=models.preferences.calibrated(tuning.calibration))

    def recommender(self, tuning: Tuning, settings: Settings) -> Recommender:
        return Recommender(self.load(tuning), tuning.blend, settings.lists)


@stage("train BMF")
def train_bmf(events: Path, settings: Settings) -> Path | None:
    if load_dataset(events).scale is None:
        log.info("  There are no ratings that differ, so the rating model is skipped.")
        return None
    model = BiasedMF(**settings.bmf.model_dump(), seed=settings.seed)
    return saved(settings, "bmf", [events, settings.bmf], lambda: model.fit(load_dataset(events)))


@stage("train aspect model")
def train_aspects(events: Path, settings: Settings) -> Path:
    model = AspectModel(**settings.aspects.model_dump(exclude_none=True), seed=settings.seed)
    return saved(
        settings, "aspects", [events, settings.aspects], lambda: model.fit(load_dataset(events))
    )


@stage("train ALS")
def train_als(events: Path, settings: Settings) -> Path:
    model = ImplicitALS(**settings.als.model_dump(exclude_none=True), seed=settings.seed)
    return saved(settings, "als", [events, settings.als], lambda: model.fit(load_dataset(events)))


@stage("find neighbours")
def find_neighbours(events: Path, settings: Settings) -> Path:
    return saved(
        settings, "neighbours", [events], lambda: ItemNeighbours().fit(load_dataset(events))
    )


@stage("match segments")
def match_segments(models: Fitted, current: Version | None, settings: Settings) -> Fitted:
    """Give each aspect the number of the current version's segment that it continues."""
    if current is None:
        return models

    def make() -> AspectModel:
        previous = AspectModel.load(current.part("aspects"))
        return AspectModel.load(models.aspects).numbered_like(previous)

    return models._replace(
        aspects=saved(settings, "segments", [models.aspects, current.name], make)
    )
