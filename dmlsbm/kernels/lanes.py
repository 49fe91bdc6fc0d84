"""Sixteen float32 lanes as one value: a cache line, and a row of a block of vectors.

Numba does not vectorise short loops over gathered rows, so the kernels use LLVM's portable
vector type. LLVM lowers it to whatever the processor has (AVX-512, AVX2, SSE or NEON).
"""

import math
import operator
from typing import Any

import numba.extending
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = numba.extending.intrinsic  # callers omit the first parameter, which typing misses

WIDTH = 16
_LINE_BYTES = 4 * WIDTH
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)


def padded(columns: int) -> int:
    """`columns` rounded up to a multiple of the lanes."""
    return -(-columns // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """An array of 32-bit numbers that starts on a cache line; a straddling row costs two misses."""
    size = math.prod(shape)
    buffer: np.ndarray = np.zeros(size + WIDTH, dtype)
    skip = -buffer.__array_interface__["data"][0] % _LINE_BYTES // 4
    return buffer[skip : skip + size].reshape(shape)


def lane_table(table: np.ndarray) -> np.ndarray:
    """`table` as kernels take it: float32, with its last axis padded to whole lanes."""
    lanes = aligned_zeros(*table.shape[:-1], padded(table.shape[-1]))
    lanes[..., : table.shape[-1]] = table
    return lanes


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Where the args[1]-th run of sixteen starts in the C-ordered array args[0]."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    line = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [line])


def _has_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, line: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return (_lanes(array, line), build) if _has_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, line: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return (types.void(array, line, value), build) if _has_lanes(array) else None


@intrinsic
def accumulate(_: Any, array: Any, line: Any, value: Any) -> Any:
    """Add `value` to a line. An int32 array gets it rounded, and so sums alike in any order."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        if array.dtype == types.float32:
            total = builder.fadd(builder.load(address, align=4), args[2], flags=("contract",))
        else:
            whole, kind = ir.VectorType(_INT, WIDTH), ir.FunctionType(_VECTOR, [_VECTOR])
            rint = cgutils.get_or_insert_function(builder.module, kind, f"llvm.rint.v{WIDTH}f32")
            address = builder.bitcast(address, whole.as_pointer())
            term = builder.fptosi(builder.call(rint, [args[2]]), whole)
            total = builder.add(builder.load(address, align=4), term)
        builder.store(total, address, align=4)

    suits = array.dtype in (types.float32, types.int32) and array.layout == "C"
    return (types.void(array, line, value), build) if suits else None


@intrinsic
def prefetch(_: Any, array: Any, line: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, _INT(0), _INT(3), _INT(1)])  # read, keep close, data

    return types.void(array, line), build


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = context.cast(builder, args[0], signature.args[0], types.float32)
        first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)([0] * WIDTH))

    return _lanes(number), build


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return _lanes(left, right), build

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # must match the lambda exactly
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
