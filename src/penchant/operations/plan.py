"""Which version a night will make, and what becomes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from penchant.errors import InputError
from penchant.intake.validation import QUALITY, read_quality
from penchant.lake import Lake
from penchant.lake.pointer import was_withdrawn
from penchant.lake.stages import code_fingerprint, fingerprint
from penchant.lake.versions import Version, current_name, readable_versions, version_name
from penchant.schemas.quality import Quality
from penchant.schemas.settings import PLACES, Settings

# These act through the clean data, or not on a version at all.
NOT_IN_RECIPE = {*PLACES, "exclude", "validation", "retention", "schedule", "notify"}

Checks = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Decision:
    fate: Literal["promoted", "refused", "experiment", "unchanged"]
    sentence: str


@dataclass(frozen=True)
class Outcome:
    """What a night came to."""

    version: Version
    decision: Decision
    compared_with: Version | None
    """The version that was current when the night began."""


@dataclass(frozen=True)
class Plan:
    lake: Lake
    recipe: str
    """A fingerprint of the clean data, the settings and the code."""
    version: str
    clean: Path
    """Tonight's validated tables."""
    current: Version | None
    experiment: dict[str, Any]
    """The overrides that make this run an experiment, if any."""
    promote: bool

    @classmethod
    def of(
        cls,
        clean: Path,
        settings: Settings,
        current: Version | None,
        experiment: dict[str, Any],
        promote: bool,
    ) -> "Plan":
        """The version is named after all that it is made from, and judged by."""
        quality = read_quality(clean / QUALITY)
        used = settings.model_dump(exclude=NOT_IN_RECIPE)
        recipe = fingerprint([quality.content, used, code_fingerprint()])
        judged_by = [current and current.name, settings.validation.accept_changes]
        name = version_name(quality.profile.last_event, fingerprint([recipe, *judged_by]))
        return cls(Lake.at(settings.lake), recipe, name, clean, current, experiment, promote)

    @property
    def quality(self) -> Quality:
        return read_quality(self.clean / QUALITY)

    @property
    def is_first(self) -> bool:
        return self.current is None

    def made_already(self) -> Version | None:
        """The version of this recipe that is current, was withdrawn, or was judged as tonight."""
        for version in reversed(readable_versions(self.lake)):
            is_settled = version == self.current or version.name == self.version
            if (
                version.manifest["recipe"] == self.recipe
                and (is_settled or was_withdrawn(self.lake, version.name))
                and not version.is_damaged()
            ):
                return version
        return None

    def decide(self, name: str, checks: Checks) -> Decision:
        current = current_name(self.lake)
        stays = (
            f"The current version stays {current}." if current else "There is no current version."
        )
        if name == current and not self.is_first:
            return Decision("unchanged", f"Nothing is new: the current version stays {name}.")
        if failed := failures(checks):
            return Decision("refused", f"Refused {name}. {' '.join(failed.values())} {stays}")
        if self.experiment and not self.promote and (not self.is_first or self._repairs(name)):
            hint = f"To use it: penchant promote {name}"
            return Decision("experiment", f"{name} is an experiment. {stays} {hint}")
        if was_withdrawn(self.lake, name) and not self.promote:
            return Decision(
                "unchanged", f"Nothing is new since {name} was taken out of service. {stays}"
            )
        why = (
            "its outputs are sound, which is all a first version needs"
            if self.is_first
            else "it passed the gate"
        )
        if any(check["result"] == "inconclusive" for check in checks):
            why += "; its accuracy is inconclusive"
        return Decision("promoted", f"Promoted {name}: {why}.")

    def _repairs(self, name: str) -> bool:
        """Whether this version would take the place of a damaged one."""
        current = current_name(self.lake) or name
        return current != name and Version(self.lake.versions / current).is_damaged()


def failures(checks: Checks) -> dict[str, str]:
    return {check["name"]: check["finding"] for check in checks if check["result"] == "failed"}


def last_good_night(settings: Settings) -> Version | None:
    """The current version, unless it is damaged, or simulated where tonight's data is real."""
    lake = Lake.at(settings.lake)
    name = current_name(lake)
    version = Version(lake.versions / name) if name else None
    if version is None or version.is_damaged():
        return None
    if settings.simulated and not version.is_simulated:
        raise InputError(f"{lake.root} holds real data. Give simulated data another --lake.")
    return version if version.is_simulated == settings.simulated else None
