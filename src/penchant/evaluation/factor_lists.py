"""The lists of a factor model on its own, with no blend and no rules."""

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.evaluation.metrics import CUTOFF
from penchant.models.als import ImplicitALS
from penchant.models.top import top_items


def factor_lists(model: ImplicitALS, dataset: Dataset, users: np.ndarray) -> pl.DataFrame:
    """user_id, item_id and rank of the best items that the users at these positions lack."""
    owned = dataset.purchases[users]
    best, _ = top_items(model.user_factors[users], model.item_factors, CUTOFF, owned)
    rows, places = np.nonzero(best != UNKNOWN)
    lists = pl.DataFrame({USER: users[rows], ITEM: best[rows, places], "rank": places + 1})
    return dataset.with_ids(lists)
