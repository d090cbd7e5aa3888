"""Directed acyclic graphs over named nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from penchant.errors import InputError, UnknownNameError


@dataclass(frozen=True)
class Graph:
    nodes: list[str]
    edges: list[tuple[str, str]]
    """(parent, child) pairs."""

    def __post_init__(self) -> None:
        for node in (node for edge in self.edges for node in edge):
            if node not in self.nodes:
                raise UnknownNameError.among("variable", node, self.nodes)
        try:
            TopologicalSorter(self.parents).prepare()
        except CycleError as error:
            raise InputError(f"The edges form a cycle: {' -> '.join(error.args[1])}.") from None

    @classmethod
    def of(cls, nodes: Iterable[str], edges: Iterable[Iterable[str]]) -> "Graph":
        """With each edge once, in the order of the nodes."""
        place = {node: position for position, node in enumerate(nodes)}
        pairs = {(parent, child) for parent, child in edges}
        return cls(list(place), sorted(pairs, key=lambda edge: [place.get(n, -1) for n in edge]))

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {node: [] for node in self.nodes}
        for parent, child in self.edges:
            parents[child].append(parent)
        return parents

    @cached_property
    def neighbours(self) -> dict[str, set[str]]:
        neighbours = {node: set(parents) for node, parents in self.parents.items()}
        for parent, child in self.edges:
            neighbours[parent].add(child)
        return neighbours

    def family(self, node: str) -> list[str]:
        """The node's parents, then the node."""
        return [*self.parents[node], node]

    def with_ancestors(self, nodes: Iterable[str]) -> list[str]:
        found, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += self.parents[node]
        return [node for node in self.nodes if node in found]
