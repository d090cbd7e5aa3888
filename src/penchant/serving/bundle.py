"""The fitted models that a ranking draws on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from penchant.compute import computed_once
from penchant.dataset import Dataset
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF
from penchant.models.neighbours import Neighbours
from penchant.preference import PreferenceModel
from penchant.serving.placement import Placement


@dataclass(frozen=True, eq=False)
class Models:
    """All fitted on `dataset`, so that they share its positions."""

    dataset: Dataset
    als: ImplicitALS
    aspects: AspectModel
    neighbours: Neighbours
    bmf: BiasedMF | None = None
    preferences: PreferenceModel | None = None

    @computed_once
    def rating_vectors(self) -> np.ndarray:
        """Each user's side of the predicted rating as one dot product, then an unknown user's."""
        assert self.bmf
        biases = self.bmf.mean + self.bmf.user_biases
        rows = np.column_stack([biases, np.ones_like(biases), self.bmf.user_factors])
        return np.vstack([rows, rows.mean(axis=0)]).astype(np.float32)

    def aspects_by_attributes(self, users: pl.DataFrame) -> np.ndarray:
        """P(z|u) for users with no purchases: the shop's, tilted as others' like them are."""
        placement = self._user_placement
        tilted = self.aspects.shares * (placement.vectors(users) / placement.mean).clip(0.01)
        return tilted / tilted.sum(axis=1, keepdims=True)

    @computed_once
    def _user_placement(self) -> Placement:
        dataset = self.dataset
        has_bought = dataset.history_sizes > 0
        users, aspects = (
            dataset.user_table.filter(has_bought),
            self.aspects.user_factors[has_bought],
        )
        return Placement.of(dataset.user_attributes, users, aspects)

    @classmethod
    def load(cls, folder: Path) -> "Models":
        """From subfolders named after the fields."""
        names = ("als", "aspects", "neighbours", "bmf", "preferences")
        dataset = Dataset.load(folder / "dataset")
        return cls.from_folders(dataset, *(folder / name for name in names))

    @classmethod
    def from_folders(
        cls,
        dataset: Dataset,
        als: Path,
        aspects: Path,
        neighbours: Path,
        bmf: Path | None = None,
        preferences: Path | None = None,
    ) -> "Models":
        """A folder that is missing or holds no table stands for a stage that was skipped."""
        return cls(
            dataset,
            ImplicitALS.load(als),
            AspectModel.load(aspects),
            Neighbours.load(neighbours),
            BiasedMF.load(bmf) if bmf and _holds_tables(bmf) else None,
            PreferenceModel.load(preferences)
            if preferences and _holds_tables(preferences)
            else None,
        )


def _holds_tables(folder: Path) -> bool:
    return any(folder.glob("*.parquet"))
