"""Implicit ALS beside irspack and implicit: the same objective, ten iterations each."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from benchmarks import matrices
from benchmarks.results import Result
from benchmarks.timing import race
from penchant import compute
from penchant.models.als import ImplicitALS

ALPHA, PENALTY, ITERATIONS = 10, 10, 10
OTHER_RANKS = (16, 50, 128, 256)
AT_EVERY_RANK = ("dense 100k", "long-tailed 100k", "dense 1M", "long-tailed 1M")

Factors = tuple[np.ndarray, np.ndarray]


def ours(purchases: scipy.sparse.csr_matrix, rank: int) -> Factors:
    model = ImplicitALS(rank, ALPHA, PENALTY, ITERATIONS).fit(purchases)
    return model.user_factors, model.item_factors


def irspack(purchases: scipy.sparse.csr_matrix, rank: int) -> Factors:
    from irspack import IALSRecommender

    model = IALSRecommender(
        purchases * ALPHA,
        n_components=rank,
        alpha0=1,
        reg=PENALTY,
        nu=0,
        loss_type="ORIGINAL",
        n_threads=2,
        train_epochs=ITERATIONS,
    )
    with redirect_stdout(io.StringIO()):  # its progress bar
        model.learn()
    return model.get_user_embedding(), model.get_item_embedding()


def implicit(purchases: scipy.sparse.csr_matrix, rank: int) -> Factors:
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            rank, PENALTY, 1 + ALPHA, iterations=ITERATIONS, num_threads=2, random_state=0
        )
        model.fit(purchases, show_progress=False)
    return model.user_factors, model.item_factors


def loss(purchases: scipy.sparse.csr_matrix, users: np.ndarray, items: np.ndarray) -> float:
    """Hu, Koren and Volinsky's objective, per event."""
    users, items = users.astype(np.float64), items.astype(np.float64)
    total = np.vdot(users.T @ users, items.T @ items)
    total += PENALTY * (np.vdot(users, users) + np.vdot(items, items))
    rows, columns = purchases.nonzero()
    for span in compute.spans(len(rows), 4096):
        scores = np.einsum("nf,nf->n", users[rows[span]], items[columns[span]])
        total += np.sum((1 + ALPHA) * (1 - scores) ** 2 - scores**2)
    return float(total / len(rows))


def measure(runs: int) -> Iterator[Result]:
    cases = [(name, 64) for name in matrices.names()]
    cases += [(name, rank) for name in AT_EVERY_RANK for rank in OTHER_RANKS]
    for name, rank in cases:
        purchases = matrices.matrix(name)
        fits = {"ours": ours, "irspack": irspack, "implicit": implicit}
        for fit in fits.values():
            fit(purchases[:300, :300], rank)
        timings = race({who: partial(fit, purchases, rank) for who, fit in fits.items()}, runs)
        peer = min(("irspack", "implicit"), key=lambda who: timings[who].seconds)
        own, theirs = (loss(purchases, *timings[who].outcome) for who in ("ours", peer))
        ratio = timings[peer].seconds / timings["ours"].seconds
        yield Result(
            f"ALS, {matrices.label(name)}, rank {rank}",
            f"{timings['ours']}, loss {own:.4f}: {ratio:.1f}x",
            f"{peer} {timings[peer]}, loss {theirs:.4f}",
            "3x, loss within 0.2%",
            ratio >= 3 and own <= 1.002 * theirs,
        )
