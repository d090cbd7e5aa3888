"""Half a Gibbs sweep: redraw each user given the items, or each item given the users.

A side's state has one row per user or item: its noise weight, its bias, its factors, then zeros up
to a multiple of 16. A last row of zeros, which weighs nothing, is where padding points.

Work goes in bundles of 16 lanes. Sixteen light rows take a lane each, so that even rows with one
rating fill the vectors; a heavy row spreads its ratings over all lanes and pools the sums.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from penchant.compute import kernel
from penchant.models.bmf_lanes import LANES, gather, load, pooled, splat, sqrt, store

WEIGHT, BIAS, FACTORS = range(3)

HEAVY = 96
SLOTS_PER_SHARD = 1 << 17
SLOTS_PER_BUNDLE = 8 * LANES


class Bundles(NamedTuple):
    """One shard: consecutive rows of a side, with their ratings dealt into slots."""

    start: int
    rows: np.ndarray
    """Bundles × lanes: the row that each lane works for, counted from `start`."""
    slots: np.ndarray
    """Where each bundle's slots begin, and the last one's end."""
    partners: np.ndarray
    ratings: np.ndarray
    counts: np.ndarray
    """Bundles × lanes: how many ratings that row has."""

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + int(self.rows[-1, -1]) + 1)


def deal(
    counts: np.ndarray, rows: np.ndarray, partners: np.ndarray, ratings: np.ndarray, nobody: int
) -> tuple[list[Bundles], np.ndarray]:
    """Lay out ratings whose rows are numbered by falling count; also give each rating's slot."""
    heavy = np.count_nonzero(counts > HEAVY)
    lane_rows = np.r_[np.arange(heavy).repeat(LANES), np.arange(heavy, len(counts))]
    # Spare lanes of the last bundle name its last row, but hold no ratings and write nothing.
    lane_rows = np.pad(lane_rows, (0, -len(lane_rows) % LANES), "edge").reshape(-1, LANES)
    sizes = np.r_[-(-counts[:heavy] // LANES), counts[heavy::LANES]] * LANES
    slots = np.r_[0, sizes.cumsum()]
    light = np.arange(len(counts) - heavy)
    first_slots = np.r_[slots[:heavy], slots[heavy + light // LANES] + light % LANES]
    places = _take_turns(rows, first_slots, heavy)
    dealt_partners, dealt_ratings = np.full(slots[-1], nobody, np.int32), aligned(slots[-1])
    dealt_partners[places], dealt_ratings[places] = partners, ratings
    work = slots + SLOTS_PER_BUNDLE * np.arange(len(slots))
    even_count = 2 * int(np.ceil(work[-1] / SLOTS_PER_SHARD / 2))
    shards = []
    for first, last in pairwise(
        np.unique(work.searchsorted(np.linspace(0, work[-1], even_count + 1)))
    ):
        own, dealt = lane_rows[first:last], slice(slots[first], slots[last])
        shards.append(
            Bundles(
                int(own[0, 0]),
                (own - own[0, 0]).astype(np.int32),
                slots[first : last + 1] - slots[first],
                dealt_partners[dealt],
                dealt_ratings[dealt],
                counts[own].astype(np.float32),
            )
        )
    return shards, places


@kernel
def _take_turns(rows: np.ndarray, next_slots: np.ndarray, heavy: int) -> np.ndarray:
    places = np.empty(len(rows), np.int64)
    for entry, row in enumerate(rows):
        places[entry] = next_slots[row]
        next_slots[row] += 1 if row < heavy else LANES
    return places


def aligned(*shape: int, fill=np.zeros) -> np.ndarray:
    """Float32 that begins on a cache line, so that no vector straddles two."""
    size = 1
    for each in shape:
        size *= each
    spare = fill(size + LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % LANES :][:size].reshape(shape)


def redraw(
    shard: Bundles,
    own: np.ndarray,
    other: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    noise_precision: float,
    normals: np.ndarray,
    offsets: np.ndarray,
    steadiness: float,
    relax: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shard's new rows, each slot's residual, and each column's sum of squares."""
    width = own.shape[1]
    longest = int(np.diff(shard.slots).max()) | LANES
    drawn, residuals = np.empty_like(means), aligned(len(shard.ratings), fill=np.empty)
    squares = np.zeros((width, LANES), np.float32)
    _redraw(
        *shard[1:], own[shard.span], other, means, precisions, noise_precision, normals, offsets,
        steadiness, relax, aligned(width * (longest + 2 * width), fill=np.empty)[: width * longest], aligned(2, width, LANES), drawn, residuals, squares,
    )  # fmt: skip
    return drawn, residuals, squares.sum(axis=1, dtype=np.float64)


@kernel
def _redraw(
    rows,
    slots,
    partners,
    ratings,
    counts,
    own,
    other,
    means,
    precisions,
    noise_precision,
    normals,
    offsets,
    steadiness,
    relax,
    design,
    lanes,
    drawn,
    residuals,
    squares,
):
    width, used = own.shape[1], len(precisions)
    values, centres = lanes[0], lanes[1]
    zero, one = splat(0), splat(1)
    for bundle in range(len(rows)):
        first, size = slots[bundle], slots[bundle + 1] - slots[bundle]
        stride = size | LANES  # an odd number of cache lines, so that columns don't share sets
        is_heavy = counts[bundle, 0] > HEAVY
        for column in range(0, width, LANES):
            gather(own, rows, bundle * LANES, column, values, column * LANES, LANES)
            gather(means, rows, bundle * LANES, column, centres, column * LANES, LANES)
        for slot in range(0, size, LANES):
            for column in range(0, width, LANES):
                gather(
                    other, partners, first + slot, column, design, column * stride + slot, stride
                )
            even, odd = load(values, BIAS * LANES), load(design, BIAS * stride + slot)
            for k in range(FACTORS, used, 2):
                even += load(values, k * LANES) * load(design, k * stride + slot)
                odd += load(values, (k + 1) * LANES) * load(design, (k + 1) * stride + slot)
            store(residuals, first + slot, load(ratings, first + slot) - even - odd)
            store(design, BIAS * stride + slot, one)
        trust = load(values, WEIGHT * LANES) * splat(noise_precision)
        change = zero
        for k in range(BIAS, used):
            slope = curvature = zero
            for slot in range(0, size, LANES):
                residual = load(residuals, first + slot) - change * load(
                    design, (k - 1) * stride + slot
                )
                store(residuals, first + slot, residual)
                partner = load(design, k * stride + slot)
                weighted = partner * load(design, slot)
                slope += weighted * residual
                curvature += weighted * partner
            at = offsets[bundle] + k * LANES
            normal = load(normals, at)
            if is_heavy:
                slope, curvature, normal = pooled(slope), pooled(curvature), splat(normals[at])
            value, centre, prior = (
                load(values, k * LANES),
                load(centres, k * LANES),
                splat(precisions[k]),
            )
            variance = one / (trust * curvature + prior)
            change = (
                splat(1 + relax) * variance * (trust * slope + prior * (centre - value))
                + sqrt(variance * splat(1 - relax * relax)) * normal
            )
            if precisions[k] == np.inf:
                change = zero
            store(values, k * LANES, value + change)
        misfit = zero
        for slot in range(0, size, LANES):
            residual = load(residuals, first + slot) - change * load(
                design, (used - 1) * stride + slot
            )
            store(residuals, first + slot, residual)
            misfit += load(design, slot) * residual * residual
        if is_heavy:
            misfit = pooled(misfit)
        weight = (splat(steadiness) + load(counts, bundle * LANES)) / (
            splat(steadiness) + splat(noise_precision) * misfit
        )
        store(values, WEIGHT * LANES, weight)
        store(centres, WEIGHT * LANES, weight * misfit)
        for lane in range(rows[bundle, -1] - rows[bundle, 0] + 1):
            row = rows[bundle, lane]
            for k in range(width):
                drawn[row, k] = values[k, lane]
            squares[WEIGHT, lane] += centres[WEIGHT, lane]
            for k in range(BIAS, used):
                squares[k, lane] += (values[k, lane] - centres[k, lane]) ** 2
