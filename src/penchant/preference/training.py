"""The network's weighted records: context, and the responses that depend on preference."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from penchant.bayesnet import MISSING, Records
from penchant.bayesnet.dependence import dependences
from penchant.compute import random_stream
from penchant.dataset import ITEM, USER, Attribute, Dataset
from penchant.errors import UnknownNameError
from penchant.preference.catalogue import with_unknown
from penchant.preference.categories import Categories
from penchant.preference.variables import RESERVED, Layout, Variable, unused
from penchant.schemas.columns import CATEGORY
from penchant.schemas.network import NetworkSettings

HELD_OUT_SHARE = 0.15


class Observations(NamedTuple):
    """One entry for each record, before its context is looked up."""

    users: np.ndarray
    items: np.ndarray | None
    """None where a record is about a whole category."""
    categories: np.ndarray
    weights: np.ndarray
    codes: dict[str, np.ndarray]
    evidence: list[Variable]
    outcomes: list[Variable]
    liking: list[bool]


@dataclass(frozen=True, eq=False)
class Training:
    """Counts of distinct records, which no longer say whose they are."""

    layout: Layout
    records: Records
    held_out: Records
    """Those of the users who are kept out of the fits that choose among candidates."""

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        categories: Categories,
        seen: Observations,
        settings: NetworkSettings,
        seed: int,
    ) -> Self:
        known = seen.categories != MISSING
        weights = np.bincount(seen.categories[known], seen.weights[known], len(categories))
        most_states = min(settings.most_states, settings.most_cells // 2)
        source = Attribute(CATEGORY, categories.names)
        category = Variable.pooled(CATEGORY, source, weights, most_states)
        codes = {CATEGORY: category_codes(category, categories)[seen.categories], **seen.codes}
        users, items, columns = _attributes(dataset, seen, most_states)
        every = (*users, category, *items, *seen.evidence, *seen.outcomes)
        records = Records({each.name: each.states for each in every}, columns | codes, seen.weights)
        kept = _most_informative(records, list(columns), seen.outcomes[0].name, settings)
        left_out = {name: "others carry more information" for name in columns if name not in kept}
        if seen.items is None:
            unfit = (name for name in dataset.item_attributes if name != CATEGORY)
            left_out |= dict.fromkeys(unfit, "without ratings, a record is about a whole category")
        layout = Layout(
            users=[each for each in users if each.name in kept],
            category=category,
            items=[each for each in items if each.name in kept],
            evidence=seen.evidence,
            outcomes=seen.outcomes,
            liking=seen.liking,
            left_out=left_out,
        )
        for name in settings.order:
            if name not in layout.variables and name not in left_out:
                raise UnknownNameError.among("attribute in network.order", name, layout.context)
        records = records.select(layout.variables)
        held = (random_stream(seed, "held out").random(dataset.shape[0]) < HELD_OUT_SHARE)[
            seen.users
        ]
        return cls(layout, records.take(~held).distinct(), records.take(held).distinct())

    @property
    def everything(self) -> Records:
        both = self.records, self.held_out
        codes = {
            name: np.concatenate([each.codes[name] for each in both]) for name in both[0].codes
        }
        weights = np.concatenate([each.weights for each in both])
        return replace(self.records, codes=codes, weights=weights)

    def save(self, folder: Path) -> None:
        self.layout.save(folder)
        self.records.save(folder / "records.parquet")
        self.held_out.save(folder / "held_out.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        parts = (Records.load(folder / f"{name}.parquet") for name in ("records", "held_out"))
        return cls(Layout.load(folder), *parts)


def category_codes(category: Variable, categories: Categories) -> np.ndarray:
    """The node's state for each published category, and last for none."""
    # Not by `encode`, whose queries would be run for every block of users.
    slots = dict(zip(category.source.states, category.slots, strict=True))
    return with_unknown(np.array([slots[name] for name in categories.names], np.int16))


def _attributes(
    dataset: Dataset, seen: Observations, most_states: int
) -> tuple[list[Variable], list[Variable], dict[str, np.ndarray]]:
    """The users' variables, the items', and each record's state of them."""
    sides = {
        USER: (dataset.user_attributes, dataset.user_table, seen.users),
        ITEM: (dataset.item_attributes, dataset.item_table, seen.items),
    }
    variables: dict[str, list[Variable]] = {USER: [], ITEM: []}
    columns: dict[str, np.ndarray] = {}
    for side, (attributes, table, rows) in sides.items():
        for name, attribute in attributes.items():
            if rows is not None and (side, name) != (ITEM, CATEGORY):
                weights = np.bincount(rows, seen.weights, table.height) @ attribute.encode(
                    table[name]
                )
                node = unused(name, RESERVED | set(columns), f"{side}_")
                variables[side].append(Variable.pooled(node, attribute, weights, most_states))
                columns[node] = variables[side][-1].encode(table[name])[rows]
    return variables[USER], variables[ITEM], columns


def _most_informative(
    records: Records, names: list[str], outcome: str, settings: NetworkSettings
) -> set[str]:
    """Those that the settings name, then those that tell most about the outcome in a category."""
    if len(names) <= settings.most_attributes:
        return set(names)
    found = dependences(records, outcome, names, [CATEGORY])
    named = [name for name in names if name in settings.order]
    others = sorted((name for name in names if name not in named), key=lambda n: -found[n].excess)
    return {*named, *others[: max(settings.most_attributes - len(named), 0)]}
