"""Telling aspects apart: their names, their numbers from night to night, and duplicates."""

import numpy as np
import polars as pl
import scipy.sparse

from penchant import compute
from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN

TITLES_IN_A_NAME = 2
LONGEST_TITLE = 40
# The least cosine between two aspects' P(i|z) at which one continues the other.
SUCCESSOR_OVERLAP = 0.3


def typical_items(item_factors: np.ndarray, shares: np.ndarray, aspect: int, n: int) -> np.ndarray:
    """Items that are both common in the aspect and particular to it, most typical first."""
    with compute.serial_blas():
        typicality = item_factors[:, aspect] ** 2 / (item_factors @ shares)
    best = np.argpartition(-typicality, min(n, len(typicality)) - 1)[:n]
    return best[np.lexsort((best, -typicality[best]))]


def distinct_names(titles: list[pl.Series]) -> list[str]:
    """Join each aspect's first few titles; a running count tells apart what would read the same."""
    names = [
        " · ".join(
            _shortened(title) for title in own.unique(maintain_order=True)[:TITLES_IN_A_NAME]
        )
        for own in titles
    ]
    return [
        name if names.count(name) == 1 else f"{name} ({names[:place].count(name) + 1})"
        for place, name in enumerate(names)
    ]


def _shortened(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= LONGEST_TITLE else title[: LONGEST_TITLE - 1].rstrip() + "…"


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine between each column of one table of P(i|z) and each of another."""
    with compute.serial_blas():
        lengths = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
        return first.T @ second / np.maximum(lengths, 1e-30)


def duplicate_pairs(
    purchases: scipy.sparse.csr_array, of_users: np.ndarray, of_items: np.ndarray
) -> list[tuple[int, int]]:
    """Aspects that buy each other's items, and differ no more than chance would make them.

    EM cuts a true segment into parts that look quite unlike, so likeness shows nothing. Instead,
    correlate over the purchases which of the two the user and the item lean to, by P(z|u) and
    P(z|i). Chance reaches the top singular value of a random matrix as sparse as theirs.
    """
    bought = purchases.sign()
    with compute.serial_blas(), np.errstate(divide="ignore", invalid="ignore"):
        users, user_spread, user_chance = _leanings(of_users, bought.sum(axis=1))
        items, item_spread, item_chance = _leanings(of_items, bought.sum(axis=0))
        together = users.T @ (bought @ items)
        distinct = _contrasts(together) / (user_spread * item_spread) > user_chance + item_chance
    mingle = bought.nnz * (together + together.T) / 2 > 1 - 1e-3
    return [
        (int(first), int(second)) for first, second in np.argwhere(np.triu(mingle & ~distinct, 1))
    ]


def _leanings(posterior: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's pull to each aspect; and by pair of aspects, its spread and its part of chance."""
    leanings = posterior / (counts @ posterior) * (counts > 0)[:, None]
    spread = np.sqrt(_contrasts((leanings.T * counts) @ leanings))
    return leanings, spread, np.sqrt(_contrasts(leanings.T @ leanings)) / spread


def _contrasts(products: np.ndarray) -> np.ndarray:
    """From the products a_j·b_k, those of the differences: (a_j − a_k)·(b_j − b_k)."""
    return products.diagonal()[:, None] + products.diagonal() - products - products.T


def inherited_numbers(
    items: IdMap, factors: np.ndarray, old_items: IdMap, old_factors: np.ndarray, old: np.ndarray
) -> np.ndarray:
    """Each aspect takes the number of the old one it continues, or else a new number."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and rarely needed

    places = old_items.find(items.ids)
    shared = places != UNKNOWN
    overlap = overlaps(factors[shared], old_factors[places[shared]])
    heirs, origins = linear_sum_assignment(overlap, maximize=True)
    continued = overlap[heirs, origins] >= SUCCESSOR_OVERLAP
    numbers = np.zeros(factors.shape[1], np.int32)
    numbers[heirs[continued]] = old[origins[continued]]
    fresh = numbers == 0
    numbers[fresh] = old.max() + 1 + np.arange(fresh.sum())
    return numbers
