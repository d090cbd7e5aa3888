"""The items as a ranking sees them, prepared once for all users."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse

from penchant.dataset import Dataset, IdMap, RatingScale
from penchant.models.als_reasons import Reasons
from penchant.schemas.columns import CATEGORY, ITEM_ID, TITLE, USER_ID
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
    """It holds nothing of any user, so it is all that a worker needs beside its `Shoppers`."""

    items: IdMap
    titles: pl.Series
    main_categories: pl.Series
    now: datetime | None
    scale: RatingScale | None
    sales: Sales
    vectors: dict[str, np.ndarray]
    """For each factor model, items × factors."""
    links: dict[str, Links]
    """For each source of candidates that counts votes, the items that a past one votes for."""
    signals: Signals
    """Those that are the same for every user, by item."""
    aspect_shares: np.ndarray
    als_reasons: Reasons

    @classmethod
    def of(cls, models: Models) -> "Catalogue":
        dataset, sales = models.dataset, Sales.of(models.dataset)
        links = {"neighbours": Links.of(models.neighbours.together)}
        if dataset.now:
            links["bought next"] = Links.of(models.neighbours.following)
        return cls(
            dataset.items,
            dataset.item_table.select(pl.coalesce(TITLE, ITEM_ID)).to_series(),
            dataset.item_table[CATEGORY].list.first(),
            dataset.now,
            dataset.scale,
            sales,
            _vectors(models, sales),
            links,
            _signals(models, sales),
            models.aspects.shares.astype(np.float32),
            models.als.reasons,
        )

    @cached_property
    def als_spread(self) -> np.ndarray:
        """The mean square of each ALS factor over the items."""
        return self.als_reasons.spectrum[0, : self.vectors["als"].shape[1]] / len(self.items)

    @cached_property
    def aspect_average(self) -> np.ndarray:
        """Each item's probability for the average user."""
        return np.einsum("ij,j->i", self.vectors["aspects"], self.aspect_shares)

    @cached_property
    def typical_similarity(self) -> dict[str, float]:
        """The unit of votes, which keeps a blend's weights valid as the data grows."""
        return {
            name: float(links.similarity.mean()) if len(links.items) else 1.0
            for name, links in self.links.items()
        }

    def table(self, user_ids: pl.Series, lists: Pairs, **columns: Any) -> pl.DataFrame:
        """A list for each of these users, as user_id, item_id, rank and the given columns."""
        users, items = user_ids.gather(lists.rows), self.items.at(lists.items)
        return pl.DataFrame({USER_ID: users, ITEM_ID: items, "rank": lists.ranks, **columns})


def _vectors(models: Models, sales: Sales) -> dict[str, np.ndarray]:
    vectors = {
        "als": _placed(models.als.item_factors, models.dataset, sales),
        "aspects": _placed(models.aspects.item_factors, models.dataset, sales).clip(0),
    }
    if models.bmf:
        biases = models.bmf.item_biases
        rows = [np.ones_like(biases), biases, models.bmf.item_factors]
        vectors["rating"] = np.column_stack(rows).astype(np.float32)
    return vectors


def _signals(models: Models, sales: Sales) -> Signals:
    dataset = models.dataset
    signals = {"popularity": _placed(sales.popularity[:, None], dataset, sales)[:, 0]}
    if dataset.now:
        signals |= {f"trend: {days} days": sales.trend(days) for days in HALF_LIVES}
        signals["trend: surge"] = sales.trend(SELLING_NOW).clip(0) ** 2
    if models.bmf and (scale := dataset.scale):
        signals["rating: reputation"] = models.bmf.item_biases * 4 / (scale.high - scale.low)
    return {name: values.astype(np.float32) for name, values in signals.items()}


def _placed(vectors: np.ndarray, dataset: Dataset, sales: Sales) -> np.ndarray:
    """With the rows of unsold items set by their attributes."""
    vectors, is_sold = np.array(vectors, np.float32, order="C"), sales.buyers > 0
    attributes, items = dataset.item_attributes, dataset.item_table
    if attributes and not is_sold.all():
        placement = Placement.of(attributes, items.filter(is_sold), vectors[is_sold])
        vectors[~is_sold] = placement.vectors(items.filter(~is_sold))
    return vectors
