"""How long answers take, on a lake of 10 million simulated events."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

import polars as pl

import penchant
from benchmarks.nights import large_lake
from benchmarks.results import Result

PENCHANT = str(Path(sys.executable).with_name("penchant"))
QUESTIONS = 200
EVENTS_FOLDED_IN = 5


def median_seconds(calls: Iterable[Callable[[], object]]) -> float:
    laps = []
    for call in calls:
        started = perf_counter()
        call()
        laps.append(perf_counter() - started)
    return statistics.median(laps)


def result(what: str, seconds: float, target: float | None = None) -> Result:
    def spelt(time: float) -> str:
        return f"{time * 1000:.3g} ms" if time < 0.1 else f"{time:.2f} s"

    if target is None:
        return Result(what, spelt(seconds))
    return Result(what, spelt(seconds), target=spelt(target), met=seconds <= target)


def in_new_processes(lake: Path, user: str, runs: int) -> Iterator[Result]:
    loading = [sys.executable, "-c", f"import penchant; penchant.load({str(lake)!r})"]
    commands = {
        "`penchant --help`": ([PENCHANT, "--help"], 0.3),
        "`penchant recommend USER`": ([PENCHANT, "recommend", user, "--lake", lake], 1),
        "`penchant.load`, with Python's start and the imports": (loading, 0.5),
    }
    for what, (command, target) in commands.items():
        run = partial(subprocess.run, command, check=True, capture_output=True)
        yield result(what, median_seconds([run] * runs), target)


def measure_lake(lake: Path, runs: int) -> Iterator[Result]:
    model = penchant.load(lake)
    users = model.published.ids("user_id").sample(QUESTIONS, seed=0, shuffle=True)
    yield from in_new_processes(lake, users[0], runs)

    lists = [partial(model.recommend, user) for user in users]
    yield result(
        "One user's list from Python, a different user each time", median_seconds(lists), 0.005
    )

    baskets = model.recommend(users, EVENTS_FOLDED_IN).select(
        pl.format("new {}", "user_id").alias("user_id"), "item_id"
    )
    first, *later = (
        partial(model.recommend_from, each) for each in baskets.partition_by("user_id")
    )
    yield result("The first fold-in, which loads the models", median_seconds([first]))
    yield result(f"A fold-in of {EVENTS_FOLDED_IN} events", median_seconds(later), 0.02)

    category = model.variables["category"][0]
    filtered = [partial(model.recommend, user, category=category) for user in users]
    yield result("One user's list within a category", median_seconds(filtered))
    audience = partial(model.audience, category=category)
    yield result("An audience for a category", median_seconds([audience] * runs))


def measure(runs: int) -> Iterator[Result]:
    yield from measure_lake(large_lake(), runs)
