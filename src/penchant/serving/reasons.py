"""The few words beside each row of a list."""

import numpy as np
import polars as pl

from penchant.dataset.ids import UNKNOWN
from penchant.dataset.pairs import LAST_AT
from penchant.serving.catalogue import Catalogue
from penchant.serving.kernels import strongest_voters
from penchant.serving.pairs import Pairs
from penchant.serving.shoppers import Shoppers
from penchant.serving.weights import Signals, part_of

# What the crowd does, and not this user.
CROWD = ("popularity", "trend")
# What a user's attributes must add to a score to be worth a mention.
LEAST_TILT = 0.2


def reasons(
    catalogue: Catalogue, shoppers: Shoppers, lists: Pairs, contributions: Signals
) -> pl.Series:
    """Each row's reason tells of whatever adds most to its score."""
    popularity, trend, personal = strengths = np.zeros((3, len(lists.items)), np.float32)
    for name, values in contributions.items():
        strengths[CROWD.index(part_of(name)) if part_of(name) in CROWD else -1] += values
    past_items = _past_items(catalogue, shoppers, lists)
    facts = {
        "title": catalogue.titles.gather(np.maximum(past_items, 0)),
        "category": catalogue.main_categories.gather(lists.items),
        "follows": (past_items != UNKNOWN) & (personal >= np.maximum(popularity, trend)),
        "unsold": catalogue.sales.buyers[lists.items] == 0,
        "tilted": lists.spread(shoppers.history.counts == 0) & (personal > LEAST_TILT),
        "rising": trend > np.maximum(popularity, 0),
    }
    return pl.DataFrame(facts).select(_WORDING).to_series()


_WHERE = pl.coalesce(" in " + pl.col("category"), pl.lit(" in the shop"))
_WORDING = (
    pl.when("follows")
    .then("because you bought " + pl.col("title"))
    .when("unsold")
    .then("new" + _WHERE)
    .when("tilted")
    .then("popular" + _WHERE + " with people like you")
    .when("rising")
    .then("trending" + _WHERE)
    .otherwise("popular" + _WHERE)
)


def _past_items(catalogue: Catalogue, shoppers: Shoppers, lists: Pairs) -> np.ndarray:
    """The nearest item that the user bought and did not dislike, by neighbours or else by ALS."""
    welcome = ~shoppers.disliked
    history = shoppers.history.where(welcome)
    weights = shoppers.weights["neighbours"][welcome]
    items = strongest_voters(*lists, *history, weights, *catalogue.links["neighbours"])
    if (missing := items == UNKNOWN).any():
        purchases = history.matrix(shoppers.purchases[welcome], len(catalogue.titles))
        items[missing] = catalogue.als_reasons.strongest(
            purchases, lists.rows[missing], lists.items[missing]
        )
    return items


def repeat_reasons(shoppers: Shoppers, entries: np.ndarray) -> pl.Series:
    """For these entries of the history."""
    times = pl.Series("times", shoppers.purchases[entries].round().astype(np.int64))
    often = pl.when(pl.col("times") > 1).then(pl.format("{} times", "times"))
    words = pl.concat_str(
        pl.lit("you bought this "),
        often.otherwise(pl.lit("before")),
        pl.col(LAST_AT).dt.strftime(", last on %Y-%m-%d"),
        ignore_nulls=True,
    )
    return pl.DataFrame([times, shoppers.pairs[LAST_AT].gather(entries)]).select(words).to_series()
