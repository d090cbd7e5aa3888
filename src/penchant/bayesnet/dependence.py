"""Conditional mutual information, and the G-test of it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from penchant.bayesnet.records import MISSING, Records
from penchant.compute import kernel


class Dependence(NamedTuple):
    statistic: float
    """G: twice the weight times the information in nats."""
    freedom: float
    weight: float
    """Of the records that observe all the variables."""

    @property
    def bits(self) -> float:
        return self.statistic / (2 * math.log(2) * self.weight) if self.weight else 0.0

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.freedom, max(self.statistic, 0))) if self.freedom else 1.0

    @property
    def excess(self) -> float:
        """How far G is above what chance would give, as Akaike's criterion counts it."""
        return self.statistic - 2 * self.freedom


def dependences(
    records: Records, node: str, others: Sequence[str], given: Sequence[str] = ()
) -> dict[str, Dependence]:
    """How the node depends on each of the others. Each test uses the records that it can."""
    cells, shape = np.zeros(len(records), np.int32), []
    for name in [*given, node]:
        shape.append(len(records.states[name]) or 1)
        _extend(cells, records.codes[name], shape[-1])
    # One table holds all the tests side by side. Its first row, and the first of each test's
    # columns, take the records with a missing value.
    starts = np.cumsum([0, *(len(records.states[other]) + 1 for other in others)])
    counts = np.zeros((math.prod(shape) + 1, starts[-1]))
    columns = np.array([records.positions[other] for other in others], np.uint32)
    _count(cells, records.rows, columns, starts + 1, records.weights, counts)
    return {
        other: Dependence(*_g_statistic(counts, shape[-1], start + 1, stop))
        for other, (start, stop) in zip(others, pairwise(starts.tolist()), strict=True)
    }


@kernel
def _extend(cells: np.ndarray, codes: np.ndarray, states: int) -> None:
    for row in range(len(cells)):
        cell, code = cells[row], codes[row]
        cells[row] = cell * states + code if (cell | code) >= 0 else MISSING


@kernel
def _count(
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in range(len(cells)):
        cell, weight = np.uint32(cells[row] + 1), weights[row]
        for test in range(len(columns)):
            counts[cell, np.uint32(starts[test] + rows[row, columns[test]])] += weight


@kernel
def _g_statistic(
    counts: np.ndarray, states: int, start: int, stop: int
) -> tuple[float, float, float]:
    """Summed over strata of `states` rows. Empty rows and columns give no freedom."""
    statistic = freedom = weight = 0.0
    for first in range(1, len(counts), states):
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
    return x * math.log(x) if x > 0 else 0.0
