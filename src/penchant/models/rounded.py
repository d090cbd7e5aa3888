"""Dot products of vectors rounded to 16 bits, which many processors multiply twice as fast.

Two neighbouring factors make a pair, which takes the room of one float32. Pairs, and the integer
sums of their products, travel bit for bit in the lanes of a `Vector`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from penchant.models.vectors import LANES

# What a vector's length becomes. No factor then overflows 16 bits, and no product 32.
UNIT = 32_000

_INT = ir.IntType(32)
_SUMS = ir.VectorType(_INT, LANES)
_PAIRS = ir.VectorType(ir.IntType(16), 2 * LANES)
_PRODUCTS = ir.VectorType(_INT, 2 * LANES)
_HALVES = [_SUMS(list(range(half, 2 * LANES, 2))) for half in (0, 1)]


def rounded(vectors: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Rows × pairs, in units of these lengths, which are at least the vectors' own."""
    count, rank = vectors.shape
    scaled = vectors * (UNIT / np.where(lengths > 0, lengths, 1))[:, None]
    pairs = np.zeros((count, rank + rank % 2), np.int16)
    pairs[:, :rank] = np.rint(scaled, out=scaled)
    return pairs.view(np.int32)


def most_error(rank: int) -> np.float32:
    """Of a rounded product: twice what rounding can do, to cover float32's errors too."""
    return np.float32(2 * UNIT * rank**0.5)


@intrinsic
def add_products(_: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """In each lane, the sum plus the dot product of that lane's pair and `pair`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def widened(lanes: Any) -> Any:
            return builder.sext(builder.bitcast(lanes, _PAIRS), _PRODUCTS)

        first = builder.insert_element(_SUMS(None), arguments[2], _INT(0))
        repeated, added = widened(builder.shuffle_vector(first, first, _SUMS(None))), []
        chunks = (cgutils.unpack_tuple(builder, each) for each in arguments[:2])
        for so_far, own in zip(*chunks, strict=True):
            # Written just so, LLVM makes it one instruction where there is one.
            products = builder.mul(widened(own), repeated)
            halves = (builder.shuffle_vector(products, products, each) for each in _HALVES)
            total = builder.add(builder.bitcast(so_far, _SUMS), builder.add(*halves))
            added.append(builder.bitcast(total, so_far.type))
        return cgutils.pack_array(builder, added)

    return sums(sums, pairs, pair), emit


@intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunks = cgutils.unpack_tuple(builder, arguments[0])
        floats = [builder.sitofp(builder.bitcast(each, _SUMS), each.type) for each in chunks]
        return cgutils.pack_array(builder, floats)

    return sums(sums), emit
