"""Implicit ALS (Hu, Koren and Volinsky, 2008): purchases as preferences held with confidence."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from penchant import compute
from penchant.dataset import Dataset, Events, IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.lake.files import read_json, write_json
from penchant.models.als_reasons import Reasons
from penchant.models.als_solver import Objective, fit_factors
from penchant.models.arguments import checked, history, positions
from penchant.models.tables import read_rows, write_rows
from penchant.schemas.als import ALSSettings


class ImplicitALS:
    """A user's score for an item is the dot product of their factors.

    The keywords are those of `ALSSettings`. Methods take positions in `users` and `items`.
    """

    users: IdMap
    items: IdMap
    user_factors: np.ndarray
    item_factors: np.ndarray

    def __init__(
        self,
        factors: int = 64,
        alpha: float = 10,
        regularization: float = 10,
        iterations: int = 10,
        seed: int = 0,
        frequency_scaling: float = 0,
    ) -> None:
        self.settings = checked(
            ALSSettings,
            seed,
            factors=factors,
            alpha=alpha,
            regularization=regularization,
            iterations=iterations,
            frequency_scaling=frequency_scaling,
        )
        self.factors, self.seed = int(factors), seed
        self.objective = Objective(alpha, regularization, frequency_scaling)

    def fit(self, events: Events) -> Self:
        dataset = Dataset.of(events)
        self.users, self.items = dataset.users, dataset.items
        self.user_factors, self.item_factors = fit_factors(
            dataset.purchases, self.objective, self.factors, self.settings.iterations, self.seed
        )
        for derived in ("_gramian", "reasons"):
            vars(self).pop(derived, None)
        return self

    def fold_in(self, items: ArrayLike, counts: ArrayLike | None = None) -> np.ndarray:
        """The factors of a user who bought these items so many times (default: once each)."""
        return self._pulls(items, counts).sum(axis=1).astype(np.float32)

    def contributions(
        self, items: ArrayLike, counts: ArrayLike | None, targets: ArrayLike
    ) -> np.ndarray:
        """Targets × items: each target's score for such a user, split exactly over their items."""
        with compute.serial_blas():
            return self.item_factors[positions(targets, len(self.items))] @ self._pulls(
                items, counts
            )

    def because(
        self, purchases: scipy.sparse.csr_array, users: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        """For each (user, item), roughly the purchase that adds most to its score, or `UNKNOWN`.

        `users` are rows of `purchases`. This is an approximation of `contributions`, for millions
        of pairs; it is fastest with each user's pairs together.
        """
        return self.reasons.strongest(purchases, users, items)

    def _pulls(self, items: ArrayLike, counts: ArrayLike | None) -> np.ndarray:
        """Factors × items: what each purchase adds to the user's factors."""
        bought, times = history(items, counts, self.items, default=1)
        if not (np.isfinite(times) & (times >= 0)).all():
            raise InputError("A count of purchases is negative, infinite or missing.")
        times = np.where(bought == UNKNOWN, 0, times)
        distinct, index = np.unique(bought, return_inverse=True)
        totals = np.bincount(index, times, len(distinct))
        # An item named twice is one purchase history, shared between its mentions.
        share = times / np.maximum(totals[index], 1e-30)
        weights = self.objective.weights(totals)[index]
        factors = self.item_factors[bought].astype(np.float64).T
        penalty = self.objective.penalties(np.array(np.count_nonzero(totals)), len(self.items))
        with compute.serial_blas():
            system = self._gramian + penalty * np.eye(self.factors)
            system += (factors * (share * weights)) @ factors.T
            return np.linalg.solve(system, factors * (share * (1 + weights)))

    @cached_property
    def _gramian(self) -> np.ndarray:
        factors = self.item_factors.astype(np.float64)
        return factors.T @ factors

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.item_factors, self.objective)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_rows(folder / "users.parquet", self.users, factors=self.user_factors)
        write_rows(folder / "items.parquet", self.items, factors=self.item_factors)
        write_json(self.settings.model_dump() | {"seed": self.seed}, folder / "model.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls(**read_json(folder / "model.json"))
        model.users, users = read_rows(folder / "users.parquet")
        model.items, items = read_rows(folder / "items.parquet")
        model.user_factors, model.item_factors = users["factors"], items["factors"]
        return model
