"""One holder at a time: a file lock on a disk, and a lease in an object store."""

import json
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from penchant.errors import StoreError
from penchant.lake.bucket import SECONDS_TO_WRITE, ConflictError, asking_about
from penchant.lake.files import Location
from penchant.lake.stored import StoredPath, guards

log = logging.getLogger(__name__)

# A lease that has not been renewed for this long belongs to a process that died.
LEASE_SECONDS = 60.0
RENEWALS_PER_LEASE = 6
SECONDS_BETWEEN_LOOKS = 0.5
SECONDS_FOR_A_RENEWAL = 5

_held: dict[str, StoredPath] = {}


@contextmanager
def holding(path: Location, when_waiting: str | None = None) -> Iterator[None]:
    """If the process dies, a file lock is free at once and a lease when it runs out."""
    lock = Lease(path) if isinstance(path, StoredPath) else FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if when_waiting:
            log.info(when_waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def leases() -> dict[str, StoredPath]:
    """Those that this process holds, for `on_behalf_of`."""
    return dict(_held)


@contextmanager
def on_behalf_of(held: dict[str, StoredPath]) -> Iterator[None]:
    """Let a worker write only for as long as the run that it works for has its leases."""

    def confirm() -> None:
        for holder, path in held.items():
            if Lease(path).read()[0] != holder:
                raise StoreError(f"The run no longer holds {path.parent}.")

    if held:
        guards[confirm] = next(iter(held.values())).parent
    try:
        yield
    finally:
        guards.pop(confirm, None)


class Lease:
    """An object that its holder keeps rewriting, each time on condition that no one else has.

    Those who wait go by how long they have seen it unchanged, so no clocks need agree.
    """

    def __init__(self, path: StoredPath) -> None:
        self.path, self.holder = path, uuid.uuid4().hex
        self._tag: str | None = None
        self._renewed_at = 0.0
        self._renewing, self._released = threading.Lock(), threading.Event()

    def acquire(self, blocking: bool = True) -> None:
        watched, since = None, time.monotonic()
        while True:
            holder, self._tag = self.read()
            if self._tag != watched:
                watched, since = self._tag, time.monotonic()
            is_free = holder is None or time.monotonic() - since > LEASE_SECONDS
            if is_free and self._write(self.holder):
                break
            if not blocking:
                raise Timeout(str(self.path))
            time.sleep(SECONDS_BETWEEN_LOOKS)
        self._require_conditions()
        guards[self.confirm], _held[self.holder] = self.path.parent, self.path
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def confirm(self, margin: float = 0.5) -> None:
        """Raise unless the lease is ours. A process may have slept, or lost its network."""
        with self._renewing:
            is_recent = 0 <= time.time() - self._renewed_at < margin * LEASE_SECONDS
            if not (is_recent or self._released.is_set() or self._write(self.holder)):
                self._renewed_at = 0
                raise StoreError(
                    f"Another run has taken over {self.path.parent}, because this one was out of "
                    f"touch for over {LEASE_SECONDS:g} s. This run has stopped writing."
                )

    def release(self) -> None:
        del guards[self.confirm]
        self._released.set()
        _held.pop(self.holder)
        # Where the store is slow to answer, or does not, the lease runs out instead.
        if self._renewing.acquire(timeout=SECONDS_FOR_A_RENEWAL):
            with suppress(StoreError):
                self._write(None)
            self._renewing.release()

    def _keep_renewing(self) -> None:
        while not self._released.wait(LEASE_SECONDS / RENEWALS_PER_LEASE):
            with suppress(StoreError):  # the next write will find out
                self.confirm(margin=0)

    def read(self) -> tuple[str | None, str | None]:
        """The holder and the tag. In this order of asking, a stale tag can only fail a write."""
        with suppress(FileNotFoundError):
            if stamp := self.path.stamp():
                content = self.path.read_bytes()
                return json.loads(content)["holder"] if content else None, stamp.tag
        return None, None

    def _write(self, holder: str | None) -> bool:
        began = time.time()
        tag = self._put(
            holder, {"IfMatch": f'"{self._tag}"'} if self._tag else {"IfNoneMatch": "*"}
        )
        if tag is None:
            # An earlier write of ours may have arrived, although its answer did not.
            found, tag = self.read()
            if found != self.holder or tag == self._tag:
                return False
            self._tag = tag
            return self._write(holder)
        self._tag, self._renewed_at = tag, began
        return True

    def _put(self, holder: str | None, condition: dict[str, str]) -> str | None:
        content = json.dumps({"holder": holder, "write": uuid.uuid4().hex}).encode()
        with suppress(ConflictError, FileNotFoundError), asking_about(str(self.path)) as store:
            answer = store.pipe_file(
                str(self.path.key), content, timeout=SECONDS_TO_WRITE, **condition
            )
            return answer["ETag"].strip('"')
        return None

    def _require_conditions(self) -> None:
        if self._put(None, {"IfNoneMatch": "*"}) or self._put(None, {"IfMatch": f'"{"0" * 32}"'}):
            raise StoreError(
                f"The store of {self.path.parent} ignores conditional writes, so it could not "
                "keep two runs apart. Use a store that has If-Match and If-None-Match."
            )
