"""How heavy work runs: pure kernels over fixed shards, behind one `map`.

Shards and random streams depend on the data and the seed alone, and blocks come back in shard
order, so results are the same on any number of threads.
"""

import logging
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
import scipy.linalg
import scipy.sparse
from threadpoolctl import ThreadpoolController

log = logging.getLogger(__name__)

Shard = TypeVar("Shard")
Block = TypeVar("Block")
Step = TypeVar("Step")
Function = TypeVar("Function", bound=Callable[..., Any])

# Enough for reductions to vectorise, while NaN and infinity keep their meaning.
REORDERED_SUMS = {"reassoc", "contract", "nsz", "arcp"}
SECONDS_BETWEEN_PROGRESS_LINES = 3.0


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    compiled = numba.njit(nogil=True, fastmath=REORDERED_SUMS, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


class Rows(NamedTuple):
    """Consecutive rows of a CSR matrix, the first of which is row `start` of the whole."""

    start: int
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.indptr) - 1)


def row_shards(
    matrix: scipy.sparse.csr_array, size: int = 1 << 16, row_cost: int = 8
) -> list[Rows]:
    """Cut a matrix into shards of about `size` entries, counting each row as `row_cost` more."""
    indptr = matrix.indptr.astype(np.int64)
    indices = matrix.indices.astype(np.int32, copy=False)
    work = indptr + row_cost * np.arange(len(indptr))
    even_count = 2 * int(np.ceil(work[-1] / size / 2))
    cuts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], even_count + 1)))
    shards = []
    for start, stop in pairwise(cuts):
        entries = slice(indptr[start], indptr[stop])
        offsets = indptr[start : stop + 1] - indptr[start]
        shards.append(Rows(int(start), offsets, indices[entries], matrix.data[entries]))
    return shards


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map(work: Callable[..., Block], shards: Iterable[Shard], *shared: Any) -> list[Block]:
    """Return `work(shard, *shared)` for every shard, in order."""
    shards = list(shards)
    with serial_blas():
        if len(shards) < 2 or thread_count() == 1 or getattr(_worker, "is_pooled", False):
            return [work(shard, *shared) for shard in shards]
        return list(_pool(thread_count()).map(lambda shard: work(shard, *shared), shards))


def thread_count() -> int:
    """The cores this process may use, or fewer where NUMBA_NUM_THREADS says so."""
    return int(os.environ.get("NUMBA_NUM_THREADS", numba.config.NUMBA_DEFAULT_NUM_THREADS))


_worker = threading.local()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # Marked, so that a map inside a map runs in place instead of waiting for itself.
    return ThreadPoolExecutor(threads, "penchant", lambda: setattr(_worker, "is_pooled", True))


class _SerialBlas:
    """BLAS's thread limit is process-wide, so the last of several holders restores it."""

    def __init__(self) -> None:
        self.controller = ThreadpoolController()
        self.lock = threading.Lock()
        self.holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.holders:
                self.limit = self.controller.limit(limits=1, user_api="blas")
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    self.limit.restore_original_limits()


serial_blas = _SerialBlas()


def random_stream(seed: int, stage: str, *position: int) -> np.random.Generator:
    """An independent generator for one stage and, within it, one sweep or block."""
    return np.random.default_rng([seed, zlib.crc32(stage.encode()), *position])


def progress(steps: Sequence[Step], label: str) -> Iterator[Step]:
    """Yield the steps, and log how far they are when they take long."""
    reported = time.monotonic()
    for done, step in enumerate(steps):
        if time.monotonic() - reported > SECONDS_BETWEEN_PROGRESS_LINES:
            log.info("%s: %d of %d", label, done, len(steps))
            reported = time.monotonic()
        yield step
