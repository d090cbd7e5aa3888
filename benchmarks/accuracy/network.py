"""Structure, EM and Gibbs sampling against known networks, with the network paper's experiments."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import networks
from benchmarks.results import Result, Table
from penchant.bayesnet import Network, Records, fit_tables, learn_structure, log_likelihood
from penchant.bayesnet.gibbs import SWEEPS

NAMES = {"alarm": "ALARM", "insurance": "Insurance"}
CASES_PER_RUN = 5


def measure(runs: int) -> Iterator[Result | Table]:
    for name in NAMES:
        yield _structure(name, runs)
    yield from _gibbs(runs)
    yield _hidden_column(runs)


def _structure(name: str, runs: int) -> Result:
    truth, _ = networks.load(name)
    ours, theirs = [], []
    for seed in range(runs):
        rows = networks.sample(truth, 100_000, seed)
        ours.append(networks.wrong_edges(learn_structure(rows).edges, truth))
        with TemporaryDirectory() as folder:
            rows.write_csv(path := Path(folder) / "rows.csv")
            theirs.append(networks.wrong_edges(networks.k2_edges(path, truth.nodes), truth))
    target = 2 if name == "alarm" else mean(theirs)
    return Result(
        f"Wrong edges from 100,000 rows, {NAMES[name]}",
        f"{mean(ours):.1f}",
        f"pyAgrum's K2 {mean(theirs):.1f}",
        f"≤ {target:.3g}",
        mean(ours) <= target,
    )


def _gibbs(runs: int) -> Iterator[Result | Table]:
    lengths, rows = (10, 100, 1000, SWEEPS), []
    for name, title in NAMES.items():
        network, theirs = networks.load(name)
        gaps = np.empty((runs * CASES_PER_RUN, len(lengths)))
        for seed, case in enumerate(gaps):
            given = networks.seen_leaves(network, seed)
            exact = networks.exact_marginals(theirs, given)
            found = (networks.gibbs_marginals(network, given, each, seed) for each in lengths)
            case[:] = [networks.largest_gap(each, exact) for each in found]
        worst = gaps[:, -1].max()
        what = f"Gibbs against exact, {title}: worst state of any node in {len(gaps)} cases"
        yield Result(what, f"{worst:.4f}", target="≤ 0.01", met=worst <= 0.01)
        rows.append([title, *(f"{each:.4f}" for each in gaps.mean(axis=0))])
    header = ["Sweeps in each of 4 chains", *(f"{each:,}" for each in lengths)]
    yield Table("Gibbs converges: mean of the largest gap to exact inference", header, rows)


def _hidden_column(runs: int, hidden: str = "LVFAILURE") -> Table:
    """The paper's test of EM: forget a column, and compare with the fit that had it."""
    truth, _ = networks.load("alarm")
    steps, lines = (1, 5, 20, 100, 500), []
    for size in (50_000, 100_000, 150_000):
        found = []
        for seed in range(runs):
            rows = truth.records(networks.sample(truth, size, seed))
            complete = fit_tables(Network.uniform(truth.graph, truth.states), rows).network
            start = Network.random(truth.graph, truth.states, seed)
            partial = rows.select(set(truth.nodes) - {hidden})
            fits = [fit_tables(start, partial, iterations=n, tolerance=0).network for n in steps]
            found.append([_ratio(each, complete, rows, hidden) for each in fits])
        lines.append([f"{size:,}", *(f"{each:.4f}" for each in np.mean(found, axis=0))])
    title = (
        f"EM recovers ALARM's hidden column {hidden}: log-likelihood of the complete rows, "
        "over that of the fit that saw them"
    )
    return Table(title, ["Rows", *(f"{each} iterations" for each in steps)], lines)


def _ratio(fitted: Network, complete: Network, rows: Records, hidden: str) -> float:
    """EM cannot know which state is which, so the better naming counts."""
    namings = fitted, fitted.with_states_reversed(hidden)
    return max(log_likelihood(each, rows) for each in namings) / log_likelihood(complete, rows)
