"""What the published tables say of customers, read from a few of their row groups."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from penchant.dataset import ITEM, Dataset
from penchant.dataset.pairs import LAST_AT
from penchant.lake.files import ROWS_PER_GROUP, scan_table
from penchant.schemas.columns import CATEGORY, ITEM_ID, RATING, TITLE, USER_ID
from penchant.schemas.outputs import STAMP

SAMPLED_GROUPS = 8
MOST_CATEGORIES = 20
NOTABLE_LIFT, KEEN_LIFT = 1.2, 2
HISTORY_QUANTILES = (0.2, 0.55, 0.9)
LONG_LIST, SHORT_LIST = 5, 3


@dataclass(frozen=True)
class Tastes:
    categories: pl.DataFrame
    """The most bought, with `interest`, `prefers`, `keen`, and `low`, `median` and `high`."""
    category_count: int
    users: int
    is_sample: bool


@dataclass(frozen=True)
class Customer:
    user_id: str
    item_count: int
    latest: list[dict]
    categories: list[dict]
    recommended: list[dict]
    again: list[dict]


def tastes(folder: Path) -> Tastes:
    table = scan_table(folder / "preferences.parquet").drop(*STAMP)
    height = table.select(pl.len()).collect().item()
    starts = range(0, max(height, 1), ROWS_PER_GROUP)
    chosen = starts[:: -(-len(starts) // SAMPLED_GROUPS)]
    rows = pl.concat([table.slice(start, ROWS_PER_GROUP).collect() for start in chosen])
    users, probability = rows[USER_ID].n_unique(), pl.col("probability")
    categories = rows.group_by(CATEGORY).agg(
        interest=(pl.col("interest").cast(pl.Float64).sum() / users).round(6),
        prefers=pl.col("prefers").sum() / users,
        keen=(pl.col("lift") >= KEEN_LIFT).sum() / users,
        low=probability.quantile(0.1),
        median=probability.median(),
        high=probability.quantile(0.9),
    )
    largest = categories.sort(-pl.col("interest"), CATEGORY).head(MOST_CATEGORIES)
    return Tastes(largest, categories.height, users, rows.height < height)


def sample_customers(folder: Path, dataset: Dataset) -> list[Customer]:
    """A light, a middling and a heavy buyer, chosen by size alone and not for a good list."""
    sizes = dataset.history_sizes
    buyers = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    places = sorted({int(each * len(buyers)) for each in HISTORY_QUANTILES if len(buyers)})
    return [_customer(folder, dataset, each) for each in dataset.users.at(buyers[places])]


def _customer(folder: Path, dataset: Dataset, user_id: str) -> Customer:
    titles = dataset.item_table.select(ITEM_ID, TITLE)

    def own(name: str) -> pl.DataFrame:
        table = scan_table(folder / f"{name}.parquet").drop(*STAMP, strict=False)
        return table.filter(pl.col(USER_ID) == user_id).collect()

    def titled(rows: pl.DataFrame, count: int) -> list[dict]:
        return rows.head(count).join(titles, ITEM_ID, "left", maintain_order="left").to_dicts()

    bought = own("dataset/pairs")
    latest = bought.sort(LAST_AT, descending=True, nulls_last=True, maintain_order=True)
    return Customer(
        user_id,
        bought.height,
        titled(dataset.with_ids(latest.select(ITEM, RATING)), LONG_LIST),
        own("preferences").filter(pl.col("lift") >= NOTABLE_LIFT).head(SHORT_LIST).to_dicts(),
        titled(own("recommendations"), LONG_LIST),
        titled(own("buy_again"), SHORT_LIST),
    )
