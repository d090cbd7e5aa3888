"""Finding the files that a source names."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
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
    return [
        SourceFile(table, source, position, path, name)
        for table, sources in sources_of(settings).items()
        for position, source in enumerate(sources)
        for name, path in _matches(table, source, settings.data_folder).items()
    ]


def _matches(table: Table, source: Source, data_folder: Path) -> dict[str, Path]:
    pattern = Path(source.path).expanduser()
    whole = data_folder / pattern
    if whole.exists():
        base, matches = whole.parent, [whole]
    else:
        base = next((folder for folder in whole.parents if folder.exists()), Path())
        found = glob.glob(str(whole.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        matches = [base / each for each in found if _is_data(Path(each))]
    paths = sorted({path for match in matches for path in _files_in(match)})
    if not paths and matches:
        raise InputError(f"The {table} folder {whole} has no {', '.join(FORMATS)} file.")
    if not paths:
        raise InputError(f"The {table} file {whole} does not exist.")
    return {path.relative_to(base).as_posix(): path for path in paths}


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
