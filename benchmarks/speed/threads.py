"""The kernels on two threads beside one."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean
from unittest import mock

import numpy as np

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import iteration_costs, race
from penchant.dataset import Dataset
from penchant.models import AspectModel, BiasedMF, ImplicitALS
from penchant.models.top import top_items


def on_threads(count: int, times: Callable[[], list[float]]) -> float:
    with mock.patch.dict(os.environ, NUMBA_NUM_THREADS=str(count)):
        return fmean(times())


def scaling(name: str, runs: int) -> Iterator[Result]:
    purchases = matrices.matrix(name)
    stars = purchases.copy()
    stars.data[:] = np.random.default_rng(0).integers(1, 6, stars.nnz)
    dataset, rated = Dataset.of(purchases), Dataset.of(stars)
    model = ImplicitALS().fit(dataset)
    lists = partial(top_items, model.user_factors, model.item_factors, 10, dataset.purchases)
    fits = {
        "an ALS iteration": partial(ImplicitALS(iterations=6).fit, dataset),
        "an EM iteration": partial(AspectModel(16, iterations=30, tolerance=0).fit, dataset),
        "a BMF sweep": partial(BiasedMF(factors=30, sweeps=12, purchase_factors=0).fit, rated),
    }
    stages = {what: partial(iteration_costs, fit) for what, fit in fits.items()}
    stages["top-10 lists"] = lambda: [race({"": lists}, 1)[""].seconds]
    for what, times in stages.items():
        laps = [[on_threads(count, times) for count in (1, 2)] for _ in range(runs)]
        one, two = np.median(laps, axis=0)
        yield Result(
            f"Two threads, {what}, {matrices.label(name)}",
            f"{1e3 * two:,.0f} ms: {one / two:.2f}x",
            f"one thread: {1e3 * one:,.0f} ms",
            "1.8x",
            one / two >= 1.8,
        )


def measure(runs: int) -> Iterator[Result]:
    for name in ("dense 10M", "long-tailed 10M"):
        yield from scaling(name, runs)
