"""Tables by expectation-maximisation, with hidden variables and missing values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from penchant import compute
from penchant.bayesnet.elimination import Plan, plan_elimination, propagate
from penchant.bayesnet.exact import observed_families
from penchant.bayesnet.network import Network
from penchant.bayesnet.records import MISSING, Records
from penchant.errors import InputError

# Rarer patterns of missing values share one plan, which is slower to run but planned once.
MOST_PLANS = 32
CELLS_PER_SHARD = 1 << 18


@dataclass(frozen=True)
class Fit:
    network: Network
    objectives: list[float]
    """Log-likelihood plus log-prior for each unit of weight, before each update."""


def fit_tables(
    start: Network,
    frame: Any,
    *,
    weights: Any = None,
    smoothing: float = 1.0,
    prior: Mapping[str, np.ndarray] | None = None,
    iterations: int = 200,
    tolerance: float = 1e-6,
) -> Fit:
    """Improve the tables of `start` until the objective gains less than `tolerance`.

    A node that is not a column is hidden. Each row of a table has `smoothing` imagined records,
    spread evenly, and `prior` adds more to the nodes that it names.
    """
    start.require(prior or ())
    records = start.records(frame, weights)
    imagined = np.concatenate(
        [
            (np.full(table.shape, smoothing / table.shape[-1]) + (prior or {}).get(node, 0)).ravel()
            for node, table in ((node, start.tables[node]) for node in start.nodes)
        ]
    )
    if not (imagined >= 0).all():
        raise InputError("smoothing and prior must not be negative.")
    expectation, total = _Expectation(start, records), records.weights.sum() or 1.0
    network, objectives = start, []
    for _ in compute.progress(range(iterations), "EM"):
        counts, likelihood = expectation(network)
        objectives.append(float((likelihood + xlogy(imagined, network.flat).sum()) / total))
        network = network.with_counts(counts + imagined)
        if len(objectives) > 1 and objectives[-1] - objectives[-2] < tolerance:
            break
    return Fit(network, objectives)


def log_likelihood(network: Network, frame: Any, weights: Any = None) -> float:
    """The weighted sum, over the records, of the log-probability of what each observes."""
    return _Expectation(network, network.records(frame, weights))(network)[1]


class _Shard(NamedTuple):
    plan: Plan
    codes: np.ndarray
    weights: np.ndarray


class _Expectation:
    """The E-step. Observed families are counted once; only what borders a gap is revisited."""

    def __init__(self, network: Network, records: Records) -> None:
        self.settled = np.zeros(len(network.flat))
        self.shards: list[_Shard] = []
        for observed, own in _by_pattern(records):
            complete = observed_families(network, observed)
            for node in complete:
                cells = network.cells(node, own)
                self.settled += np.bincount(cells, own.weights, len(self.settled))
            if touched := [node for node in network.nodes if node not in complete]:
                plan = plan_elimination(network, touched, [set(network.nodes) - observed])
                border = (name for node in touched for name in network.graph.family(node))
                own = own.select(border).distinct()
                codes = own.matrix(network.nodes)
                spans = compute.spans(len(own), max(CELLS_PER_SHARD // len(plan.cells), 256))
                self.shards += [_Shard(plan, codes[span], own.weights[span]) for span in spans]

    def __call__(self, network: Network) -> tuple[np.ndarray, float]:
        blocks = compute.map(_expect, self.shards, network.flat)
        counts = sum((counts for counts, _ in blocks), self.settled)
        return counts, float(
            sum((part for _, part in blocks), xlogy(self.settled, network.flat).sum())
        )


def _by_pattern(records: Records) -> Iterator[tuple[set[str], Records]]:
    left = np.ones(len(records), bool)
    for observed, rows in islice(records.patterns(), MOST_PLANS):
        left[rows] = False
        yield observed, records.take(rows)
    if left.any():
        rest = records.take(left)
        yield {name for name, column in rest.codes.items() if MISSING not in column}, rest


def _expect(shard: _Shard, tables: np.ndarray) -> tuple[np.ndarray, float]:
    work, nothing = shard.plan.workspace(tables), np.empty((0, 0))
    counts, chances = propagate(shard.plan, shard.codes, shard.weights, work, nothing)
    return counts[: len(tables)], xlogy(shard.weights, chances).sum()
