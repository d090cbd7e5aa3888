"""Choosing items by category, id, attribute or title. A name that matches nothing is an error."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
import scipy.sparse

from penchant.dataset import Attribute, Dataset
from penchant.errors import InputError, UnknownNameError
from penchant.schemas.columns import CATEGORY, ITEM_ID, TITLE
from penchant.schemas.ids import Ids
from penchant.schemas.lists import ItemSelection
from penchant.serving.bundle import Models
from penchant.serving.questions import texts
from penchant.serving.rules import select_items


def chosen_items(
    models: Models,
    category: str | Iterable[str] | None = None,
    item: Ids = None,
    where: Mapping[str, object] | None = None,
    title_matches: str | None = None,
) -> np.ndarray:
    """For each item, whether it passes every test. Any of one test's values will do."""
    dataset = models.dataset
    columns = [*(where or {}).items(), *([] if item is None else [(ITEM_ID, item)])]
    tests = [_with_values(dataset, name, texts(values, name)) for name, values in columns]
    if category is not None:
        tests.append(in_categories(models, texts(category, CATEGORY)))
    if title_matches:
        pattern = ItemSelection(titles=[pl.escape_regex(title_matches)])
        tests.append(select_items(dataset.item_table, pattern))
        if not tests[-1].any():
            words = dataset.item_table[TITLE].str.extract_all(r"\w+").explode().drop_nulls()
            raise UnknownNameError.among("title", title_matches, words.unique(maintain_order=True))
    if not tests:
        raise InputError("Choose the items: a category, an item, a column's value or a title.")
    if not (chosen := np.logical_and.reduce(tests)).any():
        raise InputError("No item meets all of these conditions at once.")
    return chosen


def in_categories(models: Models, names: Iterable[str]) -> np.ndarray:
    """The catalogue's categories, and those that preferences use where it has none."""
    assert models.preferences
    items, learned = models.dataset.item_table, models.preferences.categories
    own = items[CATEGORY].explode().drop_nulls().unique().sort().to_list()
    chosen = np.zeros(items.height, bool)
    for name in names:
        if name in own:
            chosen |= select_items(items, ItemSelection(attributes={CATEGORY: [name]}))
        elif name in learned.names:
            chosen |= _in_column(learned.membership, learned.names.index(name))
        else:
            known = [*own, *learned.names]
            containing = [each for each in known if name.casefold() in each.casefold()]
            raise UnknownNameError.among(CATEGORY, name, containing or known)
    return chosen


def _with_values(dataset: Dataset, column: str, values: Iterable[str]) -> np.ndarray:
    """A number may also be chosen by its range, such as "1990s"."""
    items, attribute = dataset.item_table, dataset.item_attributes.get(column)
    chosen = np.zeros(items.height, bool)
    for value in values:
        matches = select_items(items, ItemSelection(attributes={column: [value]}))
        if not matches.any() and attribute and value in attribute.states:
            matches = _in_column(dataset.item_states(column), attribute.states.index(value))
        if not matches.any():
            kind = column.removesuffix("_id")
            raise UnknownNameError.among(kind, value, _values(items[column], attribute))
        chosen |= matches
    return chosen


def _values(column: pl.Series, attribute: Attribute | None) -> Iterable[str]:
    if attribute:
        return attribute.states
    cells = column.explode() if column.dtype == pl.List else column
    return cells.drop_nulls().cast(pl.String).unique(maintain_order=True)


def _in_column(membership: scipy.sparse.csr_array, column: int) -> np.ndarray:
    return membership[:, [column]].toarray()[:, 0] > 0
