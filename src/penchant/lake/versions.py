"""Versions: folders that appear whole, and whose manifest shows when they no longer are."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from penchant.errors import LakeError, NewerFormatError, UnknownNameError
from penchant.lake.files import Location, file_sizes, local, read_json, scan_table, write_json
from penchant.lake.layout import Lake
from penchant.lake.scratch import REPLACEMENT
from penchant.lake.stored import StoredPath

FORMAT = 1
MANIFEST = "manifest.json"
VERSION_NAME = re.compile(rf"({re.escape(REPLACEMENT)})?v.*-[0-9a-f]{{8}}")


@dataclass(frozen=True)
class Version:
    folder: Location

    @property
    def name(self) -> str:
        return self.folder.name.removeprefix(REPLACEMENT)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_record(self.folder / MANIFEST, f"Version {self.name}")

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.verified("metrics.json"))

    @property
    def created_at(self) -> datetime:
        return datetime.fromisoformat(self.manifest["created_at"])

    @property
    def is_simulated(self) -> bool:
        return self.manifest["settings"]["simulated"]

    @property
    def report(self) -> Location:
        return self.folder / "report.html"

    def part(self, name: str = "") -> Path:
        """A file or subfolder, or the whole, on this machine."""
        return local(self.folder / name)

    def table(self, name: str) -> pl.LazyFrame:
        return scan_table(self.part(f"{name}.parquet"))

    def check_sizes(self) -> None:
        """The quick check for damage, which reads no table."""
        sizes = file_sizes(self.folder)
        for name, recorded in self.manifest["files"].items():
            if sizes.get(name) != recorded["bytes"]:
                raise self._damaged(name)

    def verified(self, part: str = "") -> Path:
        """The path of a file or subfolder, or of the whole, once its checksums are confirmed."""
        self.check_sizes()
        path = self.part(part)
        for name, recorded in self.manifest["files"].items():
            is_within = Path(name).is_relative_to(part)
            if is_within and _describe(path / Path(name).relative_to(part)) != recorded:
                raise self._damaged(name)
        return path

    def is_damaged(self) -> bool:
        try:
            self.verified()
        except NewerFormatError:
            raise
        except LakeError:
            return True
        return False

    def _damaged(self, name: str) -> LakeError:
        return LakeError(
            f"Version {self.name} is damaged: {name} is missing or has changed. "
            "Restore it, go back with `penchant rollback`, or make it again with `penchant run`."
        )


def read_record(path: Location, what: str) -> dict[str, Any]:
    """A JSON file that states its format."""
    try:
        record = read_json(path)
        is_newer = record["format"] > FORMAT
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise LakeError(f"{what} is damaged: {path.name} is missing or unreadable.") from None
    if is_newer:
        raise NewerFormatError(
            f"{what} has format {record['format']}, and this Penchant reads up to {FORMAT}. "
            "Upgrade Penchant."
        )
    return record


def seal(folder: Path, manifest: dict[str, Any]) -> None:
    """Write the manifest, with the size and checksum of every other file."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): _describe(path) for path in paths}
    files.pop(MANIFEST, None)
    write_json({"format": FORMAT, **manifest, "files": files}, folder / MANIFEST)


def _describe(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {
            "bytes": path.stat().st_size,
            "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
        }


def version_name(data_through: datetime | None, recipe: str) -> str:
    """The same data, settings and code give the same name."""
    return f"v{data_through:%Y%m%d}-{recipe[:8]}" if data_through else f"v-{recipe[:8]}"


def all_versions(lake: Lake) -> list[Version]:
    """In no particular order; damaged ones too. While one is rewritten, its replacement serves."""
    listed = sorted((each.name for each in lake.versions.glob("*")), reverse=True)
    versions = (Version(lake.versions / name) for name in listed if VERSION_NAME.fullmatch(name))
    return sorted({each.name: each for each in versions}.values(), key=lambda each: each.name)


def readable_versions(lake: Lake) -> list[Version]:
    """Those whose manifest can be read, oldest first."""
    dated = []
    for version in all_versions(lake):
        with suppress(LakeError):
            dated.append((version.created_at, version))
    return [version for _, version in sorted(dated, key=lambda each: each[0])]


def current_name(lake: Lake) -> str | None:
    try:
        return read_json(lake.pointer)["version"]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError):
        raise LakeError(
            f"{lake.pointer} is damaged. The next `penchant run` restores it."
        ) from None


def open_version(lake: Lake, name: str | None = None) -> Version:
    """The named version, or the current one."""
    if lake.marker.exists():
        read_record(lake.marker, f"The lake {lake.root}")
    if isinstance(lake.versions, StoredPath):  # what was pruned or erased must not stay here
        lake.versions.drop_stale_copies()
    known = {version.name: version for version in all_versions(lake)}
    if name is None or name == "current":
        name = current_name(lake)
        if name is None:
            raise LakeError(
                f"There is no current version in {lake.root}. "
                "Make one with `penchant run`, or name another lake with --lake."
            )
        if name not in known:
            raise LakeError(f"The current version, {name}, is missing from {lake.versions}.")
    if name not in known:
        raise UnknownNameError.among("version", name, known)
    known[name].check_sizes()
    return known[name]
