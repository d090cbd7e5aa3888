"""Finding the files that a source names."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from penchant.errors import InputError
from penchant.intake.files import FORMATS, SourceFile, Stamp, sources_of, suffix_of
from penchant.lake.files import Location, locate, stamp_of
from penchant.lake.stored import StoredPath
from penchant.schemas.places import place
from penchant.schemas.quality import Table
from penchant.schemas.settings import Settings
from penchant.schemas.sources import Source

# Hidden files, Spark's markers and Excel's locks.
NOT_DATA = (".", "_", "~$")


class Found(NamedTuple):
    origin: Location
    name: str
    stamp: Stamp


def find_files(settings: Settings) -> list[SourceFile]:
    sources = sources_of(settings)
    catalogues = [*sources["items"], *sources["users"]]
    # A folder of events may also hold these.
    foreign = [locate(settings.lake), *(_pattern(each, settings) for each in catalogues)]
    files = [
        SourceFile(table, source, position, *found)
        for table, own in sources.items()
        for position, source in enumerate(own)
        for found in _matches(table, _pattern(source, settings), foreign)
    ]
    counts = Counter(name for name, _ in {(file.name, file.origin) for file in files})
    return [
        replace(each, name=str(each.origin)) if counts[each.name] > 1 else each for each in files
    ]


def _pattern(source: Source, settings: Settings) -> Location:
    return locate(place(source.path, settings.data_folder))


def _matches(table: Table, pattern: Location, foreign: list[Location]) -> Sequence[Found]:
    """Each is named from the deepest folder that the pattern spells out."""
    if isinstance(pattern, StoredPath):
        is_there, files = _in_store(
            pattern, [each for each in foreign if not isinstance(each, Path)]
        )
    else:
        is_there, files = _on_disk(pattern, [each for each in foreign if isinstance(each, Path)])
    if not files and is_there:
        raise InputError(f"The {table} folder {pattern} has no {', '.join(FORMATS)} file.")
    if not files:
        raise InputError(f"The {table} file {pattern} does not exist.")
    return files


def _in_store(pattern: StoredPath, foreign: list[StoredPath]) -> tuple[bool, list[Found]]:
    """From one listing, because each question about a file would be a request."""
    listing = pattern.files()
    from fsspec.utils import glob_translate

    base, wanted = pattern.parent, re.escape(pattern.name) + "$"
    if not listing:
        base = StoredPath(
            next(each for each in pattern.key.parents if not glob.has_magic(str(each)))
        )
        parts = pattern.key.relative_to(base.key).parts
        # As on a disk, two stars are special only by themselves.
        plain = (part if part == "**" else re.sub(r"\*+", "*", part) for part in parts)
        wanted = glob_translate("/".join(plain))
        listing = base.files() if glob.has_magic(str(pattern)) else {}
    avoided = {each.key for each in foreign} - {pattern.key, *pattern.key.parents}
    is_there, files = False, []
    for path, stamp in sorted(listing.items()):
        name = path.key.relative_to(base.key)
        match = next(
            (each for each in (name, *name.parents[:-1]) if re.match(wanted, str(each))), None
        )
        if match is None or not avoided.isdisjoint((path.key, *path.key.parents)):
            continue
        is_there = True
        unnamed = name.relative_to(match) if base / match == pattern else name
        if _is_data(unnamed) and (match == name or suffix_of(name) in FORMATS):
            files.append(Found(path, str(name), stamp))
    return is_there, files


def _on_disk(pattern: Path, foreign: list[Path]) -> tuple[bool, list[Found]]:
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
    files = []
    for path in sorted(paths):
        if (stamp := stamp_of(path)) is None:
            raise InputError(f"{path} is a link to a file that does not exist.")
        files.append(Found(path, path.relative_to(base).as_posix(), stamp))
    return bool(matches), files


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [
        each
        for each in path.rglob("*")
        if each.is_file() and suffix_of(each) in FORMATS and _is_data(each.relative_to(path))
    ]


def _is_data(relative: PurePath) -> bool:
    return not any(part.startswith(NOT_DATA) for part in relative.parts)
