"""Conditional probability tables, cut to a size that a person can read."""

import math
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from penchant.bayesnet import Network
from penchant.compute import random_stream
from penchant.preference.variables import PREFERENCE, YES, Layout

MOST_ROWS, MOST_COLUMNS = 24, 12
DRAWS = 5000

Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class Grid:
    node: str
    parents: list[str]
    down: list[str]
    """The variables whose states label the rows."""
    across: str | None
    rows: list[list[str]]
    columns: list[str]
    values: np.ndarray
    cells: int
    """How many the grid would have if none were left out."""


def grids(network: Network, layout: Layout) -> list[Grid]:
    """The latent's first, then that of the outcome which says what it means."""
    nodes = dict.fromkeys([PREFERENCE, layout.outcomes[0].name, *layout.responses, *layout.context])
    draws = _draws(network)
    return [_grid(network, node, draws) for node in nodes]


def _grid(network: Network, node: str, draws: Draws) -> Grid:
    """The variable with fewest states goes across. Of the latent, only the chance of yes shows."""
    names, table = network.graph.family(node), network.tables[node]
    if node == PREFERENCE:
        names, table = names[:-1], table[..., YES]
    across = None
    if len(names) > 1:
        across = node if len(names) > 2 and node in names else names[int(np.argmin(table.shape))]
    down = [name for name in names if name != across]
    table = np.moveaxis(table, names.index(across), -1) if across else table[..., None]
    rows = _commonest(network, down, draws, MOST_ROWS)
    columns = _commonest(network, [across], draws, MOST_COLUMNS)[:, 0] if across else [0]
    return Grid(
        node,
        network.graph.parents[node],
        down,
        across,
        [[network.states[name][n] for name, n in zip(down, row, strict=True)] for row in rows],
        [network.states[across][n] for n in columns] if across else ["probability"],
        table[tuple(rows.T)][:, columns],
        table.size,
    )


def _commonest(network: Network, names: list[str], draws: Draws, most: int) -> np.ndarray:
    """Combinations of these variables' states, one a row, in their natural order."""
    shape = [len(network.states[name]) for name in names]
    drawn = np.ravel_multi_index([draws[name] for name in names], shape)
    counts = np.bincount(drawn, minlength=math.prod(shape))
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    return np.column_stack(np.unravel_index(kept, shape))


def _draws(network: Network) -> Draws:
    """Records drawn from the network, which tell common states from rare at any density."""
    random, parents = random_stream(0, "report"), network.graph.parents
    draws: Draws = {}
    for node in TopologicalSorter(parents).static_order():
        chances = network.tables[node][tuple(draws[each] for each in parents[node])]
        draws[node] = (random.random((DRAWS, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
    return draws
