"""A row of float32 as one value inside a kernel, held in the processor's vector registers.

Factor rows are too short for a loop of unknown length to vectorise well. Here the length is part
of the type, so a kernel is compiled and cached once for each `Width`, and reads like the formula.
The instructions are LLVM's portable ones.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from penchant.compute import aligned, kernel

LANES = 16

Width: TypeAlias = tuple[int, ...]
"""A zero for every `LANES` columns: numba knows a tuple's length when it compiles."""
LINE: Width = (0,)
"""The width of a single vector."""
Vector: TypeAlias = Any

_CHUNK = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_FUSED = ("contract",)


def width_of(matrix: np.ndarray) -> Width:
    return (0,) * (matrix.shape[-1] // LANES)


def whole_vectors(columns: int) -> int:
    return columns + -columns % LANES


def empty_rows(count: int, columns: int) -> np.ndarray:
    """Room for rows of whole vectors, each of which begins a cache line."""
    return aligned((count, whole_vectors(columns)), np.empty)


def padded(matrix: np.ndarray, filler: float = 0) -> np.ndarray:
    """A copy that kernels can load from, filled up with further columns."""
    rows = empty_rows(*matrix.shape)
    rows[:, : matrix.shape[1]] = matrix
    rows[:, matrix.shape[1] :] = filler
    return rows


@kernel
def dot(left: np.ndarray, row: int, right: np.ndarray, other: int) -> np.float32:
    """`left[row] @ right[other]` for matrices of any width. Negative rows count from the end."""
    product = np.float32(0)
    for column in range(left.shape[1]):
        product += left[row, column] * right[other, column]
    return product


class _VectorType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Vector{count * LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.ArrayType(_CHUNK, vector.count))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Where each chunk of a row is, given the arguments (matrix, row, width or vector)."""
    matrix_type, row_type, sized = signature.args
    matrix = context.make_array(matrix_type)(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], row_type, types.intp)
    chunks = builder.bitcast(matrix.data, _CHUNK.as_pointer())
    first = builder.gep(chunks, [builder.mul(row, row.type(sized.count))])
    return [builder.gep(first, [_INT(chunk)]) for chunk in range(sized.count)]


def _chunks(context: Any, builder: Any, value: Any, kind: Any, count: int) -> list[Any]:
    """The chunks of a vector, or of a number repeated in every lane."""
    if isinstance(kind, _VectorType):
        return list(cgutils.unpack_tuple(builder, value, count))
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_CHUNK(None), number, _INT(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))] * count


def _is_matrix(kind: Any) -> bool:
    return bool(kind.dtype == types.float32 and kind.layout == "C")


@intrinsic
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """`matrix[row]`, where the matrix is exactly `width` wide."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        addresses = _addresses(context, builder, *call)
        return cgutils.pack_array(builder, [builder.load(each, align=4) for each in addresses])

    return (_VectorType(width.count)(matrix, row, width), emit) if _is_matrix(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """`matrix[row] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for chunk, address in enumerate(_addresses(context, builder, signature, arguments)):
            builder.store(builder.extract_value(arguments[2], chunk), address, align=4)

    return (types.void(matrix, row, vector), emit) if _is_matrix(matrix) else None


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """Start bringing a row into the cache."""

    def emit(context: Any, builder: Any, *call: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_CHUNK.as_pointer(), _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for address in _addresses(context, builder, *call):
            builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])  # to read, keep near, data

    return types.void(matrix, row, width), emit


@intrinsic
def full(_: Any, number: Any, width: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunks = _chunks(context, builder, arguments[0], number, width.count)
        return cgutils.pack_array(builder, chunks)

    return _VectorType(width.count)(number, width), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunks = cgutils.unpack_tuple(builder, arguments[0], vector.count)
        lanes = reduce(lambda left, right: builder.fadd(left, right, flags=_FUSED), chunks)
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _CHUNK])
        add = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v16f32")
        return builder.call(add, [ir.FloatType()(-0.0), lanes], fastmath=("reassoc",))

    return types.float32(vector), emit


@intrinsic
def lanes_above(_: Any, vector: Any, bar: Any) -> Any:
    """A bit for each of up to 64 lanes, set where it exceeds the bar."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = ir.IntType(64)(0)
        bars = _chunks(context, builder, arguments[1], bar, vector.count)
        for chunk, limit in enumerate(bars):
            above = builder.fcmp_ordered(">", builder.extract_value(arguments[0], chunk), limit)
            found = builder.zext(builder.bitcast(above, ir.IntType(LANES)), bits.type)
            bits = builder.or_(bits, builder.shl(found, bits.type(chunk * LANES)))
        return bits

    return types.int64(vector, bar), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Let an operator work lane by lane, between a vector and a vector or a number."""

    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: next(
            (each for each in (left, right) if isinstance(each, _VectorType)), None
        )

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lefts, rights = (
            _chunks(context, builder, value, kind, signature.return_type.count)
            for value, kind in zip(arguments, signature.args, strict=True)
        )
        operate = getattr(builder, instruction)
        chunks = [operate(*pair, flags=_FUSED) for pair in zip(lefts, rights, strict=True)]
        return cgutils.pack_array(builder, chunks)

    lower_builtin(operation, _VectorType, _VectorType)(emit)
    lower_builtin(operation, _VectorType, types.Number)(emit)
    lower_builtin(operation, types.Number, _VectorType)(emit)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.isub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
