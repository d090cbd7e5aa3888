"""Implicit ALS beside irspack and implicit: time to the loss of the faster one's ten iterations."""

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
CLOSE_ENOUGH = 1.002
RANKS = (16, 50, 64, 128, 256)
# The peers take minutes on more events than this, so there everyone is timed once.
MOST_REPEATED = 2_000_000

Factors = tuple[np.ndarray, np.ndarray]


def ours(purchases: scipy.sparse.csr_matrix, rank: int, iterations: int = ITERATIONS) -> Factors:
    model = ImplicitALS(rank, ALPHA, PENALTY, iterations).fit(purchases)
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

    def of_purchases(span: slice) -> float:
        scores = np.einsum("nf,nf->n", users[rows[span]], items[columns[span]])
        return np.sum((1 + ALPHA) * (1 - scores) ** 2 - scores**2)

    return float(total + sum(compute.map(of_purchases, compute.spans(len(rows), 512)))) / len(rows)


def iterations_to(goal: float, purchases: scipy.sparse.csr_matrix, rank: int) -> tuple[int, float]:
    """The fewest of a few counts that reach the loss, or else the greatest; and its loss."""
    for count in (6, 8, 10, 12, 14, 16):
        if (reached := loss(purchases, *ours(purchases, rank, count))) <= goal:
            break
    return count, reached


def compare(name: str, rank: int, runs: int) -> Result:
    purchases, peers = matrices.matrix(name), {"irspack": irspack, "implicit": implicit}
    fits = {who: partial(fit, purchases, rank) for who, fit in peers.items()}
    is_large = purchases.nnz > MOST_REPEATED
    trial = race(fits, 1 if is_large else runs)
    peer = min(peers, key=lambda who: trial[who].seconds)
    theirs = loss(purchases, *trial[peer].outcome)
    needed, own = iterations_to(CLOSE_ENOUGH * theirs, purchases, rank)
    contenders = {
        "ours": partial(ours, purchases, rank, needed),
        "as many": partial(ours, purchases, rank),
    }
    timings = (
        trial | race(contenders, 1) if is_large else race(contenders | {peer: fits[peer]}, runs)
    )
    ratio, at_ten = (timings[peer].seconds / timings[who].seconds for who in ("ours", "as many"))
    return Result(
        f"ALS, {matrices.label(name)}, rank {rank}",
        f"{timings['ours']}, loss {own:.4f} in {needed} iterations: {ratio:.1f}x "
        f"({at_ten:.1f}x in {ITERATIONS})",
        f"{peer} {timings[peer]}, loss {theirs:.4f}",
        "3x, to a loss within 0.2%",
        ratio >= 3 and own <= CLOSE_ENOUGH * theirs,
    )


def measure(runs: int) -> Iterator[Result]:
    for fit in (irspack, implicit):
        fit(matrices.matrix("dense 100k"), 16)  # so that no import is timed
    for name in matrices.names():
        for rank in RANKS if name in matrices.SIMULATED else (64,):
            yield compare(name, rank, runs)
