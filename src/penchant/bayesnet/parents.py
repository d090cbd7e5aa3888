"""Choosing one node's parents among the nodes before it. Nodes are positions in their order."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from penchant.bayesnet.dependence import Coded, g_tests
from penchant.compute import kernel

EXACT_FREEDOMS = 512


class Rule(NamedTuple):
    """When two variables count as dependent, and how large a table may grow."""

    least_bits: float
    """NaN where the G-test decides."""
    critical_values: np.ndarray
    """Of G, by degrees of freedom."""
    normal_quantile: float
    most_cells: int

    @classmethod
    def of(cls, threshold: float | None, significance: float, most_cells: int) -> "Rule":
        bits = math.nan if threshold is None else float(threshold)
        return cls(bits, _critical_values(significance), float(-ndtri(significance)), most_cells)


@cache
def _critical_values(significance: float) -> np.ndarray:
    return np.append(np.inf, chdtri(np.arange(1, EXACT_FREEDOMS), significance))


@kernel
def newcomers(node: int, is_parent: np.ndarray, records: Coded, rule: Rule) -> np.ndarray:
    """How much each earlier node still tells about this one; −inf if nothing, or if too large."""
    parents, cells = _members(is_parent), max(records.sizes[node], 1)
    for parent in parents:
        cells *= records.sizes[parent]
    strengths, is_open = np.empty(node), np.empty(node, np.bool_)
    for other in range(node):
        strengths[other] = -np.inf
        is_open[other] = not is_parent[other] and records.sizes[other] * cells <= rule.most_cells
    others = _members(is_open)
    tests = g_tests(records, node, others, parents)
    for test in range(len(others)):
        is_dependent, strength = _judged(tests[test], rule)
        if is_dependent:
            strengths[others[test]] = strength
    return strengths


@kernel
def refine(node: int, is_parent: np.ndarray, records: Coded, rule: Rule) -> None:
    """Thicken and thin the node's parents, which are the cut set, until they settle."""
    for _ in range(2 * node):  # missing values can make them go round in circles
        strengths, best = newcomers(node, is_parent, records, rule), 0
        for other in range(node):
            if strengths[other] > strengths[best]:
                best = other
        is_settled = strengths[best] == -np.inf
        is_parent[best] |= not is_settled
        for _ in range(node):
            idle = _idlest(node, is_parent, records, rule)
            if idle < 0:
                break
            is_parent[idle] = is_settled = False
        if is_settled:
            return


@kernel
def _idlest(node: int, is_parent: np.ndarray, records: Coded, rule: Rule) -> int:
    """The weakest parent that the others cut off from the node, or −1."""
    parents, idlest, least = _members(is_parent), -1, np.inf
    for place, parent in enumerate(parents):
        is_parent[parent] = False
        test = g_tests(records, node, parents[place : place + 1], _members(is_parent))[0]
        is_parent[parent] = True
        is_dependent, strength = _judged(test, rule)
        if not is_dependent and strength < least:
            idlest, least = parent, strength
    return idlest


@kernel
def _judged(test: np.ndarray, rule: Rule) -> tuple[bool, float]:
    """The strength is rounded, so that ties fall to the nodes' order and not to rounding errors."""
    statistic, freedom, weight = test[0], test[1], test[2]
    if not math.isnan(rule.least_bits):
        bits = statistic / (2 * math.log(2) * weight) if weight else 0.0
        return bits > rule.least_bits, np.rint(1e10 * bits)
    if freedom < EXACT_FREEDOMS:
        critical = rule.critical_values[int(freedom)]
    else:  # Wilson and Hilferty
        variance = 2 / (9 * freedom)
        critical = freedom * (1 - variance + rule.normal_quantile * math.sqrt(variance)) ** 3
    return statistic > critical, np.rint(1e4 * (statistic - 2 * freedom))  # Dependence.excess


@kernel
def _members(is_member: np.ndarray) -> np.ndarray:
    members, count = np.empty(len(is_member) + 1, np.int64), 0
    for place in range(len(is_member)):
        members[count] = place
        count += is_member[place]
    return members[:count]
