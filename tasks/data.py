"""From the exports to the cuts of data that the models are fitted on."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from penchant import intake
from penchant.dataset import Dataset, Holdout
from penchant.dataset.split import Split, split_events
from penchant.intake.validation import QUALITY
from penchant.lake import Lake
from penchant.lake.files import read_json, read_table, write_json, write_table
from penchant.lake.versions import Version
from penchant.schemas.settings import Settings
from penchant.serving.rules import check_rules
from penchant.tasks import artifacts
from penchant.tasks.stage import built, load_dataset, noted, saved, stage


class Cuts(NamedTuple):
    train: Path
    before_test: Path
    everything: Path
    held_out: Path
    """The validation and test events, and split.json."""

    def description(self) -> dict[str, Any]:
        return read_json(self.held_out / "split.json")

    def validation(self) -> Holdout:
        return Holdout.of(
            read_table(self.held_out / "validation.parquet"), load_dataset(self.train)
        )

    def test(self) -> Holdout:
        return Holdout.of(
            read_table(self.held_out / "test.parquet"), load_dataset(self.before_test)
        )


@stage("ingest", percent_done=5)
def ingest(settings: Settings) -> Path:
    lake = Lake(settings.lake)
    ingested = intake.ingest(settings, lake)
    for folder in intake.raw_folders(ingested, lake):
        noted(folder)
    return noted(ingested)


@stage("validate", percent_done=10)
def validate(ingested: Path, settings: Settings, current: Version | None) -> Path:
    last_good_night = current.folder / QUALITY if current else None
    clean = intake.validate(ingested, settings, Lake(settings.lake), last_good_night)
    check_rules(read_table(clean / "items.parquet"), settings.lists)
    artifacts.data_quality(intake.read_quality(clean / QUALITY))
    return noted(clean)


@stage("split", percent_done=15)
def split(clean: Path, settings: Settings) -> Cuts:
    content = intake.read_quality(clean / QUALITY).content

    @cache
    def table(name: str) -> pl.DataFrame:
        return read_table(clean / f"{name}.parquet")

    @cache
    def parts() -> Split:
        return split_events(table("events"), settings.split, settings.seed)

    def cut(name: str, how: object, events: Callable[[], pl.DataFrame]) -> Path:
        liked = settings.ratings.liked
        return saved(
            settings,
            name,
            [content, how, liked],
            lambda: Dataset.of(events(), table("items"), table("users"), liked),
        )

    def hold_out(folder: Path) -> None:
        write_table(parts().validation, folder / "validation.parquet")
        write_table(parts().test, folder / "test.parquet")
        write_json(parts().description(), folder / "split.json")

    return Cuts(
        cut("train", settings.split, lambda: parts().train),
        cut("train+validation", settings.split, lambda: parts().before_test),
        cut("everything", None, lambda: table("events")),
        built(settings, "held-out", [content, settings.split], hold_out),
    )
