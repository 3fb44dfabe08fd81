"""Sixteen float32 lanes as one numba value, so that sixteen alignments advance in registers.

numba does not vectorise a recurrence by itself. These are LLVM's portable vectors: they compile
to whatever SIMD the CPU has. Operations accept a scalar in place of any vector operand.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# A product may fuse with the sum that takes it; nothing is reordered.
_FUSE = ("contract",)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(ir.Constant(_VECTOR, None), scalar, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    return builder.shuffle_vector(first, first, everywhere)


def _lanewise(emit: Callable[..., Any], *operands: Any) -> tuple[Any, Callable[..., Any]]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        typed = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in typed))

    return _lanes(*operands), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic
def _load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), typ=_VECTOR, align=4)

    return _lanes(array, index), generate


@intrinsic
def _store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _as_vector(context, builder, values[2], signature.args[2])
        builder.store(vector, _address(context, builder, signature, values), align=4)

    return types.void(array, index, value), generate


@intrinsic
def _broadcast(typing_context: Any, value: Any) -> Any:
    return _lanewise(lambda builder, vector: vector, value)


@intrinsic
def _if_greater(typing_context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _lanewise(emit, left, right, then, otherwise)


def _define_arithmetic(function: Any, instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=_FUSE)

    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        return _lanewise(emit, left, right)

    @overload(function)
    def implement(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures.
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")

#: ``load(array, i)``: the i-th run of LANES values of a C-contiguous float32 array, unchecked.
load: Any = _load
#: ``store(array, i, value)``: the reverse of `load`.
store: Any = _store
#: ``broadcast(scalar)``: the scalar in every lane.
broadcast: Any = _broadcast
#: ``if_greater(a, b, x, y)``: x in the lanes where a > b, y in the others.
if_greater: Any = _if_greater
