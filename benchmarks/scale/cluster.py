"""Two Dask workers of one thread beside two local threads, on 10 million simulated events."""

import shutil
from collections.abc import Iterator
from functools import partial
from statistics import median

import psutil

from benchmarks.nights import large_shop, new_folder, night
from benchmarks.results import Result, Table
from benchmarks.timing import iteration_costs
from penchant.cluster import working_on
from penchant.dataset import Dataset
from penchant.lake import Lake
from penchant.lake.versions import Version
from penchant.models import AspectModel, BiasedMF, ImplicitALS


def measure(runs: int) -> Iterator[Result | Table]:
    night(large_shop(100_000), "run", "--set", "als.factors=128")  # compiles
    folder, laps = large_shop(10_000_000), []
    for _ in range(runs):
        for address in ("", "local"):
            shutil.rmtree(folder / "data_lake", ignore_errors=True)
            laps.append(night(folder, "run", "--set", f"cluster.address={address}"))
    threads, workers = (median(each.seconds for each in laps[side::2]) for side in (0, 1))
    yield Result(
        "A first night on two one-thread workers, with their start",
        f"{workers:.1f} s: {workers / threads:.2f}x the time",
        f"two threads: {threads:.1f} s",
        "at most 1.5x",
        workers <= 1.5 * threads,
    )
    yield _iterations(laps[-1].version)


def _iterations(version: Version) -> Table:
    dataset, chosen = Dataset.load(version.part("dataset")), version.manifest["settings"]
    rank, aspects = chosen["als"]["factors"], chosen["aspects"]["aspects"]
    models = {
        f"ALS, rank {rank}": ImplicitALS(rank),
        "BMF": BiasedMF(sweeps=20),
        f"Aspect model, {aspects} aspects": AspectModel(aspects, iterations=20, tolerance=0),
    }
    fits = {name: partial(model.fit, dataset) for name, model in models.items()}
    here = {name: median(iteration_costs(fit)) for name, fit in fits.items()}
    with working_on("local", Lake(new_folder())):
        rows = [
            (
                name,
                f"{median(iteration_costs(fit, _bytes_on_loopback)) / 1e6:,.1f}",
                f"{1e3 * here[name]:,.0f}",
                f"{1e3 * median(iteration_costs(fit)):,.0f}",
            )
            for name, fit in fits.items()
        ]
    header = "Model", "MB moved", "ms on two threads", "ms on two workers"
    return Table(
        "One iteration, for {:,} users and {:,} items".format(*dataset.shape), header, rows
    )


def _bytes_on_loopback() -> float:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent
