"""Whole nights at default settings, from the command line, beside a plain flow over the peers."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

import polars as pl

from benchmarks import data
from benchmarks.nights import EXAMPLES, Night, Run, new_folder, night, run, two_nights
from benchmarks.results import Result

AnyRun = TypeVar("AnyRun", bound=Run)


def median(runs: Sequence[AnyRun]) -> AnyRun:
    return sorted(runs, key=lambda each: each.seconds)[len(runs) // 2]


def quality(ndcg: float, rmse: float | None) -> str:
    return f"NDCG@10 {ndcg:.3f}" + (f", RMSE {rmse:.3f}" if rmse else "")


def described(done: Night) -> str:
    return f"{done}, {quality(**done.version.manifest['headline'])}"


def demo(runs: int) -> Iterator[Result]:
    night(new_folder(), "demo")  # compiles, and makes Prefect's database
    warm = median([night(new_folder(), "demo") for _ in range(runs)])
    yield Result("The demo", str(warm), target="25 s", met=warm.seconds <= 25)
    cold = night(new_folder(), "demo", NUMBA_CACHE_DIR=str(new_folder())).seconds - warm.seconds
    yield Result(
        "First-time compilation, in the demo", f"{cold:.1f} s", target="30 s", met=cold <= 30
    )


def movielens_nights() -> tuple[Night, Night]:
    folder, source = new_folder(), data.FOLDER / "ml-1m"
    for name in ("movies.dat", "users.dat"):
        shutil.copy(source / name, folder)
    settings = (EXAMPLES / "ml-1m-csv.toml").read_text()
    (folder / "penchant.toml").write_text(settings.replace("ratings.csv.gz", "ratings.csv"))
    events = pl.read_csv(source / "ratings.csv.gz").sample(fraction=1, shuffle=True, seed=0)
    return two_nights(folder, events, "ratings.csv")


def real_night(name: str) -> Night:
    config = EXAMPLES / f"{name.replace('ml-1m', 'ml-1m-csv')}.toml"
    return night(
        new_folder(), "run", "--config", config, PENCHANT_DATA_FOLDER=str(data.FOLDER / name)
    )


def movielens(runs: int) -> Iterator[Result]:
    folder, ours, theirs = new_folder(), [], []
    for _ in range(runs):
        ours.append(real_night("ml-1m"))
        paths = {"PYTHONPATH": str(EXAMPLES.parent), "REAL_DATA_DIR": str(data.FOLDER)}
        theirs.append(run([sys.executable, "-m", "benchmarks.plain_flow"], folder, **paths))
    whole, plain = median(ours), median(theirs)
    reached, ratio = (
        json.loads((folder / "metrics.json").read_text()),
        plain.seconds / whole.seconds,
    )
    own = whole.version.manifest["headline"]
    yield Result(
        "A first night on ML-1M",
        f"{ratio:.1f}x: {described(whole)}",
        f"plain flow {plain}, {quality(**reached)}",
        "3x; 75 s; 2 GB",
        ratio >= 3
        and whole.seconds <= 75
        and whole.gigabytes <= 2
        and own["ndcg"] >= reached["ndcg"]
        and own["rmse"] <= reached["rmse"],
    )
    first, second = map(median, zip(*(movielens_nights() for _ in range(runs)), strict=True))
    share = second.seconds / first.seconds
    what = "ML-1M with 1% new events, tuning reused"
    yield Result(what, str(second), target="35 s", met=second.seconds <= 35)
    yield Result(
        "That, over its first night", f"{share:.0%}", f"first night {first}", "50%", share <= 0.5
    )


def measure(runs: int) -> Iterator[Result]:
    yield from demo(runs)
    yield from movielens(runs)
    for name in ("ml-100k", "online-retail", "book-crossing"):
        yield Result(f"A first night on {name}, once", described(real_night(name)))
