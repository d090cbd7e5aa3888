"""Conditional mutual information, and the G-test of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penchant.bayesnet.records import MISSING, Records
from penchant.compute import kernel


class Dependence(NamedTuple):
    statistic: float
    """G: twice the weight times the information in nats."""
    freedom: float
    weight: float
    """Of the records that observe all the variables."""

    @property
    def excess(self) -> float:
        """How far G is above what chance would give, as Akaike's criterion counts it."""
        return self.statistic - 2 * self.freedom


class Coded(NamedTuple):
    """Records as the kernels take them, with each variable known by its position."""

    rows: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    """How many states each variable has."""

    @classmethod
    def of(cls, records: Records) -> "Coded":
        sizes = [len(records.states[name]) for name in records.codes]
        return cls(records.rows, np.array(records.weights, float), np.array(sizes, np.int64))


def dependences(
    records: Records, node: str, others: Sequence[str], given: Sequence[str] = ()
) -> dict[str, Dependence]:
    """How the node depends on each of the others. Each test uses the records that it can."""
    places = ([records.positions[name] for name in names] for names in (others, given))
    found = g_tests(
        Coded.of(records), records.positions[node], *(np.array(each, np.int64) for each in places)
    )
    return {other: Dependence(*row) for other, row in zip(others, found.tolist(), strict=True)}


@kernel
def g_tests(records: Coded, node: int, others: np.ndarray, given: np.ndarray) -> np.ndarray:
    """A row of the fields of `Dependence` for each of the others."""
    rows, weights, sizes = records
    cell_count = states = max(sizes[node], 1)
    for variable in given:
        cell_count *= max(sizes[variable], 1)
    # One table holds all the tests side by side. The first of each test's columns takes the
    # records that lack its variable.
    starts = np.zeros(len(others) + 1, np.int64)
    for test in range(len(others)):
        starts[test + 1] = starts[test] + sizes[others[test]] + 1
    counts = np.zeros((cell_count, starts[-1]))
    for row in range(len(rows)):
        cell, lowest, weight = 0, rows[row, node], weights[row]
        for variable in given:
            code = rows[row, np.uint64(variable)]
            cell, lowest = cell * sizes[variable] + code, min(lowest, code)
        if lowest != MISSING:
            line = np.uint64(cell * states + rows[row, node])
            for test in range(len(others)):
                code = rows[row, np.uint64(others[test])]
                counts[line, np.uint64(starts[test] + 1 + code)] += weight
    found = np.empty((len(others), 3))
    for test in range(len(others)):
        statistic, freedom, weight = _g_statistic(
            counts, states, starts[test] + 1, starts[test + 1]
        )
        found[test, 0], found[test, 1], found[test, 2] = statistic, freedom, weight
    return found


@kernel
def _g_statistic(
    counts: np.ndarray, states: int, start: int, stop: int
) -> tuple[float, float, float]:
    """Summed over strata of `states` rows. Empty rows and columns give no freedom."""
    statistic = freedom = weight = 0.0
    for first in range(0, len(counts), states):
        total, rows, columns = 0.0, 0, 0
        for row in range(first, first + states):
            margin = 0.0
            for column in range(start, stop):
                margin += counts[row, column]
                statistic += _x_log_x(counts[row, column])
            statistic -= _x_log_x(margin)
            total += margin
            rows += margin > 0
        for column in range(start, stop):
            margin = 0.0
            for row in range(first, first + states):
                margin += counts[row, column]
            statistic -= _x_log_x(margin)
            columns += margin > 0
        if total > 0:
            statistic += _x_log_x(total)
            freedom += (rows - 1) * (columns - 1)
            weight += total
    return 2 * statistic, freedom, weight


@kernel
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 and x != 1 else 0.0
