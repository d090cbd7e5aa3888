"""The network's variables, and how attributes and numbers become their states."""

from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from penchant.bayesnet import MISSING
from penchant.dataset import Attribute, RatingScale
from penchant.preference.stored import Stored
from penchant.schemas.columns import CATEGORY, RATING, SENTIMENT

PREFERENCE = "preference"
NO, YES = range(2)
IMPUTED = "imputed_rating"
# Without ratings: a user's share of purchases in a category, as a multiple of everyone's.
SHARE, PREDICTED_SHARE, OTHER_SHARE = "share", "predicted_share", "other_share"
RESERVED = {PREFERENCE, CATEGORY, RATING, SENTIMENT, IMPUTED, SHARE, PREDICTED_SHARE, OTHER_SHARE}

RAREST_SHARE = 0.002
MOST_RATING_STATES = 11
MOST_BINS = 16


class Variable(BaseModel):
    name: str
    states: list[str]
    source: Attribute
    slots: list[int]
    """The state of each of the source's values. Rare ones share the last."""
    centres: list[float] = []
    """For a number that is evidence, the median of each state."""

    @classmethod
    def pooled(cls, name: str, source: Attribute, weights: np.ndarray, most_states: int) -> Self:
        """Keep the values that have most weight. Bins of a number are never pooled."""
        if source.edges is not None:
            return cls.plain(source, name=name)
        ranking = np.argsort(-weights, kind="stable")
        common = int(np.count_nonzero(weights >= RAREST_SHARE * weights.sum()))
        count = min(max(common, 1), most_states - 1)
        # Pooling a single value would only hide its name.
        kept = np.sort(ranking[:count] if count + 1 < len(weights) else ranking)
        states = [source.states[each] for each in kept]
        slots = np.full(len(weights), len(kept))
        slots[kept] = np.arange(len(kept))
        if len(kept) < len(weights):
            states.append(unused("(other)", source.states, "(rare) "))
        by_weight = Attribute(source.name, [source.states[each] for each in ranking])
        return cls(name=name, states=states, source=by_weight, slots=slots[ranking].tolist())

    @classmethod
    def plain(cls, source: Attribute, name: str = "", centres: Collection[float] = ()) -> Self:
        return cls(
            name=name or source.name,
            states=source.states,
            source=source,
            slots=list(range(len(source.states))),
            centres=list(centres),
        )

    @classmethod
    def binned(cls, name: str, values: np.ndarray, informative: int) -> Self:
        """Bins of equal weight: more of them the more `informative` records there are."""
        count = np.clip(round((informative / 30) ** (1 / 3)), 2, MOST_BINS)
        values = np.sort(values).astype(np.float64)
        edges = np.unique(_three_figures(np.quantile(values, np.arange(1, count) / count), values))
        cuts, first = np.unique(np.searchsorted(values, edges), return_index=True)
        filled = (cuts > 0) & (cuts < len(values))
        centres = [float(np.median(part)) for part in np.split(values, cuts[filled])]
        return cls.plain(ranges(name, edges[first[filled]].tolist()), centres=centres)

    @classmethod
    def of_ratings(cls, scale: RatingScale) -> Self:
        """A state for each level, or for each range of them where there are many."""
        levels = list(scale.levels)
        if len(levels) <= MOST_RATING_STATES:
            return cls.plain(Attribute(RATING, [f"{each:.12g}" for each in levels], levels[1:]))
        tenths = np.quantile(levels, np.arange(1, 10) / 10, method="higher").tolist()
        return cls.plain(ranges(RATING, sorted({*tenths, scale.liked})))

    def encode(self, values: pl.Series) -> np.ndarray:
        """The state of each row. Where a row has several values, the commonest counts."""
        if self.source.edges is not None and values.dtype.is_numeric():
            numbers = values.cast(pl.Float64).to_numpy()
            bins = np.searchsorted(self.source.edges, numbers, side="right")
            return np.where(np.isnan(numbers), MISSING, bins).astype(np.int16)
        cells = self.source.encode(values)
        codes, known = np.full(len(values), MISSING, np.int16), np.diff(cells.indptr) > 0
        codes[known] = np.array(self.slots)[cells.indices[cells.indptr[:-1][known]]]
        return codes

    def state_of(self, value: object) -> str:
        """The state that a value falls in, or the value's own text if there is none."""
        text = str(value)
        if text in self.source.states:
            return self.states[self.slots[self.source.states.index(text)]]
        with suppress(ValueError):
            number = float(text)
            if f"{number:.12g}" in self.states:
                return f"{number:.12g}"
            if self.source.edges is not None and self.name != RATING and np.isfinite(number):
                return self.states[self.encode(pl.Series([number]))[0]]
        return text


class Layout(Stored):
    """Which variables there are, and the part that each plays."""

    users: list[Variable]
    category: Variable
    items: list[Variable]
    evidence: list[Variable]
    """The responses that can be worked out for any user and category."""
    outcomes: list[Variable]
    """The responses that are only known afterwards. The first says what liking is."""
    liking: list[bool]
    """For each state of the first outcome, whether it means that."""
    left_out: dict[str, str]
    """Attributes that are not in the network, with the reason."""

    @property
    def context(self) -> list[str]:
        return [each.name for each in (*self.users, self.category, *self.items)]

    @property
    def responses(self) -> list[str]:
        return [each.name for each in (*self.evidence, *self.outcomes)]

    @property
    def variables(self) -> dict[str, Variable]:
        every = (*self.users, self.category, *self.items, *self.evidence, *self.outcomes)
        return {each.name: each for each in every}

    @property
    def states(self) -> dict[str, list[str]]:
        observed = {name: each.states for name, each in self.variables.items()}
        return observed | {PREFERENCE: ["no", "yes"]}


def ranges(name: str, edges: list[float]) -> Attribute:
    if not edges:
        return Attribute(name, ["any"], [])
    middle = [f"{low:.12g} to {high:.12g}" for low, high in pairwise(edges)]
    return Attribute(name, [f"under {edges[0]:.12g}", *middle, f"{edges[-1]:.12g} and over"], edges)


def unused(name: str, taken: Collection[str], prefix: str) -> str:
    return unused(prefix + name, taken, prefix) if name in taken else name


def _three_figures(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rounded to about a hundredth of the values' spread, so that labels are short."""
    spread = np.ptp(np.quantile(values, [0.05, 0.95])) or 1.0
    return edges.round(2 - int(np.floor(np.log10(spread))))
