"""All settings of a run."""

import re
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from penchant.errors import InputError, UnknownNameError
from penchant.schemas.als import ALSSettings
from penchant.schemas.aspects import AspectSettings
from penchant.schemas.bmf import BMFSettings
from penchant.schemas.evaluation import EvaluationSettings, SplitSettings, TuningSettings
from penchant.schemas.layers import DEFAULT_LAKE, Layer, anchored, configured, flattened, merged
from penchant.schemas.lists import ListSettings
from penchant.schemas.network import NetworkSettings
from penchant.schemas.operations import (
    ClusterSettings,
    GateSettings,
    NotifySettings,
    RetentionSettings,
    ScheduleSettings,
)
from penchant.schemas.places import Place, place
from penchant.schemas.section import Section
from penchant.schemas.sources import (
    EventSource,
    ExcludeSettings,
    ItemSource,
    RatingSettings,
    UserSource,
    ValidationSettings,
)

# Overriding these makes no experiment: they only say which data to use, and where.
PLACES = {"lake", "data_folder", "events", "items", "users", "cluster"}


def _as_place(given: object) -> Place:
    return place(given)


class Settings(Section):
    lake: Annotated[Place, BeforeValidator(_as_place)] = DEFAULT_LAKE
    """The folder or s3:// address that holds the data, the versions and the reports."""
    data_folder: Annotated[Place, BeforeValidator(_as_place)] = Path()
    """The folder that the settings file's source paths start from. Default: that file's."""
    simulated: bool = False
    """Marks the data as simulated, so that reports say so and real data is never judged by it."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of every random choice."""
    events: list[EventSource] = Field(default_factory=list)
    """The exports of purchases and ratings."""
    items: ItemSource | None = None
    """The export of the catalogue."""
    users: UserSource | None = None
    """The export of the customers."""
    ratings: RatingSettings = RatingSettings()
    exclude: ExcludeSettings = ExcludeSettings()
    validation: ValidationSettings = ValidationSettings()
    split: SplitSettings = SplitSettings()
    tuning: TuningSettings = TuningSettings()
    bmf: BMFSettings = BMFSettings()
    network: NetworkSettings = NetworkSettings()
    aspects: AspectSettings = AspectSettings()
    als: ALSSettings = ALSSettings()
    lists: ListSettings = ListSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    gate: GateSettings = GateSettings()
    retention: RetentionSettings = RetentionSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    notify: NotifySettings = NotifySettings()
    cluster: ClusterSettings = ClusterSettings()


def resolve(config: Path | None = None, overrides: Layer | None = None) -> Settings:
    """Overrides, then PENCHANT_* variables, then the settings file, then the defaults."""
    layer = merged(configured(config), anchored(overrides or {}, Path.cwd()))
    try:
        return Settings.model_validate({"lake": DEFAULT_LAKE.absolute(), **layer})
    except ValidationError as invalid:
        raise _explained(invalid.errors()[0]) from None


def experimental(config: Path | None, overrides: Layer) -> dict[str, Any]:
    """The overrides, by dotted key, that make a run an experiment."""
    places = {key: value for key, value in overrides.items() if key in PLACES}
    usual, tonight = (
        dict(flattened(resolve(config, layer).model_dump(mode="json")))
        for layer in (places, overrides)
    )
    return {key: value for key, value in tonight.items() if usual.get(key) != value}


def section_of(annotation: Any) -> type[BaseModel] | None:
    """The group of settings in a field's type, be it optional or a list."""
    for each in (annotation, *get_args(annotation)):
        if isinstance(each, type) and issubclass(each, BaseModel):
            return each
    return None


def _keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        inner = section_of(field.annotation)
        keys += _keys(inner, f"{prefix}{name}.") if inner else [prefix + name]
    return keys


def _explained(error: ErrorDetails) -> InputError:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        full_key, _ = next(flattened({key: error["input"]}))
        return UnknownNameError.among("setting", full_key, _keys(Settings))
    if error["type"] == "missing":
        return InputError(f"The setting {key} is missing.")
    reason = error["msg"].removeprefix("Value error, ")
    if error["type"] == "model_type":
        reason = "it is a group of settings"
    is_secret = re.search(r"://.*[@=]", str(error["input"]))
    given = "that address" if is_secret else repr(error["input"])
    return InputError(f"The setting {key} cannot be {given}: {reason[0].lower()}{reason[1:]}.")
