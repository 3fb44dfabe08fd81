"""Several float32 lanes as one numba value, for loops that numba does not vectorise by itself.

These are LLVM's portable vectors: they compile to whatever SIMD the CPU has. Operations accept a
scalar in place of any vector operand. Sixteen lanes advance sixteen alignments at once, and eight
hold one histogram of orientations.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import get_or_insert_function
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

#: A function that only compiled code can call.
type Operation = Callable[..., Any]
#: An intrinsic's signature, and the function that emits its code.
type _Typed = tuple[Signature, Callable[..., object]]

# A product may fuse with the sum that takes it; nothing is reordered.
_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


def _vector(lanes: _Lanes) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), lanes.width)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: object, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes))


def _shuffled(builder: ir.IRBuilder, vector: ir.Value, order: list[int]) -> ir.Value:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, indices)


def _as_vector(
    context: BaseContext,
    builder: ir.IRBuilder,
    lanes: _Lanes,
    value: ir.Value,
    numba_type: types.Type,
) -> ir.Value:
    if numba_type == lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(ir.Constant(_vector(lanes), None), scalar, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * lanes.width)


def _lanewise(emit: Callable[..., ir.Value], *operands: types.Type, width: int = LANES) -> _Typed:
    lanes = next((each for each in operands if isinstance(each, _Lanes)), _Lanes(width))

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        typed = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, lanes, *pair) for pair in typed))

    return lanes(*operands), generate


def _define_access(lanes: _Lanes, stride: int) -> tuple[Operation, Operation, Operation]:
    """Return load, store and broadcast, for indices that count in ``stride`` values."""

    def address(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        index = context.cast(builder, values[1], signature.args[1], types.intp)
        start = builder.gep(data, [builder.mul(index, index.type(stride))])
        return builder.bitcast(start, _vector(lanes).as_pointer())

    @intrinsic
    def load(typing_context: object, array: types.Type, index: types.Type) -> _Typed:
        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            values: Sequence[ir.Value],
        ) -> ir.Value:
            start = address(context, builder, signature, values)
            return builder.load(start, typ=_vector(lanes), align=4)

        return lanes(array, index), generate

    @intrinsic
    def store(
        typing_context: object, array: types.Type, index: types.Type, value: types.Type
    ) -> _Typed:
        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            values: Sequence[ir.Value],
        ) -> None:
            vector = _as_vector(context, builder, lanes, values[2], signature.args[2])
            builder.store(vector, address(context, builder, signature, values), align=4)

        return types.void(array, index, value), generate

    @intrinsic
    def broadcast(typing_context: object, value: types.Type) -> _Typed:
        return _lanewise(lambda builder, vector: vector, value, width=lanes.width)

    return load, store, broadcast


@intrinsic
def _if_greater(
    typing_context: object,
    left: types.Type,
    right: types.Type,
    then: types.Type,
    otherwise: types.Type,
) -> _Typed:
    def emit(
        builder: ir.IRBuilder, left: ir.Value, right: ir.Value, then: ir.Value, otherwise: ir.Value
    ) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _lanewise(emit, left, right, then, otherwise)


@intrinsic
def _larger(typing_context: object, left: types.Type, right: types.Type) -> _Typed:
    def emit(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return _lanewise(emit, left, right)


def _define_function(name: str) -> Operation:
    @intrinsic
    def apply(typing_context: object, value: _Lanes) -> _Typed:
        def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
            kind = ir.FunctionType(vector.type, [vector.type])
            symbol = f"llvm.{name}.v{value.width}f32"
            return builder.call(get_or_insert_function(builder.module, kind, symbol), [vector])

        return _lanewise(emit, value)

    return apply


@intrinsic
def _total(typing_context: object, value: _Lanes) -> _Typed:
    def emit(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
        for bit in range(value.width.bit_length() - 1):
            partners = [lane ^ (1 << bit) for lane in range(value.width)]
            vector = builder.fadd(vector, _shuffled(builder, vector, partners))
        return vector

    return _lanewise(emit, value)


def _define_arithmetic(function: Callable[..., object], instruction: str) -> None:
    def emit(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return getattr(builder, instruction)(left, right, flags=_FUSE)

    @intrinsic
    def apply(typing_context: object, left: types.Type, right: types.Type) -> _Typed:
        return _lanewise(emit, left, right)

    @overload(function)
    def implement(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures.
        has_lanes = isinstance(left, _Lanes) or isinstance(right, _Lanes)
        return (lambda left, right: apply(left, right)) if has_lanes else None


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")
_define_arithmetic(operator.iadd, "fadd")
_define_arithmetic(operator.isub, "fsub")

#: ``load(array, i)``: the i-th run of LANES values of a C-contiguous float32 array, unchecked.
#: ``store(array, i, value)`` is its reverse, and ``broadcast(scalar)`` fills every lane.
load, store, broadcast = _define_access(_Lanes(LANES), stride=LANES)
#: The same for eight lanes, which start at the array's i-th value.
load8, store8, broadcast8 = _define_access(_Lanes(8), stride=1)
#: And for four, which hold a pixel's channels.
load4, store4, _ = _define_access(_Lanes(4), stride=1)
#: ``if_greater(a, b, x, y)``: x in the lanes where a > b, y in the others.
if_greater: Operation = _if_greater
#: ``larger(a, b)``: each lane's maximum.
larger: Operation = _larger
#: ``root(a)`` and ``magnitude(a)``: each lane's square root, and its absolute value.
root, magnitude = _define_function("sqrt"), _define_function("fabs")
#: ``total(a)``: the sum of the lanes, in every lane.
total: Operation = _total
