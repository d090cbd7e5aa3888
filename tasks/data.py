"""From the exports to the cuts of data that the models are fitted on."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from penchant import intake
from penchant.dataset import Dataset, Holdout
from penchant.dataset.log import EventLog
from penchant.dataset.split import TEST, VALIDATION, Parts, split_log
from penchant.intake.validation import QUALITY
from penchant.lake import Lake
from penchant.lake.files import read_json, read_table, write_json, write_table
from penchant.lake.versions import Version
from penchant.schemas.columns import ITEM_ID, USER_ID
from penchant.schemas.settings import Settings
from penchant.serving.rules import check_rules
from penchant.tasks import artifacts
from penchant.tasks.stage import built, noted, saved, stage

PAIRS = "pairs.parquet"
SPLIT = "split.json"


class Cuts(NamedTuple):
    train: Path
    before_test: Path
    everything: Path
    after_train: Path
    after_validation: Path

    def description(self) -> dict[str, Any]:
        return read_json(self.after_train / SPLIT)

    def validation(self) -> Holdout:
        return Holdout(read_table(self.after_train / PAIRS))

    def test(self) -> Holdout:
        return Holdout(read_table(self.after_validation / PAIRS))


@stage("ingest", percent_done=5)
def ingest(settings: Settings) -> Path:
    lake = Lake.at(settings.lake)
    ingested = intake.ingest(settings, lake)
    for folder in intake.raw_folders(ingested, lake):
        noted(folder)
    return noted(ingested)


@stage("validate", percent_done=10)
def validate(ingested: Path, settings: Settings, current: Version | None) -> Path:
    last_good_night = current.part(QUALITY) if current else None
    clean = intake.validate(ingested, settings, Lake.at(settings.lake), last_good_night)
    check_rules(read_table(clean / "items.parquet"), settings.lists)
    artifacts.data_quality(intake.read_quality(clean / QUALITY))
    return noted(clean)


@stage("split", percent_done=15)
def split(clean: Path, settings: Settings) -> Cuts:
    content, liked = intake.read_quality(clean / QUALITY).content, settings.ratings.liked

    @cache
    def table(name: str) -> pl.DataFrame:
        return read_table(clean / f"{name}.parquet")

    @cache
    def log() -> EventLog:
        ids = table("users")[USER_ID], table("items")[ITEM_ID]
        return EventLog.read(clean / "events.parquet", *ids)

    @cache
    def parts() -> Parts:
        return split_log(log(), settings.split, settings.seed)

    def dataset(among: np.ndarray | None = None) -> Dataset:
        return Dataset.of_log(log(), among, table("items"), table("users"), liked)

    def cut(name: str, next_name: str, next_part: int) -> tuple[Path, Path]:
        """The events before a part, and that part as they see it."""
        earlier = cache(lambda: dataset(parts().part < next_part))
        inputs = [content, settings.split, liked]

        def hold_out(folder: Path) -> None:
            later = Holdout.of_log(log(), parts().part == next_part, earlier())
            write_table(later.pairs, folder / PAIRS)
            write_json(parts().description(), folder / SPLIT)

        return saved(settings, name, inputs, earlier), built(settings, next_name, inputs, hold_out)

    train, validation = cut("train", "validation", VALIDATION)
    before_test, test = cut("train+validation", "test", TEST)
    everything = saved(settings, "everything", [content, liked], dataset)
    return Cuts(train, before_test, everything, validation, test)
