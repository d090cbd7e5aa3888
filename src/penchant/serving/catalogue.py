"""The items as a ranking sees them, prepared once for all users."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from penchant.dataset import Dataset
from penchant.schemas.columns import CATEGORY, ITEM_ID, TITLE
from penchant.serving.bundle import Models
from penchant.serving.pairs import Pairs
from penchant.serving.placement import Placement
from penchant.serving.trend import HALF_LIVES, SELLING_NOW, Sales
from penchant.serving.weights import Signals


class Links(NamedTuple):
    """A matrix of item neighbours, as the kernels take it."""

    indptr: np.ndarray
    items: np.ndarray
    similarity: np.ndarray

    @classmethod
    def of(cls, matrix: scipy.sparse.csr_array) -> "Links":
        return cls(*Pairs.of_matrix(matrix), matrix.data)

    def matrix(self) -> scipy.sparse.csr_array:
        return Pairs(self.indptr, self.items).matrix(self.similarity, len(self.indptr) - 1)


@dataclass(frozen=True, eq=False)
class Catalogue:
    models: Models

    @property
    def dataset(self) -> Dataset:
        return self.models.dataset

    @cached_property
    def sales(self) -> Sales:
        return Sales.of(self.dataset)

    @cached_property
    def vectors(self) -> dict[str, np.ndarray]:
        """For each factor model, items × factors."""
        models = self.models
        vectors = {
            "als": self._placed(models.als.item_factors),
            "aspects": self._placed(models.aspects.item_factors).clip(0),
        }
        if models.bmf:
            biases = models.bmf.item_biases
            rows = [np.ones_like(biases), biases, models.bmf.item_factors]
            vectors["rating"] = np.column_stack(rows).astype(np.float32)
        return vectors

    @cached_property
    def als_spread(self) -> np.ndarray:
        """The mean square of each ALS factor over the items."""
        factors = self.models.als.item_factors
        return np.einsum("ij,ij->j", factors, factors) / len(factors)

    @cached_property
    def aspect_average(self) -> np.ndarray:
        """Each item's probability for the average user."""
        shares = self.models.aspects.shares.astype(np.float32)
        return np.einsum("ij,j->i", self.vectors["aspects"], shares)

    @cached_property
    def links(self) -> dict[str, Links]:
        """For each signal that counts votes, the neighbours that a past item votes for."""
        links = {"neighbours": Links.of(self.models.neighbours.together)}
        if self.dataset.now:
            following = Links.of(self.models.neighbours.following)
            links |= {"bought next": following, "bought next: long run": following}
        return links

    @cached_property
    def typical_similarity(self) -> dict[str, float]:
        """The unit of votes, which keeps a blend's weights valid as the data grows."""
        return {
            name: float(links.similarity.mean()) if len(links.items) else 1.0
            for name, links in self.links.items()
        }

    @cached_property
    def signals(self) -> Signals:
        """The signals that are the same for every user, by item."""
        signals = {"popularity": self._placed(self.sales.popularity[:, None])[:, 0]}
        if self.dataset.now:
            signals |= {f"trend: {days} days": self.sales.trend(days) for days in HALF_LIVES}
            signals["trend: surge"] = self.sales.trend(SELLING_NOW).clip(0) ** 2
        if self.models.bmf and (scale := self.dataset.scale):
            signals["rating: reputation"] = (
                self.models.bmf.item_biases * 4 / (scale.high - scale.low)
            )
        return {name: values.astype(np.float32) for name, values in signals.items()}

    @cached_property
    def titles(self) -> pl.Series:
        return self.dataset.item_table.select(pl.coalesce(TITLE, ITEM_ID)).to_series()

    @cached_property
    def main_categories(self) -> pl.Series:
        return self.dataset.item_table[CATEGORY].list.first()

    def _placed(self, vectors: np.ndarray) -> np.ndarray:
        """With the rows of unsold items set by their attributes."""
        vectors, is_sold = np.array(vectors, np.float32, order="C"), self.sales.buyers > 0
        attributes, items = self.dataset.item_attributes, self.dataset.item_table
        if attributes and not is_sold.all():
            placement = Placement.of(attributes, items.filter(is_sold), vectors[is_sold])
            vectors[~is_sold] = placement.vectors(items.filter(~is_sold))
        return vectors
