"""Ten items for every user, without those they bought, beside implicit on the same factors."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import race
from penchant.models.als import ImplicitALS
from penchant.models.top import top_items

# implicit takes minutes on the largest cases, so they are cut to the first users, for both.
MOST_SCORES = 2_000_000_000
RANKS = (16, 50, 64, 128, 256)


def ours(users: np.ndarray, items: np.ndarray, bought: scipy.sparse.csr_matrix) -> np.ndarray:
    return top_items(users, items, 10, bought)[1]


def implicit(
    users: np.ndarray, items: np.ndarray, bought: scipy.sparse.csr_matrix, blas_threads: int
) -> np.ndarray:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(users.shape[1], num_threads=2)
    model.user_factors, model.item_factors = users, items
    with threadpool_limits(blas_threads, "blas"):
        return model.recommend(np.arange(len(users)), bought, N=10)[1]


def compare(name: str, rank: int, runs: int) -> Result:
    purchases = matrices.matrix(name)
    model = ImplicitALS(rank).fit(purchases)
    count = min(purchases.shape[0], MOST_SCORES // purchases.shape[1])
    task = model.user_factors[:count], model.item_factors, purchases[:count]
    # Its docs advise one BLAS thread, but scoring is a matrix product, so two are tried as well.
    peers = {f"implicit, {n}-thread BLAS": partial(implicit, *task, n) for n in (1, 2)}
    timings = race({"ours": partial(ours, *task), **peers}, runs)
    peer = min(peers, key=lambda who: timings[who].seconds)
    agrees = np.allclose(timings["ours"].outcome, timings[peer].outcome, atol=1e-4)
    ratio = timings[peer].seconds / timings["ours"].seconds
    return Result(
        f"Top-10 for {count:,} users, {matrices.label(name)}, rank {rank}",
        f"{timings['ours']}, {'the same' if agrees else 'different'} scores: {ratio:.1f}x",
        f"{peer}: {timings[peer]}",
        "3x",
        ratio >= 3 and agrees,
    )


def measure(runs: int) -> Iterator[Result]:
    compare("dense 100k", 16, 1)  # so that no import or compilation is timed
    for name in matrices.names():
        for rank in RANKS if name in matrices.SIMULATED else (64,):
            yield compare(name, rank, runs)
