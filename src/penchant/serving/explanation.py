"""One score, split exactly over the parts of the blend and the user's past items."""

import numpy as np
import polars as pl

from penchant.schemas.columns import ITEM_ID, TITLE
from penchant.serving.catalogue import Catalogue
from penchant.serving.shoppers import Shoppers
from penchant.serving.signals import recent_pulls
from penchant.serving.weights import Signals, part_of

SCHEMA = pl.Schema(
    {"part": pl.String(), ITEM_ID: pl.String(), TITLE: pl.String(), "contribution": pl.Float64()}
)


def explanation(
    catalogue: Catalogue, shopper: Shoppers, item: int, contributions: Signals
) -> pl.DataFrame:
    """Rows that sum to the score, largest first. A part that is a function of a sum over past
    items has a row for each, in proportion to its term; any other has one row with no item."""
    parts: dict[str, float] = {}
    for name, values in contributions.items():
        parts[part_of(name)] = parts.get(part_of(name), 0) + float(values[0])
    terms, rows = _terms(catalogue, shopper, item), []
    for part, total in parts.items():
        own = terms.get(part, np.zeros(0))
        if abs(own.sum()) <= 1e-6 * np.abs(own).sum():
            rows.append((part, None, None, total))
            continue
        past = shopper.history.items[own != 0]
        names = catalogue.dataset.items.at(past), catalogue.titles.gather(past)
        shares = own[own != 0] / own.sum()
        rows += [(part, *each) for each in zip(*names, total * shares, strict=True)]
    table = pl.DataFrame(rows, SCHEMA, orient="row")
    return table.sort("contribution", descending=True, maintain_order=True)


def _terms(catalogue: Catalogue, shopper: Shoppers, item: int) -> dict[str, np.ndarray]:
    """For each part that sums over the history, what each past item adds to that sum."""
    models, past = catalogue.models, shopper.history.items
    if not len(past):
        return {}
    terms = {"als": models.als.contributions(past, shopper.purchases, [item])[0]}
    for name, links in catalogue.links.items():
        similarity = links.matrix()[past][:, [item]].toarray()[:, 0]
        terms[name] = shopper.weights[name] * similarity
    if "bought next" in shopper.weights:
        pulls = recent_pulls(catalogue, models.als.item_factors[past])
        terms["recent taste"] = shopper.weights["bought next"] * (
            pulls @ catalogue.vectors["als"][item]
        )
    return {name: each.astype(np.float64) for name, each in terms.items()}
