"""How purchases divide among the categories: for everyone, and for users who are alike."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse
from scipy.special import rel_entr

from penchant.compute import random_stream
from penchant.lake.files import read_table, write_table
from penchant.preference.categories import Categories

MOST_USERS = 20_000
SHRINKAGES = 2 ** np.arange(-1, 8.5, 0.5)
# The shares of the users in one state of an attribute are shrunk by this many average users.
SEGMENT_SMOOTHING = 30


@dataclass(frozen=True, eq=False)
class Shares:
    overall: np.ndarray
    """Each category's share of the average user's purchases. No large account sets it."""
    shrinkage: float
    """A user's shares are shrunk as if they had made this many more purchases, all average."""
    segments: dict[str, np.ndarray] = field(default_factory=dict)
    """For each user attribute, categories × states, then unknown: what it adds to `overall`."""

    @classmethod
    def of(cls, purchases: scipy.sparse.csr_array, categories: Categories, seed: int) -> Self:
        """The shrinkage is the one with which half of a history best predicts the other half."""
        parts = halves(purchases[some_buyers(purchases, MOST_USERS, seed)], seed)
        one, other = (categories.counts(each) for each in parts)
        overall = _fractions(one + other).sum(axis=0, dtype=np.float64) + 1 / len(categories)
        overall = (overall / overall.sum()).astype(np.float32)
        later = _fractions(other).tocoo()
        if not later.nnz:
            return cls(overall, float(SHRINKAGES[-1]))
        counts, totals = one[later.row, later.col], one.sum(axis=1)[later.row]

        def likelihood(shrinkage: float) -> float:
            predicted = (counts + shrinkage * overall[later.col]) / (totals + shrinkage)
            return float((later.data * np.log(predicted)).sum())

        return cls(overall, float(max(SHRINKAGES, key=likelihood)))

    def with_segments(
        self,
        counts: scipy.sparse.csr_array,
        codes: dict[str, np.ndarray],
        states: dict[str, list[str]],
    ) -> Self:
        """A mixture of the attributes' own shares, weighted by how much each tells."""
        fractions, overall = _fractions(counts), self.overall[:, None]
        tables, information = {}, {}
        for name, column in codes.items():
            known = np.flatnonzero(column >= 0)
            shape = len(column), len(states[name]) + 1
            members = scipy.sparse.csr_array((np.ones(len(known)), (known, column[known])), shape)
            totals = (fractions.T @ members).toarray() + SEGMENT_SMOOTHING * overall
            tables[name] = totals / totals.sum(axis=0)
            information[name] = (
                (rel_entr(tables[name], overall) * totals.sum(axis=0)).sum().clip(1e-9)
            )
        whole = sum(information.values())
        segments = {name: (tables[name] - overall) * information[name] / whole for name in tables}
        return replace(self, segments=segments)

    def save(self, folder: Path) -> None:
        columns = {f"among {name}": table for name, table in self.segments.items()}
        table = pl.DataFrame({"overall": self.overall, **columns})
        write_table(table.with_columns(shrinkage=self.shrinkage), folder / "shares.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        overall, *segments, shrinkage = read_table(folder / "shares.parquet").rechunk()
        tables = {each.name.removeprefix("among "): each.to_numpy() for each in segments}
        return cls(overall.to_numpy(), shrinkage[0], tables)


def sample(count: int, most: int, seed: int) -> np.ndarray:
    """All positions below `count`, or `most` of them, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(random_stream(seed, "records").choice(count, most, replace=False, shuffle=False))


def some_buyers(purchases: scipy.sparse.csr_array, most: int, seed: int) -> np.ndarray:
    buyers = np.flatnonzero(np.diff(purchases.indptr))
    return buyers[sample(len(buyers), most, seed)]


def halves(
    purchases: scipy.sparse.csr_array, seed: int
) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
    """Two disjoint, random parts of each user's items."""
    one = purchases.copy()
    one.data *= random_stream(seed, "halves").random(one.nnz) < 0.5
    return one, purchases - one


def _fractions(counts: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    return counts / counts.sum(axis=1).clip(1e-9)[:, None]
