"""Vectors whose 16 lanes work for different rows, and the transposition that fills them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from penchant.models.vectors import LANES

_LINE = ir.VectorType(ir.FloatType(), LANES)
_PICKS = ir.VectorType(ir.IntType(32), LANES)


@intrinsic
def gather(
    _: Any, table: Any, rows: Any, group: Any, tile: Any, out: Any, at: Any, step: Any
) -> Any:
    """Line `at + k * step` of `out` becomes `table[rows[group], 16 * tile + k]`, for k below 16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, picks, target = (
            context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 1, 4)
        )
        group, tile, _, at, step = arguments[2:]
        number = at.type

        def line(array: Any, first: Any, times: Any, step: Any) -> Any:
            lines = builder.bitcast(array.data, _LINE.as_pointer())
            return builder.gep(lines, [builder.add(first, builder.mul(times, step))])

        tiles = builder.udiv(builder.extract_value(source.shape, 1), number(LANES))
        picked = builder.gep(picks.data, [builder.mul(group, number(LANES))])
        square = []
        for lane in range(LANES):
            row = builder.sext(builder.load(builder.gep(picked, [number(lane)])), number)
            square.append(builder.load(line(source, tile, row, tiles), align=4))
        for k, column in enumerate(_transposed(builder, square)):
            builder.store(column, line(target, at, number(k), step), align=4)

    whole = types.intp
    return types.void(table, rows, whole, whole, out, whole, whole), emit


def _transposed(builder: Any, square: list[Any]) -> list[Any]:
    """Swap the off-diagonal blocks of size 8, then 4, 2 and 1."""
    for size in (8, 4, 2, 1):
        low = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
        high = [pick + size for pick in low]
        square = [
            builder.shuffle_vector(
                square[row & ~size], square[row | size], _PICKS(high if row & size else low)
            )
            for row in range(LANES)
        ]
    return square


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_LINE, [_LINE])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        lines = cgutils.unpack_tuple(builder, arguments[0], vector.count)
        return cgutils.pack_array(builder, [builder.call(root, [line]) for line in lines])

    return vector(vector), emit
