"""How an audience would have done, against mailing those who bought such items before."""

from typing import Any, Self

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset, Holdout
from penchant.dataset.holdout import LIKED
from penchant.dataset.ids import stable_hash
from penchant.dataset.pairs import LAST_AT
from penchant.dataset.split import split_events
from penchant.errors import InputError, LakeError
from penchant.lake import Lake
from penchant.lake.files import local, scan_table
from penchant.models.aspects import AspectModel
from penchant.schemas.columns import ITEM_ID, TIMESTAMP, USER_ID
from penchant.schemas.evaluation import SplitSettings
from penchant.serving.audiences import audience_table
from penchant.serving.bundle import Models

SHARES = (0.05, 0.1, 0.2, 0.5)
MOST_USERS = 50_000


class Replay:
    """Events up to a cut, aspects fitted on those alone, and what was bought next."""

    def __init__(
        self, events: pl.DataFrame, items: Any, aspects: AspectModel, liked: float | None = None
    ) -> None:
        try:
            split = split_events(events, SplitSettings(method="time"), aspects.seed)
        except InputError:  # undated
            split = split_events(events, SplitSettings(method="random"), aspects.seed)
        self.dataset = Dataset.of(split.before_test, items, liked=liked)
        self.aspects = aspects.fit(self.dataset)
        later = Holdout.of(split.test, self.dataset).of_known_users().pairs
        self.bought_next = later.filter(pl.col(LIKED).fill_null(True))

    @classmethod
    def of(cls, lake: Lake, models: Models) -> Self:
        """With a version's catalogue and settings, but nothing that it has learned."""
        dataset, seed = models.dataset, models.aspects.seed
        aspects = AspectModel(**models.aspects.settings.model_dump(), seed=seed)
        liked = dataset.scale.liked if dataset.scale else None
        return cls(_events(lake, dataset, seed), dataset.item_table, aspects, liked)

    def results(self, item_ids: pl.Series) -> pl.DataFrame:
        """For audiences of several sizes, how many of their members went on to buy."""
        dataset, chosen = self.dataset, item_ids.implode()
        is_chosen = dataset.items.ids.is_in(chosen).to_numpy()
        buyers = self.bought_next.filter(pl.col(ITEM_ID).is_in(chosen))[USER].to_numpy()
        bought = np.bincount(buyers, minlength=dataset.shape[0]) > 0
        if not bought.any():
            raise InputError(
                "No earlier customer bought these items in the held-out events, "
                "so there is nothing to test the audience on."
            )
        table = audience_table(dataset, self.aspects, is_chosen)
        rankings = {
            "audience": table["score"].to_numpy(),
            "bought_before": table["bought_before"].to_numpy() + self._recency(is_chosen),
            "at_random": np.zeros(len(bought)),
        }
        sizes = [max(round(share * len(bought)), 1) for share in SHARES]
        reached = {
            name: [_buyers_among_best(scores, bought, size) for size in sizes]
            for name, scores in rankings.items()
        }
        return pl.DataFrame({"share": SHARES, "size": sizes, **reached, "buyers": bought.sum()})

    def _recency(self, is_chosen: np.ndarray) -> np.ndarray:
        """Below 1, and higher the later a user last bought a chosen item: it breaks ties."""
        own = self.dataset.pairs.filter(is_chosen[self.dataset.pairs[ITEM].to_numpy()])
        recency, ranks = np.zeros(self.dataset.shape[0]), own[LAST_AT].rank().fill_null(0)
        np.maximum.at(recency, own[USER].to_numpy(), ranks.to_numpy() / (len(own) + 1))
        return recency


def _events(lake: Lake, dataset: Dataset, seed: int) -> pl.DataFrame:
    """A version keeps only totals for each user and item, which cannot be cut in time."""
    path = lake.clean / "events.parquet"
    if not path.exists():
        raise LakeError(f"A back-test replays the clean events, but {path} is missing.")
    users = dataset.users.ids
    sample = users.gather(np.argsort(stable_hash(users, seed), kind="stable")[:MOST_USERS])
    events = scan_table(local(path)).filter(pl.col(USER_ID).is_in(sample.implode()))
    return (events.remove(pl.col(TIMESTAMP) > dataset.now) if dataset.now else events).collect()


def _buyers_among_best(scores: np.ndarray, bought: np.ndarray, size: int) -> float:
    """Ties at the cut count as they would on average, if drawn by lot."""
    cut = np.sort(scores)[-size]
    above = scores > cut
    return float(bought[above].sum() + (size - above.sum()) * bought[scores == cut].mean())
