"""Attributes of users and items as discrete states with readable names."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import scipy.sparse

from penchant.schemas.columns import AVAILABLE, ITEM_ID, LISTED, TITLE, USER_ID

NOT_ATTRIBUTES = {USER_ID, ITEM_ID, TITLE, AVAILABLE, LISTED}
BINS = 5
# A number with no more values than this keeps each as a state.
MOST_LEVELS = 8
# The share of rows that rounding an edge may move to the next bin.
ROUNDING_MOVES = 0.04
THIN_DECADES = 0.03
YEAR_NAME = r"(?i)(^|_)(year|era)(_|$)"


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
            cells = cells.cast({"value": pl.Float64}).drop_nans().drop_nulls()
            cells = cells.select("row", state=np.digitize(cells["value"].to_numpy(), self.edges))
        rows, states = cells["row"].to_numpy(), cells["state"].to_numpy()
        weights = (1 / np.bincount(rows)[rows]).astype(np.float32)
        return scipy.sparse.csr_array((weights, (rows, states)), (len(values), len(self.states)))


def describe_attributes(table: pl.DataFrame) -> list[Attribute]:
    """The columns of an items or users table that tell its rows apart."""
    filled = (column for column in table if column.null_count() < table.height)
    attributes = [_describe(column) for column in filled if column.name not in NOT_ATTRIBUTES]
    return [attribute for attribute in attributes if len(attribute.states) > 1]


def _describe(column: pl.Series) -> Attribute:
    values = (column.explode() if column.dtype == pl.List else column).drop_nulls()
    if values.dtype.is_float():
        values = values.filter(values.is_finite())
    if not values.dtype.is_numeric() or values.n_unique() < 2:
        return Attribute(column.name, values.cast(pl.String).unique().sort().to_list())
    numbers = np.sort(values.to_numpy().astype(np.float64))
    levels = np.unique(numbers)
    if len(levels) <= MOST_LEVELS:
        return Attribute(column.name, [_spelt(each) for each in levels], levels[1:].tolist())
    are_whole = bool((levels == levels.round()).all())
    are_years = re.search(YEAR_NAME, column.name) and 1800 <= np.median(numbers) <= 2100
    if are_years and len(edges := _decades(numbers)) >= 2:
        return Attribute(column.name, _decade_names(edges, numbers), edges)
    edges = _round_quantiles(numbers)
    return Attribute(column.name, _range_names(edges, are_whole), edges)


def _round_quantiles(numbers: np.ndarray) -> list[float]:
    """Edges near the quantiles, with as few digits as leave the bins about even."""
    edges = set()
    for share in np.arange(1, BINS) / BINS:
        exact = numbers[int(share * len(numbers))]
        if exact == numbers[0]:  # the commonest value is the lowest, and gets a bin of its own
            exact = numbers[numbers > exact][0]
        for digits in range(1, 18):
            edge = float(f"{exact:.{digits}g}")
            moved = abs(np.searchsorted(numbers, edge) - np.searchsorted(numbers, exact))
            if moved <= ROUNDING_MOVES * len(numbers) and numbers[0] < edge <= numbers[-1]:
                edges.add(edge)
                break
    return sorted(edges)


def _range_names(edges: list[float], are_whole: bool) -> list[str]:
    middle = []
    for low, high in pairwise(edges):
        last = high - 1 if are_whole else high
        middle.append(_spelt(low) if low == last else f"{_spelt(low)} to {_spelt(last)}")
    return [f"under {_spelt(edges[0])}", *middle, f"{_spelt(edges[-1])} and over"]


def _decades(years: np.ndarray) -> list[float]:
    """Where each decade begins, with the thin ones at either end joined."""
    first, last = np.quantile(years, [THIN_DECADES, 1 - THIN_DECADES], method="nearest") // 10 * 10
    return np.arange(max(first + 10, last - 10 * (MOST_LEVELS - 2)), last + 1, 10).tolist()


def _decade_names(edges: list[float], years: np.ndarray) -> list[str]:
    first = f"{edges[0] - 10:.0f}s" if years[0] >= edges[0] - 10 else f"before {edges[0]:.0f}"
    last = f"{edges[-1]:.0f}s" + (" and later" if years[-1] >= edges[-1] + 10 else "")
    return [first, *(f"{edge:.0f}s" for edge in edges[:-1]), last]


def _spelt(number: float) -> str:
    return np.format_float_positional(number, trim="-")
