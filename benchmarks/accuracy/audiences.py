"""Audiences against "bought it before", on the latest tenth of each shop's events."""

from collections.abc import Iterator

import polars as pl

from benchmarks import data
from benchmarks.results import Result, Table
from penchant.dataset import ITEM, Dataset
from penchant.models import AspectModel
from penchant.serving.back_test import Replay
from penchant.simulate import simulate_shop

MOST_SELECTIONS = 50


def selections(dataset: Dataset) -> dict[str, list[pl.Series]]:
    """The largest categories or else title words, and best sellers, by the earlier events."""
    items = dataset.item_table
    has_categories = "category" in dataset.item_attributes
    group = pl.col("category") if has_categories else pl.col("title").str.extract_all(r"\w{4,}")
    groups = items.select("item_id", group=group).explode("group").drop_nulls()
    largest = (
        groups.group_by("group")
        .agg("item_id")
        .sort(-pl.col("item_id").list.len().cast(int), "group")
    )
    best = dataset.pairs[ITEM].value_counts().sort("count", ITEM, descending=True)[ITEM]
    return {
        "categories" if has_categories else "title words": list(
            largest["item_id"][:MOST_SELECTIONS]
        ),
        "single items": [items["item_id"][[each]] for each in best[:MOST_SELECTIONS]],
    }


def reach(replay: Replay, chosen: list[pl.Series]) -> pl.DataFrame:
    """For each size of mailing, the share of all the selections' buyers that it reached."""
    sold = [each for each in chosen if each.is_in(replay.bought_next["item_id"].implode()).any()]
    results = pl.concat(map(replay.results, sold)).group_by("share", maintain_order=True)
    return results.agg(pl.col("audience", "bought_before").sum() / pl.col("buyers").sum())


def measure(runs: int) -> Iterator[Result | Table]:
    shops = {"simulated shop": simulate_shop(60_000, seed=1)}
    shops |= {name: data.load(name) for name in ("online-retail", "ml-100k")}
    rows, shares = [], []
    for name, shop in shops.items():
        replay = Replay(shop.events, shop.items, AspectModel())
        for kind, chosen in selections(replay.dataset).items():
            table = reach(replay, chosen)
            shares = table["share"]
            rows.append(
                [name, kind, *(f"{ours:.1%} / {theirs:.1%}" for _, ours, theirs in table.rows())]
            )
            ours, theirs = table["audience"].mean(), table["bought_before"].mean()
            yield Result(
                f"Audiences, {name}, {kind}: buyers reached, mean over the sizes",
                f"{ours:.1%}",
                f"bought it before {theirs:.1%}",
            )
    header = ["Data", "Selections", *(f"mailing {share:.0%}" for share in shares)]
    yield Table("Buyers reached: audience / bought it before", header, rows)
