"""Structure by mutual information, given an order of the nodes: draft, thicken, thin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from penchant import compute
from penchant.bayesnet.dependence import Dependence, dependences
from penchant.bayesnet.graph import Graph
from penchant.bayesnet.network import MOST_CELLS
from penchant.bayesnet.records import Records
from penchant.errors import InputError, UnknownNameError


def learn_structure(
    frame: Any,
    order: Sequence[str] | None = None,
    *,
    weights: Any = None,
    threshold: float | None = None,
    significance: float = 1e-4,
    most_cells: int = 100_000,
) -> Graph:
    """A graph over the columns in `order` (default: all, as they come), with edges along it.

    Two variables depend on each other where a G-test says so at `significance`, or, with a
    `threshold`, where they share more than that many bits. No node gets parents that would take
    its table over `most_cells`.
    """
    records = Records.of(frame, weights)
    nodes = list(records.states if order is None else order)
    for node in nodes:
        if node not in records.states:
            raise UnknownNameError.among("column", node, records.states)
    if len(set(nodes)) < len(nodes):
        raise InputError("The order names a variable twice.")
    if not 0 < significance < 1 or not (threshold or 0) >= 0:
        raise InputError("significance must be between 0 and 1, and threshold not negative.")
    search = _Search(
        records.select(nodes).distinct(),
        nodes,
        threshold,
        significance,
        min(most_cells, MOST_CELLS),
    )
    drafted = _draft(search, compute.map(_marginal, nodes, search))
    parents = compute.map(_refine, nodes, search, drafted)
    edges = [(parent, node) for node, own in zip(nodes, parents, strict=True) for parent in own]
    return Graph.of(nodes, edges)


@dataclass(frozen=True)
class _Search:
    records: Records
    nodes: list[str]
    threshold: float | None
    significance: float
    most_cells: int

    def accepts(self, dependence: Dependence) -> bool:
        if self.threshold is None:
            return dependence.p_value < self.significance
        return dependence.bits > self.threshold

    def strength(self, dependence: Dependence) -> float:
        """Rounded, so that ties fall to the order of the nodes and not to rounding errors."""
        return round(dependence.excess, 4) if self.threshold is None else round(dependence.bits, 10)

    def room(self, node: str, parents: list[str]) -> int:
        """The most states that another parent may have."""
        cells = math.prod(len(self.records.states[name]) for name in (*parents, node))
        return self.most_cells // max(cells, 1)

    def new_parents(self, node: str, parents: list[str]) -> dict[str, float]:
        """The earlier nodes that still tell about this one, with how much."""
        earlier = self.nodes[: self.nodes.index(node)]
        room = self.room(node, parents)
        others = [o for o in earlier if o not in parents and len(self.records.states[o]) <= room]
        tested = dependences(self.records, node, others, parents)
        return {other: self.strength(each) for other, each in tested.items() if self.accepts(each)}

    def idle_parents(self, node: str, parents: list[str]) -> dict[str, float]:
        """The parents that the other parents cut off from the node."""
        tested: dict[str, Dependence] = {}
        for parent in parents:
            rest = [each for each in parents if each != parent]
            tested |= dependences(self.records, node, [parent], rest)
        return {
            name: self.strength(each) for name, each in tested.items() if not self.accepts(each)
        }


def _marginal(node: str, search: _Search) -> list[tuple[float, str, str]]:
    return [(strength, other, node) for other, strength in search.new_parents(node, []).items()]


def _draft(search: _Search, pairs: list[list[tuple[float, str, str]]]) -> dict[str, list[str]]:
    """Join the dependent pairs, strongest first, unless an open path joins them already."""
    parents: dict[str, list[str]] = {node: [] for node in search.nodes}
    lineage = {node: {node} for node in search.nodes}
    for _, parent, child in sorted((p for own in pairs for p in own), key=lambda pair: -pair[0]):
        # With nothing observed, a path is open just where its ends share an ancestor.
        is_joined = lineage[parent] & lineage[child]
        if not is_joined and len(search.records.states[parent]) <= search.room(
            child, parents[child]
        ):
            parents[child].append(parent)
            for ancestors in lineage.values():
                if child in ancestors:
                    ancestors |= lineage[parent]
    return parents


def _refine(node: str, search: _Search, drafted: dict[str, list[str]]) -> list[str]:
    """Thicken and thin one node's parents, which are the cut set, until they settle."""
    parents, seen = list(drafted[node]), set()
    while frozenset(parents) not in seen:
        seen.add(frozenset(parents))
        if new := search.new_parents(node, parents):
            parents.append(max(new, key=new.__getitem__))
        while idle := search.idle_parents(node, parents):
            parents.remove(min(idle, key=idle.__getitem__))
    return parents
