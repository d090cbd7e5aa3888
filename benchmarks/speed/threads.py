"""The kernels on two threads beside one."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import numpy as np

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import per_iteration
from penchant.dataset import Dataset
from penchant.models import AspectModel, BiasedMF, ImplicitALS
from penchant.models.top import top_items


def on_threads(count: int, work: Callable[[int], object], times: int) -> None:
    with mock.patch.dict(os.environ, NUMBA_NUM_THREADS=str(count)):
        work(times)


def scaling(name: str, runs: int) -> Iterator[Result]:
    purchases = matrices.matrix(name)
    stars = purchases.copy()
    stars.data[:] = np.random.default_rng(0).integers(1, 6, stars.nnz)
    dataset, rated = Dataset.of(purchases), Dataset.of(stars)
    model = ImplicitALS().fit(dataset)
    lists = partial(top_items, model.user_factors, model.item_factors, 10, dataset.purchases)
    stages = {
        "an ALS iteration": (lambda n: ImplicitALS(iterations=n).fit(dataset), (2, 12)),
        "an EM iteration": (
            lambda n: AspectModel(16, iterations=n, tolerance=0).fit(dataset),
            (2, 42),
        ),
        "a BMF sweep": (
            lambda n: BiasedMF(factors=30, sweeps=n, purchase_factors=0).fit(rated),
            (2, 12),
        ),
        "top-10 lists": (lambda n: [lists() for _ in range(n)], (0, 1)),
    }
    for what, (work, counts) in stages.items():
        one, two = (per_iteration(partial(on_threads, n, work), counts, runs) for n in (1, 2))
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
