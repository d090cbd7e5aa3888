"""Structure by mutual information, given an order of the nodes: draft, thicken, thin."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from penchant import compute
from penchant.bayesnet.dependence import Coded
from penchant.bayesnet.graph import Graph
from penchant.bayesnet.network import MOST_CELLS
from penchant.bayesnet.parents import Rule, newcomers, refine
from penchant.bayesnet.records import Records
from penchant.errors import InputError, UnknownNameError

# Finding the distinct ones among fewer costs more than it saves.
FEW_RECORDS = 20_000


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
    if not nodes:
        return Graph([], [])
    records = records.select(nodes)
    coded = Coded.of(records.distinct() if len(records) > FEW_RECORDS else records)
    rule = Rule.of(threshold, significance, min(most_cells, MOST_CELLS))
    is_parent = np.zeros((len(nodes), len(nodes)), bool)
    children = range(len(nodes))[::-1]  # the last have most to test, so they go first
    marginal = compute.map(lambda node: newcomers(node, is_parent[node], coded, rule), children)
    _draft(is_parent, marginal[::-1], coded.sizes.tolist(), rule.most_cells)
    compute.map(lambda node: refine(node, is_parent[node], coded, rule), children)
    edges = np.argwhere(is_parent.T).tolist()
    return Graph(nodes, [(nodes[parent], nodes[child]) for parent, child in edges])


def _draft(
    is_parent: np.ndarray, marginal: list[np.ndarray], sizes: list[int], most_cells: int
) -> None:
    """Join the dependent pairs, strongest first, unless an open path joins them already."""
    pairs = [
        (-strength, child, parent)
        for child, strengths in enumerate(marginal)
        for parent, strength in enumerate(strengths.tolist())
        if strength > -math.inf
    ]
    lineage, cells = [{node} for node in range(len(sizes))], list(sizes)
    for _, child, parent in sorted(pairs):
        # With nothing observed, a path is open just where its ends share an ancestor.
        is_joined = not lineage[parent].isdisjoint(lineage[child])
        if not is_joined and cells[child] * sizes[parent] <= most_cells:
            is_parent[child, parent] = True
            cells[child] *= sizes[parent]
            for ancestors in lineage:
                if child in ancestors:
                    ancestors |= lineage[parent]
