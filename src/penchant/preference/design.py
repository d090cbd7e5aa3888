"""The graph over the observed variables, and the places where the latent preference may go."""

import math

from penchant.bayesnet import Graph, insert_latent, learn_structure, semi_cliques
from penchant.preference.stored import Stored
from penchant.preference.training import Training
from penchant.preference.variables import PREFERENCE, Layout
from penchant.schemas.columns import CATEGORY
from penchant.schemas.network import NetworkSettings

MOST_CANDIDATES = 4


class Structure(Stored):
    graph: Graph


class Candidates(Stored):
    learned: Graph
    semi_cliques: list[list[str]]
    graphs: list[Graph]
    note: str


def learn_edges(training: Training, settings: NetworkSettings) -> Structure:
    """Context comes before the responses, so that it is never their child."""
    layout = training.layout
    first = [name for name in settings.order if name in layout.context]
    graph = learn_structure(
        training.everything,
        list(dict.fromkeys([*first, *layout.context, *layout.responses])),
        threshold=settings.threshold,
        significance=settings.significance,
        most_cells=settings.most_cells,
    )
    return Structure(graph=graph)


def insert_preference(
    training: Training, structure: Structure, settings: NetworkSettings
) -> Candidates:
    """A candidate for each semi-clique in which the latent can stand for preference."""
    graph, layout = structure.graph, training.layout
    found = semi_cliques(graph)
    fitting = [members for members in found if set(members) & set(layout.responses)]
    fitting.sort(key=len, reverse=True)
    graphs: list[Graph] = []
    for members in fitting or [graph.nodes]:
        if (candidate := _with_latent(graph, members, layout, settings.most_cells)) not in graphs:
            graphs.append(candidate)
    note = (
        "The latent preference takes the place of a semi-clique that holds a response."
        if fitting
        else "No semi-clique holds a response, so the latent preference goes between the "
        "responses and their context parents."
    )
    return Candidates(learned=graph, semi_cliques=found, graphs=graphs[:MOST_CANDIDATES], note=note)


def _with_latent(graph: Graph, members: list[str], layout: Layout, most_cells: int) -> Graph:
    """The responses hang on the latent alone, which takes the category and their context parents.

    Parents of the outcomes come first where the table has no room for all.
    """
    parents, states = [CATEGORY], layout.states
    widest = max(len(states[name]) for name in layout.responses)
    for name in (name for each in reversed(layout.responses) for name in graph.parents[each]):
        cells = widest * math.prod(len(states[each]) for each in (*parents, name))
        if (
            name in members
            and name in layout.context
            and name not in parents
            and cells <= most_cells
        ):
            parents.append(name)
    context = Graph(graph.nodes, [edge for edge in graph.edges if edge[1] in layout.context])
    return insert_latent(context, [*parents, *layout.responses], PREFERENCE, layout.responses)
