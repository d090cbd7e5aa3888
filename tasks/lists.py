"""The output tables, written in blocks of bounded memory."""

from pathlib import Path

import polars as pl

from penchant.evaluation.tuning import Tuning
from penchant.lake.files import write_blocks
from penchant.operations.plan import Plan
from penchant.schemas.outputs import OUTPUTS
from penchant.schemas.settings import Settings
from penchant.tasks.models import Fitted
from penchant.tasks.stage import built, stage


@stage("recommend", percent_done=90)
def recommend(models: Fitted, tuning: Tuning, plan: Plan, settings: Settings) -> Path:
    def build(folder: Path) -> None:
        recommender = models.recommender(tuning, settings)
        preferences = recommender.models.preferences
        assert preferences
        tables = {
            "recommendations": recommender.recommend_blocks(),
            "buy_again": recommender.buy_again_blocks(),
            "preferences": preferences.tables(),
            "similar_items": [recommender.similar()],
        }
        newest_event = plan.quality.profile.last_event
        stamp = {"version": pl.lit(plan.version), "data_through": pl.lit(newest_event)}
        for name, blocks in tables.items():
            stamped = (block.with_columns(**stamp) for block in blocks)
            write_blocks(stamped, OUTPUTS[name], folder / f"{name}.parquet")

    return built(settings, "outputs", [models, tuning, settings.lists, plan.version], build)
