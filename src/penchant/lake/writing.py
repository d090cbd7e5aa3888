"""One writer at a time, who tidies up after a killed one and after bad input."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from penchant.errors import InputError, LakeError
from penchant.lake.files import Location, appearing_whole, file_sizes, remove, replace_json
from penchant.lake.layout import Lake
from penchant.lake.locks import holding
from penchant.lake.pointer import holding_pointer
from penchant.lake.scratch import REPLACEMENT, UNFINISHED, scratch_beside
from penchant.lake.stored import StoredPath
from penchant.lake.versions import FORMAT, read_record


@contextmanager
def writing(lake: Lake) -> Iterator[None]:
    """Hold the lake."""
    _refuse_foreign_folder(lake)
    is_new = isinstance(lake.root, Path) and not lake.root.exists()
    try:
        with holding(lake.root / ".run.lock", "Another run is using the lake; waiting for it"):
            before = _entries(lake)
            if not lake.marker.exists():
                replace_json({"format": FORMAT}, lake.marker)
            read_record(lake.marker, f"The lake {lake.root}")
            _recover(lake)
            try:
                yield
            except InputError:
                _undo(lake, before)
                raise
            finally:
                _remove_drafts(lake)
    except Exception as error:
        if is_new and isinstance(lake.root, Path):
            with suppress(OSError):
                lake.root.rmdir()
        if os.strerror(errno.ENOSPC) in str(error):  # polars and DuckDB have their own types
            full = lake.root if isinstance(lake.root, Path) else tempfile.gettempdir()
            raise LakeError(
                f"The disk is full under {full}. The current version is untouched; "
                "free some space and run again."
            ) from error
        raise


@contextmanager
def replacing_folder(path: Location) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once it is complete."""
    replacement = path.with_name(REPLACEMENT + path.name)
    is_new = not path.exists()
    with appearing_whole(path if is_new else replacement) as scratch:
        scratch.mkdir()
        yield scratch
    if not is_new:
        _put_in_place(replacement)


def _put_in_place(replacement: Location) -> None:
    name = replacement.name.removeprefix(REPLACEMENT)
    if isinstance(replacement, StoredPath):
        replacement.with_name(name).take(replacement.fetch())
        replacement.remove()
        return
    path = replacement.with_name(name)
    old = path.replace(scratch_beside(path)) if path.exists() else path
    replacement.replace(path)
    if old != path:
        remove(old)


def _refuse_foreign_folder(lake: Lake) -> None:
    """Runs replace and prune these names, so they must not be someone's own files."""
    if isinstance(lake.root, Path) and lake.root.is_file():
        raise InputError(f"The lake must be a folder, and {lake.root} is a file.")
    folders = (lake.raw, lake.clean, lake.rejected, lake.cache, lake.versions, lake.current)
    taken = [path for path in (*folders, lake.pointer, lake.history) if path.exists()]
    if taken and not lake.marker.exists():
        raise InputError(
            f"{lake.root} is not a Penchant lake, yet it has a {taken[0].name!r} that a run "
            "would overwrite. Move that, or name another lake with --lake."
        )


def _recover(lake: Lake) -> None:
    """The lake may have been moved since, between a disk and a store."""
    with holding_pointer(lake):
        # Erasure rewrites the files in raw folders.
        cut_short = (name for name in file_sizes(lake.raw) if f"/{UNFINISHED}" in name)
        rewritten = {lake.raw / name.partition("/")[0] for name in cut_short}
        folders = lake.root, lake.raw, lake.clean, lake.rejected, lake.cache, lake.versions
        for folder in (*folders, *rewritten):
            for path in folder.glob(f"{UNFINISHED}*"):
                marked = path.with_name(path.name.removeprefix(UNFINISHED))  # as a store does
                if folder != lake.root or marked in folders:
                    remove(marked)
                remove(path)
            for path in folder.glob(f"{REPLACEMENT}*"):
                _put_in_place(path)


def _remove_drafts(lake: Lake) -> None:
    """In a store they are on this machine, where they go with the process."""
    if isinstance(lake.versions, Path):
        for draft in lake.versions.glob(f"{UNFINISHED}*"):
            remove(draft)


def _entries(lake: Lake) -> set[Location]:
    folders = {path for path in (lake.marker, lake.raw, lake.cache) if path.exists()}
    return {*folders, *lake.raw.glob("*"), *lake.cache.glob("*")}


def _undo(lake: Lake, before: set[Location]) -> None:
    added = _entries(lake) - before
    if lake.rejected.exists():
        added.discard(lake.marker)
    for path in added:
        remove(path)
    if lake.marker in added:
        for lock in lake.root.glob(".*.lock"):
            remove(lock)
