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
POWER_STEPS = 12
AHEAD = np.uint64(16)
ONE, TINY = np.float32(1), np.float32(1e-30)


@kernel
def descend(
    block: np.ndarray,
    images: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    fixed: np.ndarray,
    diagonal: np.ndarray,
    stretch: np.ndarray,
    overshoot: np.float32,
    width: Width,
) -> None:
    """Move each row `overshoot` times the way to the minimum along a preconditioned direction.

    `images` are G times the rows. For the length of the step, `diagonal` stands in for G. Each
    factor's penalty is the row's times its `stretch`.
    """
    pulls = np.empty(AHEAD, np.float32)
    for row in range(len(block)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        penalty = penalties[row] * load(stretch, 0, width)
        residual = full(0, width) - load(images, row, width) - penalty * load(block, row, width)
        steepness = load(diagonal, 0, width) + penalty
        # Two loops over a few cached rows: at high ranks, x and the sums overflow the registers.
        for first in range(start, stop, AHEAD):
            x, last = load(block, row, width), min(first + AHEAD, stop)
            for entry in range(first, last):
                if entry + AHEAD < np.uint64(len(indices)):
                    prefetch(fixed, indices[entry + AHEAD], width)
                score = total(load(fixed, indices[entry], width) * x)
                pulls[entry - first] = ONE + weights[entry] * (ONE - score)
            for entry in range(first, last):
                y = load(fixed, indices[entry], width)
                residual += pulls[entry - first] * y
                steepness += weights[entry] * y * y
        direction = residual / steepness
        curvature = total(direction * (load(diagonal, 0, width) + penalty) * direction) + TINY
        slope = total(residual * direction)
        for entry in range(start, stop):
            change = total(load(fixed, indices[entry], width) * direction)
            curvature += weights[entry] * change * change
        store(block, row, load(block, row, width) + overshoot * slope / curvature * direction)


@kernel
def coupling(gramian: np.ndarray) -> float:
    """The most by which G exceeds its diagonal in any direction, by power iteration."""
    size, largest = len(gramian), 1.0
    scale, probe, image = [np.empty(size, np.float32) for _ in range(3)]
    for k in range(size):
        # Whole numbers could cancel exactly against factors that differ only in sign.
        scale[k], probe[k] = 1 / np.sqrt(gramian[k, k] + TINY), 2 + np.sin(k + 1)
    for _ in range(POWER_STEPS):
        before = after = TINY
        for k in range(size):
            pull = np.float32(0)
            for other in range(size):
                pull += gramian[k, other] * scale[other] * probe[other]
            image[k] = scale[k] * pull - probe[k] / 2  # the shift makes the largest stand out
            before, after = before + probe[k] ** 2, after + image[k] ** 2
        largest = np.sqrt(after / before) + 0.5
        for k in range(size):
            probe[k] = image[k] / np.sqrt(after)
    return largest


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
