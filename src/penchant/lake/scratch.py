"""Names for what is not finished, and this process's folder for copies of stored files."""

import atexit
import os
import shutil
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

UNFINISHED = ".unfinished-"
REPLACEMENT = ".replacement-"
"""A complete folder that is about to take the place of the one with the rest of its name."""
COPIES = "penchant-copies-"

_locks: list[object] = []


def scratch_beside(path: Path) -> Path:
    """A name that readers ignore and that the next run sweeps away."""
    return path.with_name(f"{UNFINISHED}{uuid.uuid4().hex[:8]}-{path.name}")


def remove_local(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Renamed first, so that a half-removed folder never passes for a whole one.
        shutil.rmtree(
            path if path.name.startswith(UNFINISHED) else path.replace(scratch_beside(path))
        )
    else:
        path.unlink(missing_ok=True)


@cache
def copies_folder() -> Path:
    """Private, and removed when this process ends or, if it is killed, by the next one."""
    from filelock import FileLock

    for mark in Path(tempfile.gettempdir()).glob(f"{COPIES}*/in-use"):
        with suppress(OSError):  # which includes a lock that is held
            if mark.stat().st_uid == os.getuid():
                with FileLock(mark.with_name("lock"), timeout=0):
                    shutil.rmtree(mark.parent)
    folder = Path(tempfile.mkdtemp(prefix=COPIES))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    _locks.append(FileLock(folder / "lock", thread_local=False).acquire())
    (folder / "in-use").touch()
    return folder / "s3"
