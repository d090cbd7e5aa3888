"""Business rules: which items a list may hold, and how many of one category."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse

from penchant.compute import kernel
from penchant.dataset import Attribute, Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.errors import UnknownNameError
from penchant.schemas.columns import AVAILABLE, CATEGORY, ITEM_ID, TITLE
from penchant.schemas.lists import ItemSelection, ListSettings
from penchant.serving.pairs import Pairs
from penchant.serving.trend import Sales


def check_rules(items: pl.DataFrame, settings: ListSettings) -> None:
    """Against the whole catalogue, since an earlier cut of the events may lack a category."""
    for selection in (settings.block, settings.allow):
        select_items(items, selection)
    known = _category_names(items)
    for name in settings.categories:
        if name not in known:
            raise UnknownNameError.among("category", name, known)


def eligible_items(dataset: Dataset, sales: Sales, settings: ListSettings) -> np.ndarray:
    """For each item, whether a list may hold it."""
    items = dataset.item_table
    eligible = ~select_items(items, settings.block)
    if settings.allow != ItemSelection():
        eligible &= select_items(items, settings.allow)
    if settings.categories:
        eligible &= select_items(items, ItemSelection(attributes={CATEGORY: settings.categories}))
    if not settings.keep_unavailable:
        eligible &= items[AVAILABLE].to_numpy()
    if not settings.keep_silent:
        eligible &= ~sales.silent(settings.silent_after_days)
    return eligible


def select_items(items: pl.DataFrame, selection: ItemSelection) -> np.ndarray:
    """For each row of an items table, whether the selection names it."""
    tests = [pl.col(ITEM_ID).is_in(selection.ids)]
    tests += [pl.col(TITLE).str.contains(f"(?i){pattern}") for pattern in selection.titles]
    for name, values in selection.attributes.items():
        if name not in items.columns:
            raise UnknownNameError.among("item column", name, items.columns)
        tests.append(_has_any(pl.col(name), items.schema[name], values))
    return items.select(pl.any_horizontal(tests).fill_null(False)).to_series().to_numpy()


def _category_names(items: pl.DataFrame) -> list[str]:
    return items[CATEGORY].explode().drop_nulls().unique().sort().to_list()


def _has_any(column: pl.Expr, dtype: pl.DataType, values: list[str]) -> pl.Expr:
    if isinstance(dtype, pl.List):
        return column.list.eval(pl.element().cast(pl.String).is_in(values)).list.any()
    if dtype.is_numeric():
        numbers = pl.Series(values, dtype=pl.String).cast(pl.Float64, strict=False)
        return column.cast(pl.Float64).is_in(numbers.implode())
    return column.cast(pl.String).is_in(values)


@dataclass(frozen=True, eq=False)
class Rules:
    eligible: np.ndarray
    best_sellers: np.ndarray
    """The eligible items, with what is selling now first."""
    cap: int
    categories: scipy.sparse.csr_array
    """Items × the categories that the cap counts."""
    reserve: Pairs
    """What refills a short list. Row r has the r-th best seller of each mix of categories."""

    @classmethod
    def of(cls, dataset: Dataset, sales: Sales, settings: ListSettings) -> "Rules":
        eligible = eligible_items(dataset, sales, settings)
        order = np.argsort(-sales.selling_now, kind="stable").astype(np.int32)
        best_sellers = order[eligible[order]]
        categories = scipy.sparse.csr_array((len(eligible), 0))
        rounds = np.arange(len(best_sellers))
        if settings.most_per_category:
            items = dataset.item_table
            categories = Attribute(CATEGORY, _category_names(items)).encode(items[CATEGORY])
            mixes = items.select(pl.col(CATEGORY).list.sort().gather(best_sellers))
            rounds = mixes.select(pl.int_range(pl.len()).over(CATEGORY)).to_series().to_numpy()
        reserve = Pairs.of(np.bincount(rounds), best_sellers[np.argsort(rounds, kind="stable")])
        return cls(eligible, best_sellers, settings.most_per_category or 0, categories, reserve)

    def choose(
        self, candidates: Pairs, scores: np.ndarray, n: int, excluded: Pairs | None = None
    ) -> tuple[Pairs, np.ndarray]:
        """Each row's best `n` eligible candidates within the cap, best first, and where they were.

        Given `excluded`, a short row is refilled from the best sellers that are not in it, whose
        place among the candidates is `UNKNOWN`.
        """
        nothing = Pairs.empty(candidates.row_count)
        counts, items, entries = _choose(
            *candidates,
            np.where(self.eligible[candidates.items], scores, -np.inf).astype(np.float32),
            *(nothing if excluded is None else excluded),
            *(Pairs.empty(0) if excluded is None else self.reserve),
            Pairs.of_matrix(self.categories),
            np.zeros(self.categories.shape[1], np.int32),
            self.cap,
            min(n, len(self.best_sellers)),
        )
        return Pairs.of(counts, items), entries


@kernel
def _choose(
    indptr: np.ndarray,
    candidates: np.ndarray,
    scores: np.ndarray,
    excluded_indptr: np.ndarray,
    excluded: np.ndarray,
    reserve_indptr: np.ndarray,
    reserve: np.ndarray,
    mixes: Pairs,
    used: np.ndarray,
    cap: int,
    n: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = np.zeros(len(indptr) - 1, np.int32)
    chosen, entries = np.empty(len(counts) * n, np.int32), np.empty(len(counts) * n, np.int32)
    barred_in_row = np.zeros(len(mixes.indptr) - 1, np.int32)
    filled = 0
    for row in range(len(counts)):
        start = filled
        while filled - start < n:
            best, best_score = -1, -np.inf
            for entry in range(indptr[row], indptr[row + 1]):
                if scores[entry] > best_score and _has_room(used, mixes, candidates[entry], cap):
                    best, best_score = entry, scores[entry]
            if best < 0:
                break
            item, scores[best] = candidates[best], -np.inf
            _count(used, mixes, item, 1)
            chosen[filled], entries[filled], barred_in_row[item] = item, best, row + 1
            filled += 1

        for item in excluded[excluded_indptr[row] : excluded_indptr[row + 1]]:
            barred_in_row[item] = row + 1
        for turn in range(len(reserve_indptr) - 1):
            had_room = False
            for item in reserve[reserve_indptr[turn] : reserve_indptr[turn + 1]]:
                if filled - start == n:
                    break
                if _has_room(used, mixes, item, cap):
                    had_room = True
                    if barred_in_row[item] != row + 1:
                        _count(used, mixes, item, 1)
                        chosen[filled], entries[filled] = item, UNKNOWN
                        filled += 1
            if not had_room:  # later turns hold no other mix of categories
                break

        counts[row] = filled - start
        for item in chosen[start:filled]:
            _count(used, mixes, item, -1)
    return counts, chosen[:filled], entries[:filled]


@kernel
def _has_room(used: np.ndarray, mixes: Pairs, item: int, cap: int) -> bool:
    most = -1
    for entry in range(mixes.indptr[item], mixes.indptr[item + 1]):
        most = max(most, used[mixes.items[entry]])
    return most < cap


@kernel
def _count(used: np.ndarray, mixes: Pairs, item: int, change: int) -> None:
    for entry in range(mixes.indptr[item], mixes.indptr[item + 1]):
        used[mixes.items[entry]] += change
