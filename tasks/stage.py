"""What all tasks share: a timing, a line of progress, and retries for transient faults alone."""

import errno
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar, cast
from uuid import UUID

import pyarrow
from prefect import State, get_run_logger, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import MissingContextError

from penchant.dataset import Dataset
from penchant.errors import PenchantError, WorkerLostError
from penchant.lake import Lake
from penchant.lake.files import Location
from penchant.schemas.settings import Settings

log = logging.getLogger("penchant")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Folder = TypeVar("Folder", bound=Location)

TRANSIENT = (errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ECONNRESET)
SECONDS_BEFORE_RETRIES = [2.0, 20.0]


@dataclass
class Journal:
    """What a run's tasks have done so far."""

    progress_bar: UUID | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    dataset: dict[Path, Dataset] = field(default_factory=dict)
    """The one that was loaded last."""


_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


def journal() -> Journal:
    return _journal.get() or Journal()


@contextmanager
def keeping_journal() -> Iterator[None]:
    """For the length of a run, during which the library's log lines reach Prefect too."""
    bar = cast(UUID, create_progress_artifact(0, description="The night's progress"))
    token, forwarder, level = _journal.set(Journal(bar)), _ToPrefect(), log.level
    log.addHandler(forwarder)
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(forwarder)
        journal().dataset.clear()
        _journal.reset(token)


def stage(
    name: str, percent_done: int | None = None
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a function a named task. Prefect's cache is off: the lake reuses by fingerprint."""

    def decorate(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(SECONDS_BEFORE_RETRIES),
            retry_delay_seconds=SECONDS_BEFORE_RETRIES,
            retry_condition_fn=_is_transient,
        )
        @wraps(work)
        def timed(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            started, record = time.perf_counter(), journal()
            result = work(*arguments, **keywords)
            # The C library would keep what a stage has freed: gigabytes, for a large shop.
            pyarrow.system_memory_pool().release_unused()
            seconds = time.perf_counter() - started
            record.seconds[name] = round(record.seconds.get(name, 0) + seconds, 3)
            log.info("  %-22s%6.1f s", name, seconds)
            if percent_done and record.progress_bar:
                update_progress_artifact(record.progress_bar, percent_done)
            return result

        return cast(Callable[Arguments, Result], timed)

    return decorate


class Saved(Protocol):
    def save(self, folder: Path) -> None: ...


def built(
    settings: Settings, name: str, inputs: Sequence[object], build: Callable[[Path], object]
) -> Path:
    """The stage folder for these inputs, filled by `build` unless an earlier run did that."""
    return noted(Lake.at(settings.lake).stage(name, [*inputs, settings.seed], build))


def saved(
    settings: Settings, name: str, inputs: Sequence[object], make: Callable[[], Saved]
) -> Path:
    """The same, for a result that saves itself."""
    return built(settings, name, inputs, lambda folder: make().save(folder))


def noted(folder: Folder) -> Folder:
    """Keep a folder from being pruned at the end of this run."""
    journal().folders.add(folder.name)
    return folder


def load_dataset(folder: Path) -> Dataset:
    """Consecutive tasks read the same one, and a stage's folder never changes."""
    loaded = journal().dataset
    if folder not in loaded:
        loaded.clear()  # first, so that two are never in memory
        loaded[folder] = Dataset.load(folder)
    return loaded[folder]


def _is_transient(task: Any, task_run: Any, state: State) -> bool:
    error = state.data
    if isinstance(error, WorkerLostError):  # a stage starts cold, so it comes to the same again
        log.warning("%s", error)
        return True
    # By message, because polars and DuckDB report the system's errors without a number.
    is_transient = any(os.strerror(number) in str(error) for number in TRANSIENT)
    return is_transient and not isinstance(error, PenchantError)


class _ToPrefect(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(MissingContextError):  # a worker thread belongs to no run
            get_run_logger().log(record.levelno, record.getMessage().strip())
