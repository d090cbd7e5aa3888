"""A file that a source names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

from penchant.errors import InputError
from penchant.intake.errors import AmbiguityError
from penchant.lake.files import Location
from penchant.lake.stored import StoredPath
from penchant.schemas.limits import ALWAYS_UNPACKED_BYTES, MOST_UNPACKING_RATIO
from penchant.schemas.quality import Table
from penchant.schemas.settings import Settings
from penchant.schemas.sources import Source

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".dat", ".txt"], "delimited"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json lines"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}

Stamp = tuple[Any, ...]


@dataclass(frozen=True)
class SourceFile:
    table: Table
    source: Source
    position: int
    """Of its source among the table's."""
    origin: Location
    name: str
    """What messages and the quarantine call it."""
    stamp: Stamp
    """When it was found."""

    @property
    def path(self) -> Path:
        """For a stored file, its copy, which whoever reads it has fetched."""
        return self.origin.copy if isinstance(self.origin, StoredPath) else self.origin

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.path.suffix.lower())

    @property
    def format(self) -> str:
        return FORMATS.get(suffix_of(self.path), "delimited")

    @property
    def partition(self) -> dict[str, str | None]:
        """The columns that folders named key=value stand for."""
        pairs = (part.split("=", 1) for part in Path(self.name).parent.parts if "=" in part)
        return {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, value in pairs
        }

    def refusal(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {problem}")

    def question(self, finding: str, key: str, choices: dict[str, Any]) -> AmbiguityError:
        return AmbiguityError(finding, f"{self.table}.{key}", choices, self.position)

    def limit_unpacking(self, size: int) -> None:
        if size > max(ALWAYS_UNPACKED_BYTES, MOST_UNPACKING_RATIO * self.path.stat().st_size):
            raise self.refusal(
                f"it unpacks to over {MOST_UNPACKING_RATIO} times its size, which is the limit. "
                "If that is right, save it without compression."
            )


def sources_of(settings: Settings) -> dict[Table, Sequence[Source]]:
    return {
        "events": settings.events,
        "items": [settings.items] if settings.items else [],
        "users": [settings.users] if settings.users else [],
    }


def suffix_of(path: PurePath) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
