"""Exact posteriors by variable elimination."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from penchant.bayesnet.elimination import plan_elimination, propagate
from penchant.bayesnet.network import Network
from penchant.bayesnet.records import Records
from penchant.errors import InputError


def exact_posterior(network: Network, target: str, evidence: Any) -> np.ndarray:
    """Records × states of the target, for a frame of evidence with null where unknown."""
    network.require([target])
    records, group = network.evidence(evidence).grouped()
    joint = np.empty((len(records), len(network.states[target])))
    for observed, rows in records.patterns():
        nodes = network.graph.with_ancestors([target, *observed])
        plan = plan_elimination(network, nodes, [set(nodes) - observed | {target}], [target])
        own, final = records.take(rows), joint[rows]
        work = plan.workspace(network.flat)
        _, chances = propagate(plan, own.matrix(network.nodes), np.zeros(len(own)), work, final)
        refuse_impossible(own, (chances > 0) & is_consistent(network, own, observed))
        joint[rows] = final
    return (joint / joint.sum(axis=1, keepdims=True))[group]


def observed_families(network: Network, observed: Collection[str]) -> Iterable[str]:
    families = ((node, network.graph.family(node)) for node in network.nodes)
    return [node for node, family in families if all(name in observed for name in family)]


def is_consistent(network: Network, records: Records, observed: Collection[str]) -> np.ndarray:
    """Whether the tables that the evidence settles by itself allow each record."""
    allowed = np.ones(len(records), bool)
    for node in observed_families(network, observed):
        allowed &= network.flat[network.cells(node, records)] > 0
    return allowed


def refuse_impossible(records: Records, possible: np.ndarray) -> None:
    if not possible.all():
        evidence = records.describe(int(possible.argmin()))
        raise InputError(f"The evidence {evidence} is impossible in this network.")
