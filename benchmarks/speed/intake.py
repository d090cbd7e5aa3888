"""Ingest and validation of ten million CSV rows, beside a bare polars read and write.

Each lap is a process of its own, since Great Expectations' import and peak memory are part
of what is measured.
"""

import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import polars as pl

from benchmarks.results import Result
from penchant.intake import ingest, validate
from penchant.lake import Lake
from penchant.schemas.settings import Settings

ROWS = 10_000_000


def measure(runs: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _alone(_write_export, folder)
        laps = [
            [_alone(lap, folder, run) for lap in (_bare, _import, _intake, _intake)]
            for run in range(runs)
        ]
    bare, imported, first, again = (
        statistics.median(seconds for seconds, _ in own) for own in zip(*laps, strict=True)
    )
    peak = max(lap[2][1] for lap in laps)
    allowed = 3 * bare + imported
    yield Result(
        "Ingest and validation, 10 million simulated CSV rows",
        f"{first:.2f} s",
        f"polars read and write {bare:.2f} s; Great Expectations' import {imported:.2f} s",
        f"at most 3x the one plus the other: {allowed:.2f} s",
        first <= allowed,
    )
    yield Result("Its process's peak memory", f"{peak:,.0f} MB", "", "under 1.5 GB", peak < 1500)
    yield Result("The same sources again", f"{again:.2f} s", "", "under 1 s", again < 1)


def _alone(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        return process.apply(_timed, (work, *arguments))


def _timed(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Seconds, and the whole process's peak in megabytes."""
    import_module("penchant.dataset")  # numba and SciPy, which any run has loaded already
    started = time.perf_counter()
    work(*arguments)
    seconds = time.perf_counter() - started
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak[0]) / 1024


def _write_export(folder: Path) -> None:
    from penchant.simulate import simulate_shop

    simulate_shop(events=ROWS).write(folder)


def _bare(folder: Path, run: int) -> None:
    pl.read_csv(folder / "events.csv").write_parquet(folder / "bare.parquet")


def _import(folder: Path, run: int) -> None:
    import_module("great_expectations")


def _intake(folder: Path, run: int) -> None:
    settings, lake = Settings(events=[folder / "events.csv"]), Lake(folder / f"lake-{run}")
    validate(ingest(settings, lake), settings, lake)
