"""Structure learning, EM and Gibbs sampling beside pyAgrum, and how their time grows."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pyagrum

from benchmarks import networks
from benchmarks.results import Result, Table
from benchmarks.timing import Timing, race
from penchant.bayesnet import Network, fit_tables, learn_structure, log_likelihood

GIBBS_CASES = 3
PEER_SWEEPS = 20_000


def measure(runs: int) -> Iterator[Result | Table]:
    pyagrum.setNumberOfThreads(2)
    small = networks.random_network(5, seed=0)
    _build(small, networks.sample(small, 100, seed=0))  # compiles
    networks.gibbs_marginals(small, {"n4": "a"}, sweeps=4, seed=0)
    with TemporaryDirectory() as folder:
        for name, rows in product(("alarm", "insurance"), (1000, 10_000, 100_000)):
            yield _structure(name, rows, Path(folder) / "rows.csv", runs)
        yield _em(Path(folder) / "rows.csv")
    for name in "alarm", "insurance":
        yield _gibbs(name, runs)
    yield _growth(runs)


def _result(
    what: str, times: dict[str, Timing], quality: tuple[str, str], target: int, as_good: bool
) -> Result:
    ours, theirs = times.values()
    ratio = theirs.seconds / ours.seconds
    return Result(
        what,
        f"{ratio:.1f}x: {ours}, {quality[0]}",
        f"pyAgrum {theirs}, {quality[1]}",
        f"{target}x",
        ratio >= target and as_good,
    )


def _structure(name: str, rows: int, path: Path, runs: int) -> Result:
    """Both begin from the same CSV file."""
    truth, _ = networks.load(name)
    networks.sample(truth, rows, seed=0).write_csv(path)
    times = race(
        {
            "ours": lambda: learn_structure(pl.read_csv(path, infer_schema=False)).edges,
            "theirs": lambda: networks.k2_edges(path, truth.nodes),
        },
        runs,
    )
    ours, theirs = (networks.wrong_edges(each.outcome, truth) for each in times.values())
    quality = f"{ours} wrong edges", f"{theirs} wrong edges"
    return _result(
        f"Structure against K2, {name}, {rows:,} rows", times, quality, 3, ours <= theirs
    )


def _em(path: Path, hidden: str = "RiskAversion") -> Result:
    """A fit of one iteration from the same start, set-up included. Too slow to repeat."""
    truth, _ = networks.load("insurance")
    rows = networks.sample(truth, 20_000, seed=0).drop(hidden)
    rows.with_columns(pl.lit("?").alias(hidden)).write_csv(path)
    start = Network.random(truth.graph, truth.states)
    their_start = networks.to_pyagrum(start)
    learner = pyagrum.BNLearner(str(path), their_start, ["?"])
    learner.useSmoothingPrior(0.25).useEM(1e-12, 0.0).EMsetMaxIter(1)
    times = race(
        {
            "ours": lambda: fit_tables(start, rows, iterations=1).network,
            "theirs": lambda: learner.learnParameters(their_start),
        },
        repeats=1,
    )
    fits = times["ours"].outcome, networks.from_pyagrum(times["theirs"].outcome)
    ours, theirs = (log_likelihood(each, rows) / rows.height for each in fits)
    quality = f"log-likelihood {ours:.3f}", f"{theirs:.3f}"
    what = "EM with a hidden column, one iteration on 20,000 Insurance rows"
    return _result(what, times, quality, 100, ours >= theirs - 0.01)


def _gibbs(name: str, runs: int) -> Result:
    """We take the fewest sweeps, doubling from 25, that match the peer's error."""
    network, theirs = networks.load(name)
    cases = [networks.seen_leaves(network, seed) for seed in range(GIBBS_CASES)]
    exact = [networks.exact_marginals(theirs, given) for given in cases]

    def error(found: list[dict[str, np.ndarray]]) -> float:
        return mean(map(networks.largest_gap, found, exact))

    def ours(sweeps: int) -> list[dict[str, np.ndarray]]:
        return [networks.gibbs_marginals(network, given, sweeps, seed=0) for given in cases]

    peer = race({"theirs": lambda: [_their_gibbs(theirs, given) for given in cases]}, runs)
    goal, sweeps = error(peer["theirs"].outcome), 25
    while error(ours(sweeps)) > goal:
        sweeps *= 2
    times = race({"ours": partial(ours, sweeps)}, runs) | peer
    quality = f"error {error(times['ours'].outcome):.3f}", f"error {goal:.3f}"
    return _result(f"Gibbs, all marginals in {GIBBS_CASES} cases, {name}", times, quality, 20, True)


def _their_gibbs(network: pyagrum.BayesNet, given: dict[str, str]) -> dict[str, np.ndarray]:
    pyagrum.initRandom(1)
    sampler = pyagrum.GibbsSampling(network)
    sampler.setEvidence(given)
    sampler.setEpsilon(1e-12)
    sampler.setMinEpsilonRate(1e-12)
    sampler.setMaxIter(PEER_SWEEPS)
    sampler.makeInference()
    return {name: sampler.posterior(name).toarray() for name in network.names() - set(given)}


def _build(truth: Network, rows: pl.DataFrame) -> None:
    """Learn a structure, then twenty EM iterations with the first node hidden."""
    learn_structure(rows)
    start = Network.random(truth.graph, truth.states)
    fit_tables(start, rows.drop("n0"), iterations=20, tolerance=-1)


def _growth(runs: int) -> Table:
    """The network paper's experiment on time against nodes and rows."""
    sizes, lines = (20_000, 100_000, 300_000, 600_000), []
    for nodes in (5, 7, 9, 11, 13):
        truth = networks.random_network(nodes, seed=0)
        rows = networks.sample(truth, sizes[-1], seed=0)
        times = race({str(size): partial(_build, truth, rows[:size]) for size in sizes}, runs)
        lines.append([nodes, *(f"{each.seconds:.3f}" for each in times.values())])
    header = ["Nodes", *(f"{size:,} rows" for size in sizes)]
    return Table("Seconds to learn a structure and run 20 EM iterations", header, lines)
