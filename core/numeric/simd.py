"""Sixteen float32 lanes as one value in numba kernels. numba unrolls so short a loop, and then leaves it scalar.

`load(table, row)` and `store(table, row, lanes)` take the rows of a C-ordered float32 array with LANES columns.
"""

# pyright: reportAttributeAccessIssue=false, reportPrivateImportUsage=false, reportArgumentType=false
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import models, register_model

LANES = 16
VECTOR, INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
intrinsic: Any = numba_intrinsic


class LanesType(types.Type):
    """The numba type of a vector of LANES float32 values."""

    def __init__(self) -> None:
        super().__init__("lanes")


lanes = LanesType()


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    """How numba lowers `LanesType` to an LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def aligned(table: np.ndarray) -> np.ndarray:
    """A copy in which each row fills one cache line, and does not straddle two."""
    room = np.empty(table.size + LANES, np.float32)
    copy = room[-room.ctypes.data % 64 // 4 :][: table.size].reshape(table.shape)
    copy[:] = table
    return copy


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(
        builder.bitcast(table.data, VECTOR.as_pointer()),
        [context.cast(builder, arguments[1], signature.args[1], types.intp)],
    )


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    return lanes(table, row), lambda context, builder, *call: builder.load(_address(context, builder, *call), align=4)


@intrinsic
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(table, row, lanes), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Broadcast a scalar to every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(VECTOR(ir.Undefined), arguments[0], INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(INDEX, LANES)(None))

    return lanes(types.float32), generate


@intrinsic
def times(_: Any, left: Any, right: Any) -> Any:
    """Multiply lane by lane."""
    return lanes(lanes, lanes), lambda context, builder, signature, arguments: builder.fmul(*arguments)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.call(
            cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(VECTOR, [VECTOR] * 3), "llvm.fmuladd.v16f32"
            ),
            arguments,
        )

    return lanes(lanes, lanes, lanes), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """Sum the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), VECTOR])
        add_up = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v16f32")
        return builder.call(add_up, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(lanes), generate
