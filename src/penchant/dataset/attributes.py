"""Attributes of users and items as discrete states with readable names."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import scipy.sparse

from penchant.schemas.columns import AVAILABLE, ITEM_ID, LISTED, TITLE, USER_ID

NOT_ATTRIBUTES = {USER_ID, ITEM_ID, TITLE, AVAILABLE, LISTED}
BINS = 5


@dataclass(frozen=True)
class Attribute:
    name: str
    states: list[str]
    edges: list[float] | None = None
    """For a number, where each state but the first begins."""

    def encode(self, values: pl.Series) -> scipy.sparse.csr_array:
        """Rows × states. A row with n values gives each 1/n; an unknown value gives nothing."""
        cells = values.to_frame("value").with_row_index("row")
        if values.dtype == pl.List:
            cells = cells.explode("value")
        if self.edges is None:
            state = pl.col("value").cast(pl.String).cast(pl.Enum(self.states), strict=False)
            cells = cells.select("row", state=state.to_physical()).drop_nulls()
        else:
            cells = cells.drop_nulls()
            cells = cells.select("row", state=np.digitize(cells["value"].to_numpy(), self.edges))
        rows, states = cells["row"].to_numpy(), cells["state"].to_numpy()
        weights = (1 / np.bincount(rows)[rows]).astype(np.float32)
        return scipy.sparse.csr_array((weights, (rows, states)), (len(values), len(self.states)))


def describe_attributes(table: pl.DataFrame) -> list[Attribute]:
    """The columns of an items or users table that tell its rows apart."""
    attributes = [_describe(column) for column in table if column.name not in NOT_ATTRIBUTES]
    return [attribute for attribute in attributes if len(attribute.states) > 1]


def _describe(column: pl.Series) -> Attribute:
    values = (column.explode() if column.dtype == pl.List else column).drop_nulls()
    if not values.dtype.is_numeric() or values.n_unique() < 2:
        return Attribute(column.name, values.cast(pl.String).unique().sort().to_list())
    numbers = values.to_numpy()
    edges = np.unique(np.quantile(numbers, np.arange(1, BINS) / BINS, method="higher"))
    edges = edges[edges > numbers.min()] if edges[-1] > numbers.min() else np.unique(numbers)[1:2]
    middle = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    states = [f"under {edges[0]:g}", *middle, f"{edges[-1]:g} and over"]
    return Attribute(column.name, states, edges.tolist())
