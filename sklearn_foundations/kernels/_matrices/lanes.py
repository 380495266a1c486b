"""*Lanes*: 32 floats that compiled code treats as one value, and that stay in the processor's registers.

Numba vectorises only an innermost loop, whose partial results then pass through memory. With lanes, a sum
over features never leaves the registers. `+`, `-` and `*` work lane by lane, and a number stands for all
lanes alike. LLVM maps lanes to the vectors that the processor has.

These functions can be called only from compiled code, and they check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

#: Eight AVX2 vectors: enough independent work to keep two multiply-add units busy.
WIDTH = 32

Lanes: TypeAlias = Any
#: What Numba wants of an intrinsic: its signature, and a function that writes its instructions.
Definition: TypeAlias = tuple[Any, Callable[..., Any]]

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52
_CACHE_LINE_BYTES = 64


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _LanesType) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_LANES = _LanesType()


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Definition:
    """Return the lanes that begin at `start` in a flat array."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _LANES(array, types.intp), write


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Definition:
    """Write lanes to a flat array, from `start` on."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, _LANES), write


@intrinsic
def prefetch(typing: Any, array: Any, start: Any) -> Definition:
    """Begin to bring the place of some lanes into the cache, so that a later `store` need not wait."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch.p0", fnty=ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
        )
        first = builder.bitcast(_address(context, builder, array, *values), byte)
        for offset in range(0, 8 * WIDTH, _CACHE_LINE_BYTES):
            # For writing, to be kept close, as data.
            builder.call(hint, [builder.gep(first, [flag(offset)]), flag(1), flag(3), flag(1)])

    return types.void(array, types.intp), write


@intrinsic
def total(typing: Any, lanes: Any) -> Definition:
    """Return the sum of the lanes, by adding one half to the other until one is left."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            sums = builder.fadd(*(_pick(builder, sums, range(at, at + half)) for at in (0, half)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(_LANES), write


@intrinsic
def times_power_of_two(typing: Any, lanes: Any, exponents: Any) -> Definition:
    """Add to each lane's exponent the whole number in the lowest bits of `exponents`."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, exponent_bits = (builder.bitcast(value, _BITS) for value in values)
        shifted = builder.shl(exponent_bits, _BITS([_MANTISSA_BITS] * WIDTH))
        return builder.bitcast(builder.add(bits, shifted), _FLOATS)

    return _LANES(_LANES, _LANES), write


@intrinsic
def zero_unless_above(typing: Any, lanes: Any, tested: Any, level: Any) -> Definition:
    """Return `lanes` where `tested` exceeds `level`, and zero elsewhere."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_above = builder.fcmp_ordered(">", values[1], _spread(builder, values[2]))
        return builder.select(is_above, values[0], _FLOATS(None))

    return _LANES(_LANES, _LANES, types.float64), write


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    if array_type.dtype != types.float64 or array_type.layout != "C":
        raise TypeError(f"Lanes need a contiguous float64 array; got {array_type}.")
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _FLOATS.as_pointer())


def _pick(builder: Any, vector: Any, positions: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(positions))([*positions]))


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    return _pick(builder, builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0)), [0] * WIDTH)


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Definition:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = (_spread(builder, value) for value in values)
            # "contract" lets a product and a sum fuse into one instruction.
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return _LANES(*(side if side == _LANES else types.float64 for side in (left, right))), write

    @overload(operation)
    def on_lanes(left, right):  # type: ignore[no-untyped-def]  # Numba wants both signatures alike.
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
