"""The few items worth scoring for each user: what each model would recommend by itself."""

from dataclasses import dataclass

import numpy as np

from penchant.compute import computed_once
from penchant.dataset.ids import UNKNOWN
from penchant.models.top import TopItems
from penchant.serving.catalogue import Catalogue, Links
from penchant.serving.kernels import merged, most_voted
from penchant.serving.pairs import Pairs
from penchant.serving.rules import Rules
from penchant.serving.shoppers import Shoppers
from penchant.serving.trend import SELLING_NOW

# How many items each source proposes, beyond the length of the list.
SPARE = {"als": 50, "aspects": 0, "neighbours": 10, "bought next": 20, "rising": 30}
SPARE_BEST_SELLERS = 20
# Shorter lists are the beginning of a list of this length.
SHORTEST = 10


@dataclass(frozen=True, eq=False)
class Candidates:
    catalogue: Catalogue
    rules: Rules

    def for_list(self, shoppers: Shoppers, n: int) -> Pairs:
        """Eligible items that are new to each user."""
        n = max(min(n, len(self.rules.best_sellers)), SHORTEST)
        sources = [name for name in SPARE if name in self._searches or name in self.catalogue.links]
        proposals = [self.proposed_by(name, shoppers, n + SPARE[name]) for name in sources]
        return self.with_best_sellers(proposals, shoppers.history, n + SPARE_BEST_SELLERS)

    def may_reorder(self, shoppers: Shoppers) -> np.ndarray:
        """Beside the history: whether a buy-again list may hold the item."""
        return self.rules.eligible[shoppers.history.items] & ~shoppers.disliked

    def proposed_by(self, source: str, shoppers: Shoppers, n: int) -> np.ndarray:
        """Users × n, best first, and `UNKNOWN` where the source has no more."""
        history, eligible = shoppers.history, self.rules.eligible
        if source in self.catalogue.links:
            return self.voted_for(
                history, shoppers.weights[source], self.catalogue.links[source], n
            )
        owned = history.matrix(shoppers.purchases, len(eligible))
        vectors = shoppers.vectors["als" if source == "rising" else source]
        return self._searches[source].best(vectors, n, owned)[0]

    def voted_for(self, history: Pairs, weights: np.ndarray, links: Links, n: int) -> np.ndarray:
        proposals = np.full((history.row_count, n), UNKNOWN, np.int32)
        most_voted(*history, weights, *links, self.rules.eligible, proposals)
        return proposals

    def with_best_sellers(self, proposals: list[np.ndarray], history: Pairs, n: int) -> Pairs:
        rules = self.rules
        return Pairs.of(
            *merged(np.hstack(proposals), *history, rules.best_sellers, n, len(rules.eligible))
        )

    @computed_once
    def _searches(self) -> dict[str, TopItems]:
        vectors = {name: self.catalogue.vectors[name] for name in ("als", "aspects")}
        if self.catalogue.now:
            # ALS has seen too little of a rising item to rank it where the blend will.
            vectors["rising"] = (
                vectors["als"] * np.exp(2 * self.catalogue.sales.trend(SELLING_NOW))[:, None]
            )
        return {name: TopItems(each, self.rules.eligible) for name, each in vectors.items()}
