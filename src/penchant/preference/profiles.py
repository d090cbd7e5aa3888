"""What is kept of each user: enough to work out their evidence for any category."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse

from penchant.compute import kernel
from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.lake.files import read_table, write_table
from penchant.models.als import ImplicitALS
from penchant.models.vectors import dot
from penchant.preference.catalogue import Catalogue, stored_codes, with_unknown
from penchant.preference.categories import damped
from penchant.preference.ragged import from_lists, to_lists
from penchant.preference.variables import IMPUTED, PREDICTED_SHARE, SHARE
from penchant.schemas.columns import USER_ID

# In a category's mean rating, the model's guess counts as much as this many ratings given.
GUESS_WEIGHT = 10


@dataclass(frozen=True, eq=False)
class Profiles:
    """Each array has a last row for an unknown user, which is where `UNKNOWN` points."""

    catalogue: Catalogue
    users: IdMap
    codes: dict[str, np.ndarray]
    vectors: np.ndarray
    counts: scipy.sparse.csr_array
    """Users × categories: purchases."""
    offsets: np.ndarray
    """How far the user's ratings lie above the model's means: people choose what they rate."""
    corrections: scipy.sparse.csr_array
    """Users × categories: how much further their ratings in the category move its mean."""

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        users: IdMap,
        codes: dict[str, np.ndarray],
        vectors: np.ndarray,
        purchases: scipy.sparse.csr_array,
        ratings: scipy.sparse.csr_array,
    ) -> Self:
        vectors = np.vstack([vectors, catalogue.typical_user], dtype=np.float32)
        counts = _with_empty_row(catalogue.categories.counts(purchases))
        offsets, corrections = np.zeros(len(vectors), np.float32), counts * np.float32(0)
        if catalogue.item_vectors is not None:
            offsets, corrections.data = _surprises(catalogue, vectors, ratings, counts)
        codes = {name: with_unknown(column) for name, column in codes.items()}
        return cls(catalogue, users, codes, vectors, counts, offsets, corrections)

    def of_users(self, users: np.ndarray) -> Self:
        rows = np.append(users, UNKNOWN)
        return replace(
            self,
            users=IdMap(self.users.at(pl.Series(users).replace(UNKNOWN, None))),
            codes={name: column[rows] for name, column in self.codes.items()},
            vectors=self.vectors[rows],
            counts=self.counts[rows],
            offsets=self.offsets[rows],
            corrections=self.corrections[rows],
        )

    @cached_property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    def interest(self, users: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """The category's share of what the user is expected to buy.

        For someone with no history, that is what users with their attributes buy.
        """
        shares, totals = self.catalogue.shares, self.totals[users]
        usual = shares.shrinkage * shares.overall[categories]
        interest = (_entries(self.counts, users, categories) + usual) / (totals + shares.shrinkage)
        new = np.flatnonzero(totals == 0)
        for name, table in shares.segments.items():
            interest[new] += table[categories[new], self.codes[name][users[new]]]
        return interest

    def evidence(self, users: np.ndarray, categories: np.ndarray) -> dict[str, np.ndarray]:
        catalogue = self.catalogue
        predicted = dots(self.vectors, users, catalogue.category_vectors, categories)
        if catalogue.item_vectors is not None:
            moved = self.offsets[users] + _entries(self.corrections, users, categories)
            return {IMPUTED: predicted + moved}
        trust = self.totals[users] / (self.totals[users] + catalogue.shares.shrinkage)
        return {
            SHARE: self.interest(users, categories) / catalogue.shares.overall[categories],
            PREDICTED_SHARE: 1 + trust * (predicted.clip(0) - 1),
        }

    def pairs(self, users: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Each user with every category, or with the `most` that are of most interest to them."""
        count = len(self.catalogue.categories)
        if count <= most:
            return users.repeat(count), np.tile(np.arange(count, dtype=np.int32), len(users))
        # The options are the categories that they bought from, and the most popular ones.
        popular = np.argsort(-self.catalogue.shares.overall, kind="stable")[:most]
        starts = most * np.arange(len(users) + 1)
        entries = np.ones(starts[-1]), np.tile(popular, len(users)), starts
        everyone = scipy.sparse.csr_array(entries, (len(users), count))
        options = (self.counts[users] + everyone).sorted_indices()
        rows = _rows(options)
        ranked = options.indices[np.lexsort((-self.interest(users[rows], options.indices), rows))]
        return users.repeat(most), ranked[(options.indptr[:-1, None] + np.arange(most)).ravel()]

    def save(self, folder: Path) -> None:
        self.catalogue.save(folder)
        codes = {f"is {name}": column[:-1] for name, column in self.codes.items()}
        arrays = {"vector": self.vectors[:-1], "offset": self.offsets[:-1]}
        table = pl.DataFrame({USER_ID: self.users.ids, **arrays, **codes})
        lists = to_lists(counts=self.counts, corrections=self.corrections).head(table.height)
        write_table(table.hstack(lists), folder / "users.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        catalogue, table = Catalogue.load(folder), read_table(folder / "users.parquet")
        vectors = table["vector"].to_numpy().reshape(table.height, len(catalogue.typical_user))
        return cls(
            catalogue,
            IdMap(table[USER_ID].rechunk()),
            stored_codes(table),
            np.vstack([vectors, catalogue.typical_user]),
            _with_empty_row(from_lists(table, "counts", len(catalogue.categories))),
            np.append(table["offset"].to_numpy(), np.float32(0)),
            _with_empty_row(from_lists(table, "corrections", len(catalogue.categories))),
        )


def _surprises(
    catalogue: Catalogue,
    vectors: np.ndarray,
    ratings: scipy.sparse.csr_array,
    counts: scipy.sparse.csr_array,
) -> tuple[np.ndarray, np.ndarray]:
    """The shrunken mean gap between ratings and guesses: for each user, then for each count."""
    users, categories = _rows(counts), counts.indices
    rated = scipy.sparse.csr_array(
        (np.ones_like(ratings.data), ratings.indices, ratings.indptr), ratings.shape
    )
    given, total = (
        _entries((each @ catalogue.categories.membership).sorted_indices(), users, categories)
        for each in (rated, ratings)
    )
    gaps = total - given * dots(vectors, users, catalogue.category_vectors, categories)
    user_gaps, user_given = (np.bincount(users, each, len(vectors)) for each in (gaps, given))
    offsets = user_gaps / (user_given + GUESS_WEIGHT)
    corrections = (gaps - given * offsets[users]) / (given + GUESS_WEIGHT)
    return offsets.astype(np.float32), corrections.astype(np.float32)


def rating_vectors(biases: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones_like(biases), biases, factors]).astype(np.float32, copy=False)


def basket_vectors(purchases: scipy.sparse.csr_array, als: ImplicitALS) -> np.ndarray:
    """The mean ALS factors of what each user bought, which a part of a history has too."""
    counts = damped(purchases)
    return counts @ als.item_factors / counts.sum(axis=1).clip(1e-9)[:, None]


def dots(left: np.ndarray, rows: np.ndarray, right: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _dots(left, np.array(rows, np.int32), right, np.array(others, np.int32))


@kernel
def _dots(left: np.ndarray, rows: np.ndarray, right: np.ndarray, others: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        products[pair] = dot(left, rows[pair], right, others[pair])
    return products


def _entries(matrix: scipy.sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.empty(0, matrix.dtype)


def _rows(matrix: scipy.sparse.csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _with_empty_row(matrix: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    matrix.resize(matrix.shape[0] + 1, matrix.shape[1])
    return matrix
