from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest

from penchant.bayesnet import Graph, Network
from penchant.report.cpts import MOST_COLUMNS, MOST_ROWS, grids
from penchant.report.diagram import Diagram
from penchant.report.figures import WIDTH, shortened


def random_network(seed, context_count=4):
    random = np.random.default_rng(seed)
    context = [f"attribute number {n}" for n in range(context_count)]
    edges = [pair for pair in combinations(context, 2) if random.random() < 2 / context_count]
    edges += [(name, "preference") for name in context[: 1 + seed % 3]]
    edges += [("preference", "rating")]
    sizes = {name: random.integers(2, 20) for name in [*context, "rating"]}
    states = {name: [f"s{n}" for n in range(size)] for name, size in sizes.items()}
    graph = Graph([*context, "preference", "rating"], edges)
    layout = SimpleNamespace(
        context=context, responses=["rating"], outcomes=[SimpleNamespace(name="rating")]
    )
    return graph, states | {"preference": ["no", "yes"]}, layout


@pytest.mark.parametrize("seed", range(8))
def test_every_cell_is_the_networks_entry_for_its_labels(seed):
    graph, states, layout = random_network(seed)
    network = Network.random(graph, states, seed)
    found = grids(network, layout)
    assert sorted(grid.node for grid in found) == sorted(network.nodes)
    for grid in found:
        assert len(grid.rows) <= MOST_ROWS and len(grid.columns) <= MOST_COLUMNS
        for (r, row), (c, column) in product(enumerate(grid.rows), enumerate(grid.columns)):
            labels = {"preference": "yes", grid.across: column} | dict(
                zip(grid.down, row, strict=True)
            )
            cell = tuple(states[name].index(labels[name]) for name in graph.family(grid.node))
            assert grid.values[r, c] == network.tables[grid.node][cell]


def test_a_table_that_is_cut_keeps_its_commonest_states():
    graph, states, layout = random_network(0, context_count=1)
    name = layout.context[0]
    network = Network.uniform(graph, states | {name: [f"s{n}" for n in range(100)]})
    network.tables[name] = np.where(np.arange(100) >= 100 - MOST_ROWS, 1 / MOST_ROWS, 0)
    latent = grids(network, layout)[0]
    assert latent.rows == [[f"s{n}"] for n in range(100 - MOST_ROWS, 100)]
    assert latent.cells == 100


@pytest.mark.parametrize("seed", range(8))
def test_boxes_stay_apart_and_inside_and_arrows_point_down(seed):
    graph, _, layout = random_network(seed, context_count=2 + 2 * seed)
    diagram = Diagram(SimpleNamespace(edges_before=[], edges=graph.edges), layout)
    centres, sizes = diagram.centres, diagram.sizes
    for name in graph.nodes:
        assert (centres[name] - sizes[name] / 2 >= 0).all()
        assert (centres[name] + sizes[name] / 2 <= [WIDTH, diagram.height]).all()
    for one, other in combinations(graph.nodes, 2):
        assert (abs(centres[one] - centres[other]) > (sizes[one] + sizes[other]) / 2).any()
    assert all(centres[parent][1] > centres[child][1] for parent, child in graph.edges)


def test_labels_are_cut_by_their_width():
    assert shortened("mug", 10) == "mug"
    assert shortened("two\nlines", 10) == "two lines"
    assert shortened("m" * 50, 10) == "m" * 9 + "…"
    assert shortened("名" * 50, 10) == "名" * 4 + "…"
