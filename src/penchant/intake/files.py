"""Finding the files that a source names."""

import glob
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from penchant.errors import InputError
from penchant.intake.errors import AmbiguityError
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
# Hidden files, Spark's markers and Excel's locks.
NOT_DATA = (".", "_", "~$")


@dataclass(frozen=True)
class SourceFile:
    table: Table
    source: Source
    position: int
    """Of its source among the table's."""
    path: Path
    name: str
    """What messages and the quarantine call it."""

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(self.path.suffix.lower())

    @property
    def format(self) -> str:
        return FORMATS.get(_suffix(self.path), "delimited")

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


def find_files(settings: Settings) -> list[SourceFile]:
    sources = sources_of(settings)
    catalogues = [*sources["items"], *sources["users"]]
    # A folder of events may also hold these.
    foreign = [settings.lake, *(settings.data_folder / each.path for each in catalogues)]
    files = [
        SourceFile(table, source, position, path, name)
        for table, own in sources.items()
        for position, source in enumerate(own)
        for name, path in _matches(
            table, settings.data_folder / Path(source.path).expanduser(), foreign
        ).items()
    ]
    counts = Counter(name for name, _ in {(file.name, file.path) for file in files})
    return [replace(file, name=str(file.path)) if counts[file.name] > 1 else file for file in files]


def _matches(table: Table, pattern: Path, foreign: list[Path]) -> dict[str, Path]:
    """By name, from the deepest folder that the pattern spells out."""
    if pattern.exists():
        base, matches = pattern.parent, [pattern]
    else:
        base = next((folder for folder in pattern.parents if folder.exists()), Path())
        found = glob.glob(str(pattern.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        matches = [base / each for each in found if _is_data(Path(each))]
    avoided = {each.resolve() for each in foreign} - {pattern.resolve(), *pattern.resolve().parents}
    paths = {path for match in matches for path in _files_in(match)}
    paths = {
        path for path in paths if avoided.isdisjoint((path.resolve(), *path.resolve().parents))
    }
    if not paths and matches:
        raise InputError(f"The {table} folder {pattern} has no {', '.join(FORMATS)} file.")
    if not paths:
        raise InputError(f"The {table} file {pattern} does not exist.")
    return {path.relative_to(base).as_posix(): path for path in sorted(paths)}


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [
        each
        for each in path.rglob("*")
        if each.is_file() and _suffix(each) in FORMATS and _is_data(each.relative_to(path))
    ]


def _is_data(relative: Path) -> bool:
    return not any(part.startswith(NOT_DATA) for part in relative.parts)


def _suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
