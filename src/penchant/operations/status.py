"""How fresh the current version and its data are."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from penchant.errors import InputError
from penchant.lake import Lake
from penchant.lake.pointer import was_withdrawn
from penchant.lake.versions import open_version, readable_versions

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class Status:
    version: str
    made_at: datetime
    data_through: datetime
    """The newest event or, where events have no dates, when this data was first seen."""
    newer_version: str | None
    newer_version_verdict: str | None
    stale: list[str]

    def __str__(self) -> str:
        lines = [
            f"Current version: {self.version}, made {_when(self.made_at)}",
            f"Data through:    {_when(self.data_through)}",
        ]
        if self.newer_version:
            lines.append(f"Newest version:  {self.newer_version}. {self.newer_version_verdict}")
        return "\n".join([*lines, *(f"Stale: {reason}" for reason in self.stale)])


def read_status(lake: Lake, max_age: timedelta | None = None) -> Status:
    current, newest = open_version(lake), readable_versions(lake)[-1]
    manifest = current.manifest
    through = datetime.fromisoformat(manifest["data_through"] or manifest["data_first_seen"])
    moments = {"the newest data": through, "the current version": current.created_at}
    is_newer = newest != current
    is_withdrawn = was_withdrawn(lake, newest.name)
    verdict = "It was taken out of service." if is_withdrawn else newest.manifest["decision"]
    return Status(
        current.name,
        current.created_at,
        through,
        newest.name if is_newer else None,
        verdict if is_newer else None,
        [
            f"{what} is {_age(moment)} old"
            for what, moment in moments.items()
            if max_age is not None and datetime.now(UTC) - moment > max_age
        ],
    )


def parse_age(text: str) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([smhdw])", text.strip().lower())):
        raise InputError(f"An age is written like 90m, 36h or 2d, not {text!r}.")
    return timedelta(**{UNITS[match[2]]: float(match[1])})


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC ({_age(moment)} ago)"


def _age(moment: datetime) -> str:
    hours = max((datetime.now(UTC) - moment) / timedelta(hours=1), 0)
    if hours < 2:
        return f"{hours * 60:.0f} min"
    return f"{hours:.0f} h" if hours < 72 else f"{hours / 24:,.0f} days"
