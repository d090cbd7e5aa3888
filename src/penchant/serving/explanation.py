"""One score, split exactly over the parts of the blend and the user's past items."""

from collections import defaultdict

import numpy as np
import polars as pl

from penchant.dataset import ITEM
from penchant.models.als import ImplicitALS
from penchant.serving.catalogue import Catalogue
from penchant.serving.shoppers import Shoppers
from penchant.serving.signals import recent_pulls
from penchant.serving.weights import Signals, part_of

SCHEMA = pl.Schema({"part": pl.String(), ITEM: pl.Int32(), "contribution": pl.Float64()})


def explanation(
    catalogue: Catalogue, als: ImplicitALS, shopper: Shoppers, item: int, contributions: Signals
) -> pl.DataFrame:
    """Rows that sum to the score, largest first. A part that is a function of a sum over past
    items has a row for each, in proportion to its term; any other has one row with no item."""
    terms = _terms(catalogue, als, shopper, item)
    amounts: dict[tuple[str, int | None], float] = defaultdict(float)
    for name, (total,) in contributions.items():
        own = terms.get(name, np.zeros(0))
        if abs(own.sum()) <= 1e-6 * np.abs(own).sum():
            amounts[part_of(name), None] += float(total)
            continue
        for past, term in zip(shopper.history.items[own != 0], own[own != 0], strict=True):
            amounts[part_of(name), past] += total * term / own.sum()
    rows = [(*key, amount) for key, amount in amounts.items() if amount]
    table = pl.DataFrame(rows, SCHEMA, orient="row").sort(
        "contribution", descending=True, maintain_order=True
    )
    past_items = table.drop_in_place(ITEM)
    names = catalogue.items.at(past_items), catalogue.titles.gather(past_items)
    return table.select("part", *names, "contribution")


def _terms(
    catalogue: Catalogue, als: ImplicitALS, shopper: Shoppers, item: int
) -> dict[str, np.ndarray]:
    """For each signal that sums over the history, what each past item adds to that sum."""
    past = shopper.history.items
    if not len(past):
        return {}
    terms = {"als": als.contributions(past, shopper.purchases, [item])[0]}
    for name, weights in shopper.weights.items():
        links = catalogue.links[part_of(name)].matrix()
        terms[name] = weights * links[past][:, [item]].toarray()[:, 0]
    if "bought next" in shopper.weights:
        pulls = recent_pulls(catalogue, als.item_factors[past])
        terms["recent taste"] = shopper.weights["bought next"] * (
            pulls @ catalogue.vectors["als"][item]
        )
    return {name: each.astype(np.float64) for name, each in terms.items()}
