"""What was chosen on validation: plain data that the later fits, and later nights, reuse."""

from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel

from penchant.dataset import ITEM, USER, Dataset
from penchant.dataset.pairs import FIRST_AT
from penchant.lake.files import read_json
from penchant.lake.stages import code_fingerprint, fingerprint
from penchant.lake.versions import Version
from penchant.preference import Calibration
from penchant.schemas.columns import RATING
from penchant.schemas.settings import Settings
from penchant.serving.blend import Blend

TUNING = "tuning.json"
MODEL_SETTINGS = {"seed", "bmf", "network", "aspects", "als"}


class Extent(BaseModel):
    """How much data there was, to tell when it has moved."""

    pairs: int
    users: int
    items: int
    rated: int
    since: datetime | None
    through: datetime | None

    @classmethod
    def of(cls, dataset: Dataset) -> "Extent":
        pairs = dataset.pairs
        return cls.model_validate(
            {
                "pairs": pairs.height,
                "users": pairs[USER].n_unique(),
                "items": pairs[ITEM].n_unique(),
                "rated": pairs[RATING].count(),
                "since": pairs[FIRST_AT].min(),
                "through": dataset.now,
            }
        )

    def moved_by(self, later: "Extent") -> float:
        """The largest relative change, counting a window that slides along in time."""
        counts = ("pairs", "users", "items", "rated")
        changes = [
            abs(getattr(later, each) - getattr(self, each)) / max(getattr(self, each), 1)
            for each in counts
        ]
        if self.since and self.through and later.through and self.through > self.since:
            changes.append(abs(later.through - self.through) / (self.through - self.since))
        return max(changes) if bool(self.through) == bool(later.through) else float("inf")


class Choice(BaseModel):
    """For one model."""

    values: dict[str, Any] = {}
    """The settings that the user left unset, and never one that they gave."""
    trials: list[dict[str, float]] = []


class Tuning(BaseModel):
    extent: Extent
    code: str
    split: str
    """A fingerprint of how the events were split. Another split may test on its validation."""
    choices: dict[str, Choice] = {}
    fitted_for: str = ""
    """A fingerprint of the settings that the calibration and the blend were fitted with."""
    calibration: Calibration = Calibration()
    blend: Blend = Blend()

    def applied_to(self, settings: Settings) -> Settings:
        """The settings, with the chosen value in each field that is unset."""
        filled = {}
        for model, choice in self.choices.items():
            section = getattr(settings, model)
            unset = {
                key: value for key, value in choice.values.items() if getattr(section, key) is None
            }
            filled[model] = section.model_copy(update=unset)
        return settings.model_copy(update=filled)

    def suits(self, settings: Settings) -> bool:
        return self.fitted_for == settings_fingerprint(self.applied_to(settings))


def settings_fingerprint(settings: Settings) -> str:
    return fingerprint([settings.model_dump(include=MODEL_SETTINGS), settings.ratings.liked])


def recall(current: Version | None, extent: Extent, method: str, settings: Settings) -> Tuning:
    """The current version's tuning if it still holds, or else one with nothing chosen yet."""
    split = fingerprint([method, settings.split.model_dump(exclude={"method"}), settings.seed])
    blank = Tuning(extent=extent, code=code_fingerprint(), split=split)
    if current is None:
        return blank
    last, budget = _recorded(current), current.manifest["settings"]["tuning"]["trials"]
    is_alike = (last.code, last.split, budget) == (blank.code, split, settings.tuning.trials)
    return (
        last if is_alike and last.extent.moved_by(extent) < settings.tuning.reuse_within else blank
    )


def _recorded(version: Version) -> Tuning:
    return Tuning(**read_json(version.folder / TUNING))


class Incumbent(NamedTuple):
    settings: Settings
    tuning: Tuning


def incumbent(current: Version | None, settings: Settings, tuning: Tuning) -> Incumbent | None:
    """Tonight's settings with the current version's models and blend, where those differ."""
    if current is None or _recorded(current).split != tuning.split:
        return None
    theirs = {name: current.manifest["settings"][name] for name in MODEL_SETTINGS}
    rival = Incumbent(Settings(**settings.model_dump() | theirs), _recorded(current))
    return None if rival.settings == settings and rival.tuning.blend == tuning.blend else rival
