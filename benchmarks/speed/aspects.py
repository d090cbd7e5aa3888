"""An EM iteration beside scikit-learn's NMF with KL loss, and two threads beside one."""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import scipy.sparse

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import race
from penchant.dataset import Dataset
from penchant.models.als import ImplicitALS
from penchant.models.aspects import LITERAL, AspectModel
from penchant.models.top import top_items

ASPECTS = 16
# Each is timed over both counts, and the difference leaves out what is done only once.
OUR_ITERATIONS, PEER_ITERATIONS = (2, 42), (1, 4)


def ours(dataset: Dataset, iterations: int, /, **keywords) -> None:
    AspectModel(ASPECTS, **keywords | {"iterations": iterations, "tolerance": 0}).fit(dataset)


def scikit_learn(purchases: scipy.sparse.csr_matrix, iterations: int) -> None:
    from sklearn.decomposition import NMF

    model = NMF(ASPECTS, init="random", solver="mu", beta_loss="kullback-leibler", tol=0)
    with warnings.catch_warnings(action="ignore"):
        model.set_params(max_iter=iterations, random_state=0).fit(purchases)


def per_iteration(fit: Callable[[int], None], counts: tuple[int, int], runs: int) -> float:
    short, long = race({str(count): partial(fit, count) for count in counts}, runs).values()
    return (long.seconds - short.seconds) / (counts[1] - counts[0])


def beside_peer(name: str, runs: int) -> Result:
    purchases = matrices.matrix(name)
    dataset = Dataset.of(purchases)
    default = per_iteration(partial(ours, dataset), OUR_ITERATIONS, runs)
    literal = per_iteration(partial(ours, dataset, **LITERAL), OUR_ITERATIONS, runs)
    peer = per_iteration(partial(scikit_learn, purchases), PEER_ITERATIONS, runs)
    ratio = peer / max(default, literal)
    return Result(
        f"Aspect model, an EM iteration, {matrices.label(name)}",
        f"{1e3 * default:.3g} ms, literal {1e3 * literal:.3g} ms: {ratio:.0f}x",
        f"scikit-learn {1e3 * peer:.3g} ms",
        "10x",
        ratio >= 10,
    )


def on_threads(count: int, work: Callable[..., object], *arguments: object) -> None:
    with mock.patch.dict(os.environ, NUMBA_NUM_THREADS=str(count)):
        work(*arguments)


def scaling(name: str, runs: int) -> Iterator[Result]:
    dataset = Dataset.of(matrices.matrix(name))
    model = ImplicitALS().fit(dataset)
    lists = partial(top_items, model.user_factors, model.item_factors, 10, dataset.purchases)

    def als(iterations: int) -> None:
        ImplicitALS(iterations=iterations).fit(dataset)

    stages = {
        "an ALS iteration": (als, (2, 12)),
        "an EM iteration": (partial(ours, dataset), OUR_ITERATIONS),
        "top-10 lists": (lambda times: [lists() for _ in range(times)], (0, 1)),
    }
    for what, (work, counts) in stages.items():
        one, two = (per_iteration(partial(on_threads, n, work), counts, runs) for n in (1, 2))
        yield Result(
            f"Two threads, {what}, {matrices.label(name)}",
            f"{1e3 * two:.3g} ms: {one / two:.2f}x",
            f"one thread: {1e3 * one:.3g} ms",
            "1.8x",
            one / two >= 1.8,
        )


def measure(runs: int) -> Iterator[Result]:
    beside_peer("dense 100k", 1)  # so that no import or compilation is timed
    for name in matrices.names():
        yield beside_peer(name, runs)
    for name in ("dense 10M", "long-tailed 10M"):
        yield from scaling(name, runs)
