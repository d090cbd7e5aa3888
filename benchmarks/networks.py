"""Networks and samples from them, in Penchant's form and in pyAgrum's."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import pyagrum

from benchmarks import data
from penchant.bayesnet import Graph, Network, Records, gibbs


def load(name: str) -> tuple[Network, pyagrum.BayesNet]:
    """ASIA, ALARM or Insurance, with parents before their children."""
    theirs = pyagrum.loadBN(str(data.FOLDER / "networks" / f"{name}.bif"))
    return from_pyagrum(theirs), theirs


def from_pyagrum(theirs: pyagrum.BayesNet) -> Network:
    nodes = [theirs.variable(node).name() for node in theirs.topologicalOrder()]
    edges = [(parent, node) for node in nodes for parent in theirs.cpt(node).names[1:]]
    graph = Graph(nodes, edges)
    tables = {}
    for node in graph.nodes:
        axes = theirs.cpt(node).names[::-1]
        table = theirs.cpt(node).toarray().transpose([axes.index(n) for n in graph.family(node)])
        tables[node] = table / table.sum(axis=-1, keepdims=True)
    return Network(graph, {node: list(theirs.variable(node).labels()) for node in tables}, tables)


def to_pyagrum(network: Network) -> pyagrum.BayesNet:
    theirs = pyagrum.BayesNet()
    for node, states in network.states.items():
        theirs.add(pyagrum.LabelizedVariable(node, node, states))
    theirs.addArcs(network.graph.edges)
    for node, table in network.tables.items():
        axes = [network.graph.family(node).index(name) for name in theirs.cpt(node).names[::-1]]
        theirs.cpt(node).fillWith(table.transpose(axes).ravel().tolist())
    return theirs


def random_network(nodes: int, seed: int, concentration: float = 0.7) -> Network:
    """Two or three states and up to three parents for each node."""
    stream = np.random.default_rng(seed)
    names = [f"n{position}" for position in range(nodes)]
    edges = [
        (names[parent], child)
        for position, child in enumerate(names)
        for parent in stream.permutation(position)[: stream.integers(1, 4)]
    ]
    states = {name: list("abc")[: stream.integers(2, 4)] for name in names}
    network = Network.uniform(Graph.of(names, edges), states)
    return network.with_counts(stream.gamma(concentration, size=len(network.flat)))


def sample(network: Network, rows: int, seed: int) -> pl.DataFrame:
    """Rows of text, drawn from a network whose parents come before their children."""
    stream, codes = np.random.default_rng(seed), {}
    for node in network.nodes:
        chances = network.tables[node][tuple(codes[each] for each in network.graph.parents[node])]
        passed = stream.random((rows, 1)) >= chances.cumsum(axis=-1)[..., :-1]
        codes[node] = passed.sum(axis=1).astype(np.int16)
    return Records(network.states, codes, np.ones(rows)).to_frame().cast(pl.String)


def k2_edges(source: Path, order: list[str]) -> set[tuple[str, str]]:
    """What pyAgrum's K2 learns from a CSV file, given the order."""
    learner = pyagrum.BNLearner(str(source))
    learner.setNumberOfThreads(2)
    learner.useK2([learner.idFromName(name) for name in order])
    return {
        (learner.nameFromId(tail), learner.nameFromId(head))
        for tail, head in learner.learnDAG().arcs()
    }


def wrong_edges(edges: Iterable[tuple[str, str]], truth: Network) -> int:
    return len(set(edges) ^ set(truth.graph.edges))


def seen_leaves(network: Network, seed: int, count: int = 5) -> dict[str, str]:
    """Evidence on some nodes that have no children: the hard direction for a sampler."""
    leaves = sorted(set(network.nodes) - {parent for parent, _ in network.graph.edges})
    chosen = np.random.default_rng(seed).permutation(leaves)[:count].tolist()
    return sample(network, 1, seed).select(chosen).row(0, named=True)


def gibbs_marginals(
    network: Network, given: dict[str, str], sweeps: int, seed: int
) -> dict[str, np.ndarray]:
    targets = [node for node in network.nodes if node not in given]
    found = gibbs(network, targets, pl.DataFrame(given), sweeps=sweeps, seed=seed)
    return {name: estimate.probabilities[0] for name, estimate in found.items()}


def largest_gap(found: dict[str, np.ndarray], exact: dict[str, np.ndarray]) -> float:
    return max(float(np.abs(found[name] - each).max()) for name, each in exact.items())


def exact_marginals(theirs: pyagrum.BayesNet, given: dict[str, str]) -> dict[str, np.ndarray]:
    engine = pyagrum.LazyPropagation(theirs)
    engine.setEvidence(given)
    return {name: engine.posterior(name).toarray() for name in sorted(theirs.names() - set(given))}
