"""The fitted preference model: who likes which category, and how sure that is."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import expit

from penchant import compute
from penchant.bayesnet import Answer, Network, query
from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.models.arguments import positions
from penchant.preference.calibration import CONTEXT, Calibration, Odds
from penchant.preference.categories import Categories
from penchant.preference.fitting import Diagnostics, Fitted
from penchant.preference.profiles import Profiles, dots
from penchant.preference.stored import Stored
from penchant.preference.training import category_codes
from penchant.preference.variables import IMPUTED, NO, PREFERENCE, YES, Layout
from penchant.schemas.columns import CATEGORY, USER_ID
from penchant.schemas.network import NetworkSettings

PAIRS_PER_BLOCK = 1 << 17
PAIRS_FOR_AVERAGE = 1 << 18

ForPairs = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Posterior(Stored):
    settings: NetworkSettings
    seed: int
    context_odds: list[float]
    """The log-odds of preference for each combination of its parents, unknown first."""
    calibration: Calibration = Calibration()
    average: list[float] = Field(default_factory=list)
    """For each category, interest times probability of the average user."""


@dataclass(frozen=True, eq=False)
class PreferenceModel:
    """Users, items and categories are given by position; a user or item may be `UNKNOWN`."""

    fitted: Fitted
    layout: Layout
    profiles: Profiles
    posterior: Posterior

    @property
    def network(self) -> Network:
        return self.fitted.network

    @property
    def diagnostics(self) -> Diagnostics:
        return self.fitted.diagnostics

    @property
    def users(self) -> IdMap:
        return self.profiles.users

    @property
    def categories(self) -> Categories:
        return self.profiles.catalogue.categories

    @property
    def has_ratings(self) -> bool:
        """If not, preference means buying more of a category than others do."""
        return self.profiles.catalogue.item_vectors is not None

    def table(self, users: ArrayLike | None = None) -> pl.DataFrame:
        """user_id, category, probability, prefers, interest and lift; highest lift first."""
        return pl.concat(self.tables(users))

    def tables(self, users: ArrayLike | None = None) -> Iterator[pl.DataFrame]:
        """The same in blocks of whole users. The default is every user."""
        chosen = np.arange(len(self.users)) if users is None else self._users(users)
        width = min(len(self.categories), self.posterior.settings.most_categories)
        blocks = [chosen[span] for span in compute.spans(len(chosen), PAIRS_PER_BLOCK // width)]
        for span in compute.spans(len(blocks) or 1, 2 * compute.thread_count()):
            yield from compute.map(_block_of_table, blocks[span] or [chosen], self, width)

    def probability(self, users: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """For a user with no history, this is the network's answer given the context alone."""
        odds = self.table_odds(users, categories)
        probability = self.posterior.calibration.table.probability(odds)
        new = self.profiles.totals[users] == 0
        probability[new] = expit(odds.base + odds.parts[CONTEXT][new])
        return probability

    def lift(self, users: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """How many times more than the average user they are expected to buy there, and like."""
        expected = self.profiles.interest(users, categories) * self.probability(users, categories)
        return expected / self._average[categories]

    def lifts(self, users: ArrayLike) -> np.ndarray:
        """Users × categories, for a block of users."""
        count = len(self.categories)
        return self.lift(*self.profiles.pairs(self._users(users), count)).reshape(-1, count)

    def like_probability(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        """P(preference = yes) for pairs of a user and an item."""
        return self._in_blocks(_block_of_liking, users, items)

    def item_lift(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        """The user's mean lift in the item's categories; 1 for an item that has none."""
        return self._in_blocks(_block_of_lifts, users, items)

    def query(self, target: str, given: Mapping[str, object] | None = None) -> Answer:
        """Ask the network itself, uncalibrated. A number or a pooled value finds its state."""
        self.network.require(given or ())
        variables = self.layout.variables
        states = {
            name: variables[name].state_of(value) if name in variables else value
            for name, value in (given or {}).items()
        }
        return query(self.network, target, states, self.posterior.seed)

    def table_odds(self, users: np.ndarray, categories: np.ndarray) -> Odds:
        evidence = self.profiles.evidence(users, categories)
        # Where there are two responses they read the same purchases, so each counts half.
        parts = {
            name: self.log_ratio(name, each) / len(evidence) for name, each in evidence.items()
        }
        return self._in_context(parts, users, categories, UNKNOWN)

    def pair_odds(self, users: np.ndarray, items: np.ndarray) -> Odds:
        """With ratings only. An item in several categories takes the mean of their odds."""
        vectors = self.profiles.catalogue.item_vectors
        assert vectors is not None
        own = self.categories.expand(items)
        base, parts = self._in_context({}, users[own.rows], own.categories, items[own.rows])
        ratio = self.log_ratio(IMPUTED, dots(self.profiles.vectors, users, vectors, items))
        return Odds(base, {CONTEXT: own.mean(parts[CONTEXT]), IMPUTED: ratio})

    def calibrated(self, calibration: Calibration) -> Self:
        posterior = self.posterior.model_copy(update={"calibration": calibration})
        model, count = replace(self, posterior=posterior), len(self.categories)
        buyers = np.flatnonzero(self.profiles.totals)
        buyers = buyers[:: len(buyers) // max(PAIRS_FOR_AVERAGE // count, 200) + 1]
        pairs = self.profiles.pairs(buyers if len(buyers) else np.array([UNKNOWN]), count)
        interest = self.profiles.interest(*pairs).reshape(-1, count)
        liking = model.probability(*pairs).reshape(-1, count)
        # Few of the sampled users buy from a rare category, so its share is the steadier figure.
        average = self.profiles.catalogue.shares.overall * np.average(
            liking, axis=0, weights=interest
        )
        return replace(self, posterior=posterior.model_copy(update={"average": average.tolist()}))

    def of_users(self, users: np.ndarray) -> Self:
        """The same model with these users alone, in this order."""
        return replace(self, profiles=self.profiles.of_users(users))

    def save(self, folder: Path) -> None:
        for part in (self.fitted, self.layout, self.profiles, self.posterior):
            part.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        parts = Fitted.load(folder), Layout.load(folder), Profiles.load(folder)
        return cls(*parts, Posterior.load(folder))

    def log_ratio(self, response: str, values: np.ndarray) -> np.ndarray:
        """A response's log-likelihood ratio, interpolated so that binning costs no ranking."""
        table, centres = self.network.tables[response], self.layout.variables[response].centres
        return np.interp(values, _extended(centres), _extended(np.log(table[YES] / table[NO])))

    def _in_context(
        self,
        parts: dict[str, np.ndarray],
        users: np.ndarray,
        categories: np.ndarray,
        items: np.ndarray | int,
    ) -> Odds:
        columns = {name: (codes, users) for name, codes in self.profiles.codes.items()}
        item_columns = {
            name: (codes, items) for name, codes in self.profiles.catalogue.codes.items()
        }
        lookups = columns | item_columns | {CATEGORY: (self._category_codes, categories)}
        cell = np.zeros(len(users), np.int32)
        for parent in self.network.graph.parents[PREFERENCE]:
            codes, rows = lookups[parent]
            cell *= len(self.network.states[parent]) + 1
            cell += codes[rows] + 1
        base = self.posterior.context_odds[0]
        return Odds(base, {CONTEXT: self._context_odds[cell] - base} | parts)

    def _in_blocks(
        self, work: Callable[..., np.ndarray], users: ArrayLike, items: ArrayLike
    ) -> np.ndarray:
        known = positions(items, len(self.profiles.catalogue.items), UNKNOWN)
        pairs = np.broadcast_arrays(self._users(users), known)
        spans = compute.spans(len(pairs[0]), PAIRS_PER_BLOCK)
        blocks = compute.map(work, [(pairs[0][span], pairs[1][span]) for span in spans], self)
        return np.concatenate([np.empty(0), *blocks], dtype=np.float32)

    def _users(self, users: ArrayLike) -> np.ndarray:
        return positions(users, len(self.users), UNKNOWN)

    @cached_property
    def _context_odds(self) -> np.ndarray:
        return np.array(self.posterior.context_odds)

    @cached_property
    def _average(self) -> np.ndarray:
        return np.array(self.posterior.average)

    @cached_property
    def _category_codes(self) -> np.ndarray:
        return category_codes(self.layout.category, self.categories)


def _extended(points: ArrayLike) -> np.ndarray:
    """With a point beyond each end, so that a curve goes on at its overall slope."""
    inner = np.asarray(points)
    return np.hstack([2 * inner[0] - inner[-1], inner, 2 * inner[-1] - inner[0]])


def _block_of_table(users: np.ndarray, model: PreferenceModel, width: int) -> pl.DataFrame:
    rows, categories = model.profiles.pairs(users, width)
    probability = model.probability(rows, categories).astype(np.float32)
    interest = model.profiles.interest(rows, categories).astype(np.float32)
    lift = (interest * probability / model._average[categories]).astype(np.float32)
    order = np.argsort(-lift.reshape(-1, width), kind="stable")
    order = (order + width * np.arange(len(users))[:, None]).ravel()
    return pl.DataFrame(
        {
            USER_ID: model.users.at(pl.Series(rows).replace(UNKNOWN, None)),
            CATEGORY: pl.Series(model.categories.names).gather(categories[order]),
            "probability": probability[order],
            "prefers": probability[order] >= model.posterior.settings.prefers_at,
            "interest": interest[order],
            "lift": lift[order],
        }
    )


def _block_of_liking(pairs: tuple[np.ndarray, np.ndarray], model: PreferenceModel) -> np.ndarray:
    if model.has_ratings:
        return model.posterior.calibration.pair.probability(model.pair_odds(*pairs))
    return _over_categories(
        model, model.probability, *pairs, expit(model.posterior.context_odds[0])
    )


def _block_of_lifts(pairs: tuple[np.ndarray, np.ndarray], model: PreferenceModel) -> np.ndarray:
    return _over_categories(model, model.lift, *pairs, 1.0)


def _over_categories(
    model: PreferenceModel, measure: ForPairs, users: np.ndarray, items: np.ndarray, default: float
) -> np.ndarray:
    """The mean of a measure over each item's categories."""
    own, count = model.categories.expand(items), len(model.categories)
    begins = np.append(True, users[1:] != users[:-1])
    if begins.sum() * count < len(own.rows):  # a user's many items share a few categories
        grid = measure(*model.profiles.pairs(users[begins], count)).reshape(-1, count)
        values = grid[(begins.cumsum() - 1)[own.rows], own.categories]
    else:
        values = measure(users[own.rows], own.categories)
    return own.mean(np.where(own.categories == UNKNOWN, default, values))
