"""How heavy work runs: serial kernels over fixed shards, behind one `map`.

Shards and random streams depend on the data and the seed alone, and blocks come back in shard
order, so results are the same on any number of threads or workers.
"""

import logging
import math
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar, cast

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
CACHE_LINE = 64


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    compiled = numba.njit(nogil=True, fastmath=REORDERED_SUMS, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


class computed_once(cached_property[Block]):  # noqa: N801 - a decorator
    """Too large for every thread to make its own, as they would from Python 3.12 on."""

    def __init__(self, compute: Callable[[Any], Block]) -> None:
        super().__init__(compute)
        self._turn = threading.RLock()

    def __get__(self, *place: Any) -> Any:
        with self._turn:
            return super().__get__(*place)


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


def in_runs(parts: list[Shard], count: int) -> list[list[Shard]]:
    """At most `count` runs of consecutive parts, as even as can be."""
    cuts = np.unique(np.linspace(0, len(parts), count + 1).round().astype(int))
    return [parts[start:stop] for start, stop in pairwise(cuts)]


def runs_for_column_sums(parts: list[Shard], matrix: scipy.sparse.csr_array) -> list[list[Shard]]:
    """Each run will return a row for every column, so it needs many more entries than columns."""
    per_column = matrix.nnz / matrix.shape[1]
    return in_runs(parts, 2 * int(max(per_column / 128, min(per_column / 40, 4), 1)))


def aligned(shape: tuple[int, ...], allocate: Callable[..., np.ndarray] = np.zeros) -> np.ndarray:
    """An array of float32 that begins a cache line."""
    size = math.prod(shape)
    memory = allocate(size + CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


class Kept(Protocol):
    """Shards that stay where they are worked on, from one `map` to the next, and may change there.

    They may have a table, which starts as zeros. Work then gets each shard followed by the rows
    of its `span`, which it alone may write. As a shared argument, they stand for the whole table.
    """

    def map(self, work: Callable[..., Block], *shared: Any) -> list[Block]: ...

    def table(self) -> np.ndarray: ...


class KeptHere:
    """In this process."""

    def __init__(self, shards: list[Any], shape: tuple[int, int] | None) -> None:
        self._table = aligned(shape or (0, 0))
        self.jobs = [(each, self._table[each.span]) if shape else (each,) for each in shards]

    def map(self, work: Callable[..., Block], *shared: Any) -> list[Block]:
        shared = tuple(each.table() if isinstance(each, KeptHere) else each for each in shared)
        return _on_threads(lambda job: work(*job, *shared), self.jobs)

    def table(self) -> np.ndarray:
        return self._table


class Site:
    """Where shards are kept: this process, unless a cluster takes its place."""

    def keep(self, shards: list[Any], shape: tuple[int, int] | None) -> Kept:
        return KeptHere(shards, shape)

    def share(self, content: Any) -> Any:
        return content

    def threads(self) -> list[int]:
        """Of each worker."""
        return [thread_count()]


site: ContextVar[Site] = ContextVar("site", default=Site())  # noqa: B039 - it has no state
worker_threads: ContextVar[int | None] = ContextVar("worker_threads", default=None)


def keep(shards: Iterable[Any], table: tuple[int, int] | None = None) -> Kept:
    """Hand shards to the workers, with the shape of their table. Only `map` reaches them after."""
    return site.get().keep(list(shards), table)


def share(content: Any) -> Any:
    """Stands for it among the shared arguments of kept shards, so each worker gets it only once."""
    return site.get().share(content)


def map(work: Callable[..., Block], shards: Iterable[Any] | Kept, *shared: Any) -> list[Block]:
    """Return `work(shard, *shared)` for every shard, in order. Plain shards use this process."""
    if isinstance(shards, Iterable):
        return _on_threads(lambda shard: work(shard, *shared), list(shards))
    return shards.map(work, *shared)


def thread_count() -> int:
    """A worker's own, or the cores this process may use, unless NUMBA_NUM_THREADS is set."""
    cores = os.environ.get("NUMBA_NUM_THREADS", numba.config.NUMBA_DEFAULT_NUM_THREADS)
    return worker_threads.get() or int(cores)


def _on_threads(work: Callable[[Shard], Block], shards: list[Shard]) -> list[Block]:
    """The caller works too, so a map inside a map never waits for a thread."""
    turns, blocks = iter(range(len(shards))), {}
    errors: dict[int, BaseException] = {}

    def take_turns() -> None:
        while not errors and (turn := next(turns, None)) is not None:
            try:
                blocks[turn] = work(shards[turn])
            except BaseException as error:
                errors[turn] = error

    with serial_blas():
        spare = thread_count() - 1
        helpers = [
            _pool(spare).submit(copy_context().run, take_turns)
            for _ in range(min(spare, len(shards) - 1))
        ]
        take_turns()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return [blocks.pop(turn) for turn in range(len(shards))]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "penchant")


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
