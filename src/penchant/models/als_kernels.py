"""Each row x minimises its own quadratic: (G + penalty + Σ w y yᵀ) x = Σ (1 + w) y.

G is the Gramian of the fixed side, and the sums run over the row's entries, with y the fixed
side's factors and w the entry's confidence less one.
"""

import numpy as np

from penchant.compute import kernel
from penchant.models.vectors import Width, full, load, prefetch, store, total

# A row is solved when its residual is this small beside its solution.
TOLERANCE = 1e-4
MOST_STEPS = 500
AHEAD = np.uint64(32)
ONE, TINY = np.float32(1), np.float32(1e-30)


@kernel
def aim(
    directions: np.ndarray,
    block: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    fixed: np.ndarray,
    diagonal: np.ndarray,
    stretch: np.ndarray,
    width: Width,
) -> np.ndarray:
    """Replace G x in `directions` by the way down. Return the slope, and the curvature without G.

    Each factor's penalty is the row's times its `stretch`.
    """
    descents = np.empty((len(block), 2), np.float32)
    for row in range(len(block)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        x, penalty = load(block, row, width), penalties[row] * load(stretch, 0, width)
        residual = full(0, width) - load(directions, row, width) - penalty * x
        steepness = load(diagonal, 0, width) + penalty
        for entry in range(start, stop):
            if entry + AHEAD < np.uint64(len(indices)):
                prefetch(fixed, indices[entry + AHEAD], width)
            y = load(fixed, indices[entry], width)
            weighted = weights[entry] * y
            residual += (ONE + weights[entry] - total(weighted * x)) * y
            steepness += weighted * y
        direction = residual / steepness
        curvature = total(direction * penalty * direction) + TINY
        for entry in range(start, stop):
            change = total(load(fixed, indices[entry], width) * direction)
            curvature += weights[entry] * change * change
        store(directions, row, direction)
        descents[row, 0], descents[row, 1] = total(residual * direction), curvature
    return descents


@kernel
def advance(
    block: np.ndarray,
    directions: np.ndarray,
    images: np.ndarray,
    descents: np.ndarray,
    overshoot: np.float32,
    width: Width,
) -> None:
    """Move each row `overshoot` times the way to the minimum along it; `images` are G times it."""
    for row in range(len(block)):
        direction = load(directions, row, width)
        curvature = descents[row, 1] + total(direction * load(images, row, width))
        length = overshoot * descents[row, 0] / curvature
        store(block, row, load(block, row, width) + length * direction)


@kernel
def converge(
    block: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    fixed: np.ndarray,
    spectrum: np.ndarray,
    width: Width,
) -> None:
    """Solve each row by conjugate gradients, where G is the diagonal `spectrum`."""
    for row in range(len(block)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        x, diagonal = load(block, row, width), load(spectrum, 0, width) + penalties[row]
        residual = full(0, width) - diagonal * x
        for entry in range(start, stop):
            if entry + AHEAD < np.uint64(len(indices)):
                prefetch(fixed, indices[entry + AHEAD], width)
            y, weight = load(fixed, indices[entry], width), weights[entry]
            residual += (ONE + weight - weight * total(y * x)) * y
        inverse = 1 / diagonal
        direction = inverse * residual
        error = total(residual * direction)
        small = np.float32(TOLERANCE**2) * total(diagonal * x * x) + TINY
        for _ in range(MOST_STEPS):
            if error <= small:
                break
            image = diagonal * direction
            for entry in range(start, stop):
                y = load(fixed, indices[entry], width)
                image += weights[entry] * total(y * direction) * y
            length = error / total(direction * image)
            x += length * direction
            residual -= length * image
            error, previous = total(residual * inverse * residual), error
            direction = inverse * residual + error / previous * direction
        store(block, row, x)
