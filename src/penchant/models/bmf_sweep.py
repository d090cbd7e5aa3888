"""Half a Gibbs sweep: redraw each user given the items, or each item given the users.

A side's state has a row for each user or item: its weight, its bias, its factors, then zeros up to
a multiple of 16. A rating's noise has the precision `noise_precision` × both weights. The last row
is all zeros, so empty places in a bundle, which point there, weigh nothing.
"""

from typing import NamedTuple

import numpy as np

from penchant.compute import kernel
from penchant.models.bmf_bundles import HEAVY, Bundles
from penchant.models.bmf_lanes import gather, sqrt
from penchant.models.vectors import LANES, LINE, Vector, empty_rows, full, load, store, total

WEIGHT, BIAS, FACTORS = range(3)


class Conditions(NamedTuple):
    """All that a row's conditional distribution depends on, but for its prior mean."""

    other: np.ndarray
    """The other side's state."""
    precisions: np.ndarray
    """The prior precision of each column that is in use."""
    first_column: int
    """`BIAS`, or `FACTORS` where there are no biases."""
    noise_precision: float
    steadiness: float
    """A weight is shrunk to 1 as if by this many ratings."""
    normals: np.ndarray
    """Lines of standard normal numbers, of which each bundle reads a stretch."""


class Redrawn(NamedTuple):
    drawn: np.ndarray
    expected: np.ndarray
    """The conditional means; the weight's is geometric, since it scales the noise."""
    residuals: np.ndarray
    """Lines × lanes: each rating less its prediction."""
    squares: np.ndarray
    """Each column's squared distance from its prior mean; for `WEIGHT`, the weighted residuals'."""


class _Scratch(NamedTuple):
    """One bundle, transposed: a line for each column."""

    values: np.ndarray
    means: np.ndarray
    expected: np.ndarray
    design: np.ndarray
    """The partners' rows, as a stretch of lines for each column."""


def redraw(
    shard: Bundles, rows: np.ndarray, means: np.ndarray, stretches: np.ndarray, given: Conditions
) -> Redrawn:
    """Redraw the shard's `rows`, around their prior `means`, with these stretches of normals."""
    count, width = rows.shape
    longest = int(np.diff(shard.first_lines).max()) | 1
    scratch = _Scratch(*(empty_rows(width * lines, LANES) for lines in (1, 1, 1, longest)))
    scratch.expected.fill(0)
    # A bundle always writes 16 rows; the next one, or this margin, takes those too many.
    drawn, expected = (empty_rows(count + LANES, width) for _ in range(2))
    squares = np.zeros((width, LANES), np.float32)
    out = Redrawn(drawn, expected, empty_rows(*shard.ratings.shape), squares)
    in_order = np.arange(width, dtype=np.int32)
    _redraw(shard, rows, means, stretches, given, in_order, scratch, out)
    return Redrawn(drawn[:count], expected[:count], out.residuals, squares.sum(1, np.float64))


@kernel
def _redraw(
    shard: Bundles,
    rows: np.ndarray,
    means: np.ndarray,
    stretches: np.ndarray,
    given: Conditions,
    in_order: np.ndarray,
    scratch: _Scratch,
    out: Redrawn,
) -> None:
    tiles = rows.shape[1] // LANES
    for bundle in range(len(shard.rows)):
        for tile in range(tiles):
            gather(rows, shard.rows, bundle, tile, scratch.values, tile * LANES, 1)
            gather(means, shard.rows, bundle, tile, scratch.means, tile * LANES, 1)
        lines = slice(shard.first_lines[bundle], shard.first_lines[bundle + 1])
        residuals = out.residuals[lines]
        is_heavy = shard.counts[bundle, 0] > HEAVY
        _predict(shard.partners[lines], shard.ratings[lines], given, scratch, residuals)
        misfit = _redraw_columns(is_heavy, stretches[bundle], given, scratch, residuals)
        normal = _normal(is_heavy, given.normals, stretches[bundle], WEIGHT)
        weight = _redraw_weight(load(shard.counts, bundle, LINE), misfit, normal, given, scratch)
        _add_squares(load(shard.shares, bundle, LINE), weight * misfit, scratch, out.squares)
        for tile in range(tiles):
            at = shard.rows[bundle, 0] * tiles + tile
            gather(scratch.values, in_order, tile, 0, out.drawn, at, tiles)
            gather(scratch.expected, in_order, tile, 0, out.expected, at, tiles)


