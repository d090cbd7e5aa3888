"""All settings of a run."""

from pathlib import Path

from pydantic import Field

from penchant.schemas.als import ALSSettings
from penchant.schemas.aspects import AspectSettings
from penchant.schemas.bmf import BMFSettings
from penchant.schemas.evaluation import EvaluationSettings, SplitSettings, TuningSettings
from penchant.schemas.lists import ListSettings
from penchant.schemas.network import NetworkSettings
from penchant.schemas.section import Section
from penchant.schemas.sources import RatingSettings, Source, ValidationSettings


class Settings(Section):
    lake: Path = Path("data_lake")
    """The folder that holds the data, the versions and the reports."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of every random choice."""
    events: list[Source] = Field(default_factory=list)
    items: Source | None = None
    users: Source | None = None
    ratings: RatingSettings = RatingSettings()
    validation: ValidationSettings = ValidationSettings()
    split: SplitSettings = SplitSettings()
    tuning: TuningSettings = TuningSettings()
    bmf: BMFSettings = BMFSettings()
    network: NetworkSettings = NetworkSettings()
    aspects: AspectSettings = AspectSettings()
    als: ALSSettings = ALSSettings()
    lists: ListSettings = ListSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
