"""Alternating least squares for implicit feedback, by preconditioned conjugate gradients.

Before each half step both sides turn into the eigenbasis of the fixed side's Gramian. No score
changes, and the Gramian becomes a diagonal: cheap to apply, and a good preconditioner.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import Rows, kernel
from penchant.models.vectors import (
    Width,
    empty_rows,
    full,
    load,
    padded,
    prefetch,
    store,
    total,
    width_of,
)

STEPS = 2
MOST_STEPS = 200
# A row is solved when its residual is this small beside its solution.
TOLERANCE = 1e-4
PREFETCHED_AHEAD = 12


@dataclass(frozen=True)
class Objective:
    alpha: float
    regularization: float
    frequency_scaling: float

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """Confidence less one: alpha for one purchase, twice that for three, thrice for seven."""
        return np.log2(1 + counts, dtype=np.float32) * np.float32(self.alpha)

    def penalties(self, entries: np.ndarray, columns: int) -> np.ndarray:
        """The penalty of rows with this many entries each."""
        mean_confidence = 1 + self.alpha * entries / columns
        return (self.regularization * mean_confidence**self.frequency_scaling).astype(np.float32)


class _Shard(NamedTuple):
    rows: Rows
    penalties: np.ndarray
    factors: np.ndarray


def fit_factors(
    purchases: scipy.sparse.csr_array, objective: Objective, rank: int, iterations: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """User and item factors. The users' are converged, and the items' Gramian is diagonal."""
    weights = scipy.sparse.csr_array(
        (objective.weights(purchases.data), purchases.indices, purchases.indptr), purchases.shape
    )
    random = compute.random_stream(seed, "als")
    users, items = _Side(weights, objective, rank), _Side(weights.T.tocsr(), objective, rank)
    with compute.serial_blas():
        items.start_at((random.random((weights.shape[1], rank), np.float32) - 0.5) * 0.1)
        users.start_at(np.zeros((weights.shape[0], rank), np.float32))
        for _ in compute.progress(range(iterations), "ALS iterations"):
            users.solve(items, STEPS)
            items.solve(users, STEPS)
        users.solve(items, MOST_STEPS)
    return users.factors(), np.ascontiguousarray(items.turned[:, :rank])


class _Side:
    def __init__(self, weights: scipy.sparse.csr_array, objective: Objective, rank: int) -> None:
        self.rank = rank
        self.rows = compute.row_shards(weights)
        self.penalties = objective.penalties(np.diff(weights.indptr), weights.shape[1])
        self.turned = empty_rows(weights.shape[0], rank)

    def start_at(self, factors: np.ndarray) -> None:
        self.blocks = [padded(factors[rows.span]) for rows in self.rows]
        self.gramian = sum(block.T @ block for block in self.blocks)

    def factors(self) -> np.ndarray:
        return np.concatenate([block[:, : self.rank] for block in self.blocks])

    def solve(self, fixed: "_Side", steps: int) -> None:
        rank = self.rank
        values, vectors = np.linalg.eigh(fixed.gramian[:rank, :rank].astype(np.float64))
        turn = np.zeros_like(fixed.gramian)
        turn[:rank, :rank] = vectors[:, ::-1]
        np.concatenate(compute.map(np.matmul, fixed.blocks, turn), out=fixed.turned)
        fixed.blocks = [fixed.turned[rows.span].copy() for rows in fixed.rows]
        shards = [
            _Shard(rows, self.penalties[rows.span], block)
            for rows, block in zip(self.rows, self.blocks, strict=True)
        ]
        spectrum = padded(np.maximum(values[None, ::-1], 0))
        solved = compute.map(_solve_shard, shards, turn, fixed.turned, spectrum, steps)
        self.blocks = [block for block, _ in solved]
        self.gramian = sum(gramian for _, gramian in solved)


def _solve_shard(
    shard: _Shard, turn: np.ndarray, fixed: np.ndarray, spectrum: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    block = shard.factors @ turn
    _, indptr, indices, weights = shard.rows
    _improve(
        block, indptr, indices, weights, shard.penalties, fixed, spectrum, steps, width_of(fixed)
    )
    return block, block.T @ block


@kernel
def _improve(
    block: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    fixed: np.ndarray,
    spectrum: np.ndarray,
    steps: int,
    width: Width,
) -> None:
    """Move each row x towards the solution of (spectrum + penalty + Σ w y yᵀ) x = Σ (1 + w) y."""
    for row in range(len(block)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        if start == stop:
            store(block, row, full(0, width))
            continue
        diagonal = load(spectrum, 0, width) + penalties[row]
        x = load(block, row, width)
        residual = full(0, width) - diagonal * x
        for entry in range(start, stop):
            if entry + PREFETCHED_AHEAD < len(indices):
                prefetch(fixed, indices[entry + np.uint64(PREFETCHED_AHEAD)], width)
            y, weight = load(fixed, indices[entry], width), weights[entry]
            residual += (np.float32(1) + weight - weight * total(y * x)) * y
        inverse = 1 / diagonal
        direction = inverse * residual
        error = total(residual * direction)
        small = np.float32(TOLERANCE**2) * total(diagonal * x * x) + np.float32(1e-30)
        for _ in range(steps):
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