@kernel
def _predict(
    partners: np.ndarray,
    ratings: np.ndarray,
    given: Conditions,
    scratch: _Scratch,
    residuals: np.ndarray,
) -> None:
    """Fill in the design and the residuals."""
    values, design = scratch.values, scratch.design
    stride = len(ratings) | 1  # odd, so that the columns don't compete for the same cache sets
    for line in range(len(ratings)):
        for tile in range(len(values) // LANES):
            gather(given.other, partners, line, tile, design, tile * LANES * stride + line, stride)
        even, odd = load(values, BIAS, LINE), load(design, BIAS * stride + line, LINE)
        for k in range(FACTORS, len(given.precisions), 2):
            even += load(values, k, LINE) * load(design, k * stride + line, LINE)
            odd += load(values, k + 1, LINE) * load(design, (k + 1) * stride + line, LINE)
        store(residuals, line, load(ratings, line, LINE) - even - odd)
        store(design, BIAS * stride + line, full(1, LINE))  # a bias is a factor whose partner is 1


@kernel
def _redraw_columns(
    is_heavy: bool, stretch: int, given: Conditions, scratch: _Scratch, residuals: np.ndarray
) -> Vector:
    """Redraw one column after another, and return each row's weighted squared residuals.

    The pass for one column also takes the change of the one before out of the residuals.
    """
    design, stride, last = scratch.design, len(residuals) | 1, len(given.precisions) - 1
    trust = load(scratch.values, WEIGHT, LINE) * given.noise_precision
    change = misfit = full(0, LINE)
    for k in range(given.first_column, last + 1):
        slope = curvature = full(0, LINE)
        for line in range(len(residuals)):
            before = load(design, (k - 1) * stride + line, LINE)
            residual = load(residuals, line, LINE) - change * before
            store(residuals, line, residual)
            partner = load(design, k * stride + line, LINE)
            weighted = partner * load(design, WEIGHT * stride + line, LINE)
            slope += weighted * residual
            curvature += weighted * partner
        if is_heavy:
            slope, curvature = full(total(slope), LINE), full(total(curvature), LINE)
        value, precision = load(scratch.values, k, LINE), given.precisions[k]
        variance = 1 / (trust * curvature + precision)
        step = variance * (trust * slope + precision * (load(scratch.means, k, LINE) - value))
        change = step + sqrt(variance) * _normal(is_heavy, given.normals, stretch, k)
        store(scratch.expected, k, value + step)
        store(scratch.values, k, value + change)
    for line in range(len(residuals)):
        residual = load(residuals, line, LINE) - change * load(design, last * stride + line, LINE)
        store(residuals, line, residual)
        misfit += load(design, WEIGHT * stride + line, LINE) * residual * residual
    return full(total(misfit), LINE) if is_heavy else misfit


@kernel
def _redraw_weight(
    count: Vector, misfit: Vector, normal: Vector, given: Conditions, scratch: _Scratch
) -> Vector:
    """Its conditional is a gamma, whose cube root is all but normal (Wilson and Hilferty)."""
    freedom = given.steadiness + count
    rate = given.steadiness + given.noise_precision * misfit
    variance = 2 / (9 * freedom)
    root = 1 - variance + sqrt(variance) * normal
    weight = freedom / rate * root * root * root
    store(scratch.expected, WEIGHT, (freedom - 1) / rate)
    store(scratch.values, WEIGHT, weight)
    return weight


@kernel
def _normal(is_heavy: bool, normals: np.ndarray, stretch: int, column: int) -> Vector:
    """A number for each row of the bundle."""
    if is_heavy:
        return full(normals[stretch + column, stretch % LANES], LINE)
    return load(normals, stretch + column, LINE)


@kernel
def _add_squares(share: Vector, misfit: Vector, scratch: _Scratch, squares: np.ndarray) -> None:
    store(squares, WEIGHT, load(squares, WEIGHT, LINE) + share * misfit)
    for k in range(BIAS, len(squares)):
        distance = load(scratch.values, k, LINE) - load(scratch.means, k, LINE)
        store(squares, k, load(squares, k, LINE) + share * distance * distance)
