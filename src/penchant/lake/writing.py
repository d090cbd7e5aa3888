"""One writer at a time, who tidies up after a killed one and after bad input."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from penchant.errors import InputError, LakeError
from penchant.lake.files import UNFINISHED, appearing_whole, remove, replace_json, scratch_beside
from penchant.lake.layout import Lake
from penchant.lake.pointer import holding_pointer
from penchant.lake.versions import FORMAT, read_record

log = logging.getLogger(__name__)

REPLACEMENT = ".replacement-"


@contextmanager
def writing(lake: Lake) -> Iterator[None]:
    """Hold the lake. The operating system frees the lock if the process dies."""
    _refuse_foreign_folder(lake)
    is_new = not lake.root.exists()
    try:
        with _waiting_for(FileLock(lake.root / ".run.lock")):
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
                for draft in lake.versions.glob(f"{UNFINISHED}*"):
                    remove(draft)
    except Exception as error:
        if is_new:
            with suppress(OSError):
                lake.root.rmdir()
        if os.strerror(errno.ENOSPC) in str(error):  # polars and DuckDB have their own types
            raise LakeError(
                f"The disk is full under {lake.root}. The current version is untouched; "
                "free some space and run again."
            ) from error
        raise


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once it is complete."""
    replacement = path.with_name(REPLACEMENT + path.name)
    with appearing_whole(replacement) as scratch:
        scratch.mkdir()
        yield scratch
    _put_in_place(replacement)


def _put_in_place(replacement: Path) -> None:
    path = replacement.with_name(replacement.name.removeprefix(REPLACEMENT))
    old = path.replace(scratch_beside(path)) if path.exists() else path
    replacement.replace(path)
    if old != path:
        remove(old)


def _refuse_foreign_folder(lake: Lake) -> None:
    """Runs replace and prune these names, so they must not be someone's own files."""
    if lake.root.is_file():
        raise InputError(f"The lake must be a folder, and {lake.root} is a file.")
    folders = (lake.raw, lake.clean, lake.rejected, lake.cache, lake.versions, lake.current)
    taken = [path for path in (*folders, lake.pointer, lake.history) if path.exists()]
    if taken and not lake.marker.exists():
        raise InputError(
            f"{lake.root} is not a Penchant lake, yet it has a {taken[0].name!r} that a run "
            "would overwrite. Move that, or name another lake with --lake."
        )


@contextmanager
def _waiting_for(lock: FileLock) -> Iterator[None]:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Another run is using the lake; waiting for it")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _recover(lake: Lake) -> None:
    with holding_pointer(lake):
        for folder in (
            lake.root,
            lake.raw,
            *lake.raw.glob("*/"),
            lake.clean,
            lake.rejected,
            lake.cache,
            lake.versions,
        ):
            for path in folder.glob(f"{REPLACEMENT}*"):
                _put_in_place(path)
            for path in folder.glob(f"{UNFINISHED}*"):
                remove(path)


def _entries(lake: Lake) -> set[Path]:
    ours = {lake.marker, lake.raw, lake.cache, *lake.raw.glob("*"), *lake.cache.glob("*")}
    return {path for path in ours if path.exists()}


def _undo(lake: Lake, before: set[Path]) -> None:
    added = _entries(lake) - before
    if lake.rejected.exists():
        added.discard(lake.marker)
    for path in added:
        remove(path)
    if lake.marker in added:
        for lock in lake.root.glob(".*.lock"):
            remove(lock)
