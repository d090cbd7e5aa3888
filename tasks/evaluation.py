"""Scoring tonight's models on the test events, and the current version on what happened."""

from pathlib import Path
from typing import Any

from penchant.dataset import ITEM, Dataset
from penchant.dataset.pairs import LAST_AT
from penchant.evaluation.assessment import assess, value_of_unrated
from penchant.evaluation.hindsight import hindsight
from penchant.evaluation.tuning import Tuning
from penchant.lake.files import read_json, write_json, write_table
from penchant.lake.versions import Version
from penchant.schemas.columns import RATING
from penchant.schemas.settings import Settings
from penchant.tasks.data import Cuts
from penchant.tasks.models import Fitted
from penchant.tasks.stage import built, load_dataset, stage

METRICS = "metrics.json"
EVALUATED_LISTS = "lists.parquet"


@stage("evaluate", percent_done=65)
def evaluate(
    models: Fitted,
    tuning: Tuning,
    incumbent: tuple[Fitted, Tuning] | None,
    cuts: Cuts,
    settings: Settings,
) -> Path:
    def build(folder: Path) -> None:
        rival = incumbent[0].recommender(incumbent[1], settings) if incumbent else None
        found = assess(models.recommender(tuning, settings), cuts.test(), settings, rival)
        write_json(found.metrics | {"split": cuts.description()}, folder / METRICS)
        write_table(found.lists, folder / EVALUATED_LISTS)

    inputs = [models, tuning, incumbent, settings.lists, settings.evaluation]
    return built(settings, "evaluation", inputs, build)


@stage("measure unrated")
def measure_unrated(models: Fitted, cuts: Cuts, settings: Settings) -> dict[str, Any] | None:
    """What the unrated purchases added, where there are both kinds."""
    dataset, bmf = load_dataset(models.dataset), models.bmf
    if bmf is None or not dataset.pairs[RATING].has_nulls():
        return None

    def build(folder: Path) -> None:
        found = value_of_unrated(dataset, bmf, models.als, cuts.test(), settings)
        write_json(found, folder / METRICS)

    inputs = [bmf, models.als, settings.evaluation]
    return read_json(built(settings, "unrated", inputs, build) / METRICS)


@stage("score last lists")
def look_back(everything: Path, current: Version | None) -> dict[str, Any]:
    if current is None:
        return {"rewritten": 0.0, "outcome": None}
    then = Dataset.load(current.part("dataset"), [ITEM, RATING, LAST_AT])
    return hindsight(then, current.table("recommendations"), load_dataset(everything))
