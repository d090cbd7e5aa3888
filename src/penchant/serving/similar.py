"""Similar items: the mean of two cosines, of who bought them and of their ALS factors."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant.compute import computed_once
from penchant.dataset.ids import UNKNOWN
from penchant.models.top import TopItems
from penchant.schemas.columns import ITEM_ID
from penchant.serving.candidates import Candidates
from penchant.serving.kernels import dots, votes_for
from penchant.serving.pairs import Pairs

# Factors are searched among this many best sellers; rarer items are found as neighbours.
MOST_SEARCHED = 5000


@dataclass(frozen=True, eq=False)
class SimilarItems:
    candidates: Candidates

    def table(self, ids: pl.Series, n: int) -> pl.DataFrame:
        """An item of which nothing is known gets what is selling now, marked as a fallback."""
        catalogue, rules = self.candidates.catalogue, self.candidates.rules
        items = catalogue.items.find(ids)
        is_known, links = items != UNKNOWN, catalogue.links["neighbours"]
        # Each item is treated as a user who bought it alone.
        own, weights = Pairs.of(is_known, items[is_known]), np.ones(is_known.sum(), np.float32)
        directions = self._directions[items] * is_known[:, None]
        is_placed = directions.any(axis=1)

        def similarity(pairs: Pairs) -> np.ndarray:
            together = votes_for(*pairs, *own, weights, *links)
            return (together + dots(*pairs, directions, self._directions)) / 2

        excluded = own.matrix(weights, len(rules.eligible))
        nearest, _ = self._search.best(directions, n, excluded)
        proposals = [nearest, self.candidates.voted_for(own, weights, links, 2 * n)]
        pairs = self.candidates.with_best_sellers(proposals, own, n)
        chosen, _ = rules.choose(pairs, similarity(pairs), n, own)
        scores = similarity(chosen)
        lists, order = chosen.best(scores, n)
        return pl.DataFrame(
            {
                ITEM_ID: ids.gather(lists.rows),
                "similar_item_id": catalogue.items.at(lists.items),
                "rank": lists.ranks,
                "score": scores[order],
                "fallback": lists.spread(~is_placed),
            }
        )

    @computed_once
    def _directions(self) -> np.ndarray:
        factors = self.candidates.catalogue.vectors["als"]
        return factors / (np.linalg.norm(factors, axis=1, keepdims=True) + 1e-20)

    @computed_once
    def _search(self) -> TopItems:
        searched = np.zeros(len(self._directions), bool)
        searched[self.candidates.rules.best_sellers[:MOST_SEARCHED]] = True
        return TopItems(self._directions, searched)
