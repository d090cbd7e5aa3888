"""Rating splits of the real data, and other libraries' rating models behind one interface.

A peer takes a matrix of ratings, prepares it in its own format, and returns a function that fits.
Only that function is timed. It returns another, which scores positions.
"""

import contextlib
import importlib.util
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import scipy.sparse

from benchmarks import data
from penchant.dataset import Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.evaluation import metrics

THREADS = 2
FOLDS = 5
TEST_SHARE = 0.1

Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
Fit = Callable[[], Scorer]


@dataclass(frozen=True)
class RatingSplit:
    train: Dataset
    test: pl.DataFrame

    def predictions(self, score: Scorer) -> np.ndarray:
        users, items = self.train.users, self.train.items
        return score(users.find(self.test["user_id"]), items.find(self.test["item_id"]))

    def rmse(self, score: Scorer) -> float:
        predicted = np.clip(self.predictions(score), self.train.scale.low, self.train.scale.high)
        return metrics.rmse(self.test["rating"].to_numpy(), predicted)


def splits(name: str, seed: int) -> list[RatingSplit]:
    """ML-100K's own folds u1 to u5; for other data, a random tenth of the ratings."""
    events, items, users = data.load(name)
    if name == "ml-100k":
        tests = [np.arange(events.height) * FOLDS // events.height == n for n in range(FOLDS)]
    else:
        drawn = np.random.default_rng(seed).random(events.height) < TEST_SHARE
        tests = [drawn & events["rating"].is_not_null().to_numpy()]
    found = []
    for test in map(events.filter, tests):
        train = events.join(test, on=["user_id", "item_id"], how="anti")
        found.append(RatingSplit(Dataset.of(train, items, users), test))
    return found


def surprise(ratings: scipy.sparse.csr_array, **settings: object) -> Fit:
    import pandas as pd
    import surprise

    entries = ratings.tocoo()
    frame = pd.DataFrame({"user": entries.row, "item": entries.col, "rating": entries.data})
    reader = surprise.Reader(rating_scale=(entries.data.min(), entries.data.max()))
    train = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()

    def fit() -> Scorer:
        model = surprise.SVD(random_state=0, **settings).fit(train)
        return np.vectorize(lambda user, item: model.predict(user, item).est, [float])

    return fit


def myfm(ratings: scipy.sparse.csr_array, rank: int, sweeps: int) -> Fit:
    import myfm

    def one_hot(users: np.ndarray, items: np.ndarray) -> scipy.sparse.csr_matrix:
        # `UNKNOWN` picks the extra row, which is empty.
        sides = zip(ratings.shape, (users, items), strict=True)
        return scipy.sparse.hstack(
            [scipy.sparse.eye(count + 1, count, format="csr")[rows] for count, rows in sides], "csr"
        )

    entries = ratings.tocoo()
    design, targets = one_hot(entries.row, entries.col), entries.data.astype(float)

    def fit() -> Scorer:
        model = myfm.MyFMRegressor(rank=rank, random_seed=0)
        model.fit(design, targets, n_iter=sweeps, group_shapes=list(ratings.shape))
        return lambda users, items: model.predict(one_hot(users, items), n_workers=THREADS)

    return fit


def libmf(ratings: scipy.sparse.csr_array, rank: int, penalty: float) -> Fit:
    """Install it with CXXFLAGS="-O3 -march=native -DUSEAVX", or it takes twice as long."""
    with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        from libmf import mf

    entries = ratings.tocoo()
    triples = np.c_[entries.row, entries.col, entries.data].astype(np.float32)
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": penalty, "lambda_q2": penalty}

    def fit() -> Scorer:
        model = mf.MF(k=rank, nr_threads=THREADS, quiet=True, **penalties)
        model.fit(triples)

        def score(users: np.ndarray, items: np.ndarray) -> np.ndarray:
            # The wrapper's own `predict` misreads its input. NaN marks a row without ratings.
            left, right = (
                np.r_[factors, np.full((1, rank), np.nan)][np.minimum(rows, len(factors))]
                for factors, rows in ((model.p_factors(), users), (model.q_factors(), items))
            )
            return np.nan_to_num((left * right).sum(axis=1), nan=model.model.b)

        return score

    return fit


def cmfrec(ratings: scipy.sparse.csr_array, rank: int, penalty: float) -> Fit:
    import cmfrec

    entries = scipy.sparse.coo_matrix(ratings)

    def fit() -> Scorer:
        model = cmfrec.CMF(
            rank, penalty, scale_lam=True, precompute_for_predictions=False, nthreads=THREADS
        ).fit(entries)
        return lambda users, items: np.where(
            (users == UNKNOWN) | (items == UNKNOWN),
            model.glob_mean_,
            model.predict(users.clip(0), items.clip(0)),
        )

    return fit


def peers(name: str) -> dict[str, Callable[[scipy.sparse.csr_array], Fit]]:
    """Those that are installed, with more rank and less penalty where the data can bear it."""
    is_rich = name == "ml-1m"
    every = {
        "Surprise": surprise,
        "myFM": partial(myfm, rank=31 if is_rich else 10, sweeps=150 if is_rich else 200),
        "LIBMF": partial(libmf, rank=32, penalty=0.05 if is_rich else 0.1),
        "cmfrec": partial(cmfrec, rank=40, penalty=0.08 if is_rich else 0.13),
    }
    return {peer: build for peer, build in every.items() if importlib.util.find_spec(peer.lower())}
