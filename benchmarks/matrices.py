"""Matrices of single purchases for the speed benchmarks, real and simulated."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import scipy.sparse

from benchmarks import data
from penchant.dataset import Dataset
from penchant.simulate import simulate_matrix

# Users, items and events.
SIMULATED = {
    "dense 100k": (1_000, 1_500, 100_000),
    "long-tailed 100k": (10_000, 5_000, 100_000),
    "dense 1M": (7_000, 4_000, 1_000_000),
    "long-tailed 1M": (100_000, 30_000, 1_000_000),
    "dense 10M": (70_000, 10_000, 10_000_000),
    "long-tailed 10M": (500_000, 100_000, 10_000_000),
}


def names() -> Iterator[str]:
    yield from SIMULATED
    if data.FOLDER.is_dir():
        yield from data.NAMES


def label(name: str) -> str:
    return f"simulated {name}" if name in SIMULATED else name


@cache
def matrix(name: str) -> scipy.sparse.csr_matrix:
    """In the older SciPy class, which is the one that every peer takes without converting."""
    if name in SIMULATED:
        purchases = simulate_matrix(*SIMULATED[name], seed=0)
    else:
        purchases = Dataset.of(data.load(name).events).purchases
    return scipy.sparse.csr_matrix(purchases.sign(), dtype=np.float32)
