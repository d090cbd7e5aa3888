"""Where a hidden variable may lie: semi-cliques, and a latent node in their place."""

from collections.abc import Collection
from itertools import combinations

from penchant.bayesnet.graph import Graph
from penchant.errors import InputError, UnknownNameError


def triangles(graph: Graph) -> list[list[str]]:
    return [
        list(trio)
        for trio in combinations(graph.nodes, 3)
        if all(one in graph.neighbours[other] for one, other in combinations(trio, 2))
    ]


def semi_cliques(graph: Graph) -> list[list[str]]:
    """Each triangle grown for as long as every node neighbours at least half of the set."""
    grown = dict.fromkeys(_grow(graph, frozenset(trio)) for trio in triangles(graph))
    maximal = [members for members in grown if not any(members < other for other in grown)]
    return [[node for node in graph.nodes if node in members] for members in maximal]


def _grow(graph: Graph, members: frozenset[str]) -> frozenset[str]:
    for node in graph.nodes:
        wider = members | {node}
        if wider != members and all(
            2 * len(graph.neighbours[each] & wider) >= len(wider) for each in wider
        ):
            return _grow(graph, wider)
    return members


def insert_latent(
    graph: Graph, members: Collection[str], name: str, children: Collection[str] | None = None
) -> Graph:
    """Put a new node between some members, its parents, and the rest, its children.

    By default its children are the members that have a parent among the members. The children
    lose their edges to other members; the parents keep those among themselves.
    """
    if name in graph.nodes:
        raise InputError(f"The graph already has a node named {name!r}.")
    for node in {*members, *(children or ())}.difference(graph.nodes):
        raise UnknownNameError.among("variable", node, graph.nodes)
    if children is None:
        children = [node for node in members if set(graph.parents[node]) & set(members)]
    kept = [
        edge
        for edge in graph.edges
        if not (set(edge) <= set(members) and set(edge) & set(children))
    ]
    added = [(name, node) if node in children else (node, name) for node in members]
    nodes = list(graph.nodes)
    nodes.insert(min(map(nodes.index, children), default=len(nodes)), name)
    return Graph.of(nodes, kept + added)
