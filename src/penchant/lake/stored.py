"""Files and folders in an object store, with as much of `Path` as the lake needs.

A store cannot rename. So while a folder is written or removed, a mark stands beside it, and a
marked folder does not exist. Work is done on local copies, which last as long as the process.
"""

import asyncio
import re
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

from penchant.lake.bucket import SECONDS_TO_WRITE, asking_about, reading
from penchant.lake.scratch import UNFINISHED, copies_folder, remove_local, scratch_beside
from penchant.schemas.places import STORE

SECONDS_BETWEEN_PROBES = 8
LEAST_BYTES_A_SECOND = 100_000

guards: dict[Callable[[], None], "StoredPath"] = {}
"""What must pass before this process changes anything under a folder."""

_copied: dict["StoredPath", str] = {}
"""The tag of each file that has a copy."""


class Stamp(NamedTuple):
    size: int
    tag: str
    """Changes whenever the content does."""


@dataclass(frozen=True, order=True)
class StoredPath:
    key: PurePosixPath
    """Begins with the bucket."""

    @classmethod
    def of(cls, url: str) -> Self:
        return cls(PurePosixPath(url.removeprefix(STORE)))

    def __str__(self) -> str:
        return f"{STORE}{self.key}"

    def __truediv__(self, name: str | PurePosixPath) -> Self:
        return type(self)(self.key / name)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def parent(self) -> Self:
        return type(self)(self.key.parent)

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def stamp(self) -> Stamp | None:
        """None unless it is a file."""
        found = self._info()
        return _stamp(found) if found.get("type") == "file" else None

    def keeps_history(self) -> bool:
        """Whether the bucket has versioning, which keeps what this file held before."""
        return self._info().get("VersionId") not in (None, "null")

    def is_file(self) -> bool:
        return self.stamp() is not None

    def exists(self) -> bool:
        """A folder must hold a file: some stores go on listing one that has been emptied."""
        files = self.files()
        return self in files or (bool(files) and not self._mark.is_file())

    def glob(self, pattern: str) -> Iterator[Self]:
        """Among the files and folders directly in it."""
        start, depth = re.split(r"[*?[]", pattern)[0], len(self.key.parts)
        starts = (start, UNFINISHED + start) if start else ("",)
        paths = (path for each in starts for path in self.files(each) if path != self)
        names = {path.key.parts[depth] for path in paths}
        for name in sorted(names):
            if fnmatchcase(name, pattern.removesuffix("/")) and UNFINISHED + name not in names:
                yield self / name

    def files(self, start: str = "") -> dict[Self, Stamp]:
        """Every file below it whose path from there has this start or, for a file, itself."""
        with asking_about(str(self)) as store:
            found = store.find(str(self.key), detail=True, prefix=start)
        return {
            type(self)(PurePosixPath(key)): _stamp(each)
            for key, each in found.items()
            if each["type"] == "file" and not key.endswith("/") and ".." not in key.split("/")
        }

    def read_bytes(self) -> bytes:
        return reading(str(self), lambda store: store.cat_file(str(self.key), max_concurrency=1))

    def touch(self) -> None:
        self._pass_guards()
        with asking_about(str(self)) as store:
            store.pipe_file(str(self.key), b"", timeout=SECONDS_TO_WRITE)

    def unlink(self) -> None:
        self._pass_guards()
        with asking_about(str(self)) as store:
            store.rm_file(str(self.key))

    @property
    def copy(self) -> Path:
        """Where its local copy is, once fetched."""
        return copies_folder() / self.key

    def fetch(self) -> Path:
        """Bring the copy of a file or folder up to date."""
        for path, stamp in self.drop_stale_copies().items():
            if path not in _copied or not path.copy.exists():
                path._download()
                _copied[path] = stamp.tag
        return self.copy

    def drop_stale_copies(self) -> dict[Self, Stamp]:
        """Of the files below it that have changed or gone. Returns those there are now."""
        stored = self.files()
        current = {(path, stamp.tag) for path, stamp in stored.items()}
        for path, _ in set(_copied.copy().items()) - current:
            if path.key.is_relative_to(self.key):
                _copied.pop(path, None)
                path.drop_copy()
        return stored

    def drop_copy(self) -> None:
        remove_local(self.copy)

    def put(self, source: Path) -> None:
        """Become a copy of a local file."""
        self._pass_guards()
        longest = 2 * SECONDS_TO_WRITE + source.stat().st_size / LEAST_BYTES_A_SECOND
        with asking_about(str(self)) as store:
            sending = store._put_file(str(source), str(self.key))
            upload = asyncio.run_coroutine_threadsafe(
                asyncio.wait_for(sending, longest), store.loop
            )
            try:
                # A slow link and a dead store look alike from here, so ask it something else.
                while not wait([upload], SECONDS_BETWEEN_PROBES).done:
                    self._info()
                upload.result()
            finally:
                upload.cancel()

    def take(self, source: Path) -> None:
        """Appear whole as a local file or folder, which is kept as the copy."""
        if source.is_file():
            self.put(source)
        else:
            self._mark.touch()
            self._empty()
            for file in filter(Path.is_file, source.rglob("*")):
                (self / file.relative_to(source).as_posix()).put(file)
            self._mark.unlink()
        self.drop_copy()
        source.replace(self.copy)
        _copied.update({path: stamp.tag for path, stamp in self.files().items()})

    def remove(self) -> None:
        if (kind := self._info().get("type")) == "file":
            self.unlink()
        elif kind:
            self._mark.touch()
            self._empty()
            self._mark.unlink()
        self.drop_copy()

    @property
    def _mark(self) -> Self:
        return self.with_name(UNFINISHED + self.name)

    def _info(self) -> dict[str, Any]:
        with suppress(FileNotFoundError), asking_about(str(self)) as store:
            return store.info(str(self.key))
        return {}

    def _download(self) -> None:
        self.copy.parent.mkdir(parents=True, exist_ok=True)
        scratch = scratch_beside(self.copy)
        try:
            reading(str(self), lambda store: store.get_file(str(self.key), str(scratch)))
            scratch.replace(self.copy)
        finally:
            remove_local(scratch)

    def _empty(self) -> None:
        for file in self.files():
            file.unlink()

    def _pass_guards(self) -> None:
        for guard, folder in list(guards.items()):
            if self.key.is_relative_to(folder.key):
                guard()


def _stamp(details: dict[str, Any]) -> Stamp:
    return Stamp(details["size"], details["ETag"].strip('"'))
