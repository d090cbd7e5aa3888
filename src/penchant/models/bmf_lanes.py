"""Sixteen float32 lanes as one value inside kernels.

These are LLVM's portable vectors, which it lowers to whatever the processor has. Arrays must be
C-contiguous, offsets count elements from their start, and nothing is bounds-checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result(_: Any) -> Any:
        return lambda left, right: _lanes if left == right == _lanes else None

    @lower_builtin(operation, _lanes, _lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FUSED)


for _operation in (operator.add, operator.iadd):
    _define(_operation, "fadd")
for _operation in (operator.sub, operator.isub):
    _define(_operation, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)


def _store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, _VECTOR.as_pointer()), align=4)


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), LANES)(picks))


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Swap the off-diagonal blocks of size 8, then 4, 2 and 1."""
    for size in (8, 4, 2, 1):
        low = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
        high = [pick + size for pick in low]
        rows = [
            _shuffle(builder, rows[row & ~size], rows[row | size], high if row & size else low)
            for row in range(LANES)
        ]
    return rows


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(builder, _address(context, builder, array, *arguments))

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _store(builder, _address(context, builder, array, *arguments[:2]), arguments[2])

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _lanes(types.float32), emit


@intrinsic
def pooled(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (total,) = arguments
        for size in (8, 4, 2, 1):
            partners = [lane ^ size for lane in range(LANES)]
            total = builder.fadd(total, _shuffle(builder, total, total, partners))
        return total

    return _lanes(_lanes), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _lanes(_lanes), emit


@intrinsic
def gather(
    _: Any, table: Any, rows: Any, first: Any, column: Any, out: Any, at: Any, step: Any
) -> Any:
    """Transpose a 16 × 16 tile: out[at + k * step + lane] = table[rows[first + lane], column + k]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, picks, first, column, target, at, step = arguments
        shape = context.make_array(table)(context, builder, source).shape
        width = builder.extract_value(shape, 1)
        source = _address(context, builder, table, source, column)
        picks = _address(context, builder, rows, picks, first)
        target = _address(context, builder, out, target, at)
        tile = []
        for lane in range(LANES):
            row = builder.sext(builder.load(builder.gep(picks, [at.type(lane)])), at.type)
            tile.append(_load(builder, builder.gep(source, [builder.mul(row, width)])))
        for k, vector in enumerate(_transpose(builder, tile)):
            _store(builder, builder.gep(target, [builder.mul(step, at.type(k))]), vector)

    return types.void(table, rows, types.intp, types.intp, out, types.intp, types.intp), emit
