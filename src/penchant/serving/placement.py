"""Vectors for users and items that have attributes but no purchases."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant.dataset import Attribute

# A state's effect is shrunken as if this many more rows had it and were average.
SHRINKAGE = 5


@dataclass(frozen=True, eq=False)
class Placement:
    """The mean vector, plus an effect for each state of each attribute."""

    mean: np.ndarray
    effects: list[tuple[Attribute, np.ndarray]]

    @classmethod
    def of(
        cls, attributes: dict[str, Attribute], table: pl.DataFrame, vectors: np.ndarray
    ) -> "Placement":
        """Coarse attributes first, with each explaining what those before it have left."""
        mean, effects = vectors.mean(axis=0), []
        left = vectors - mean
        for attribute in sorted(attributes.values(), key=lambda each: len(each.states)):
            states = attribute.encode(table[attribute.name])
            effect = (states.T @ left) / (states.sum(axis=0) + SHRINKAGE)[:, None]
            left -= states @ effect
            effects.append((attribute, effect))
        return cls(mean, effects)

    def vectors(self, table: pl.DataFrame) -> np.ndarray:
        """An attribute that the table lacks, or a value never seen, has no effect."""
        vectors = np.tile(self.mean, (table.height, 1))
        for attribute, effect in self.effects:
            if attribute.name in table.columns:
                vectors += attribute.encode(table[attribute.name]) @ effect
        return vectors
