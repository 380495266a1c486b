"""*Lanes*: 32 float64 or 64 float32 numbers that compiled code treats as one value, held in registers.

Numba vectorises only an innermost loop, whose partial results then pass through memory. With lanes, a sum
over features never leaves the registers. `+`, `-` and `*` work lane by lane, and a number stands for all
lanes alike. LLVM maps lanes to the vectors that the processor has.

These functions can be called only from compiled code, and they check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from sklearn_foundations._native.prefetch import CACHE_LINE_BYTES, write_prefetch

#: Eight AVX2 vectors: enough independent work to keep two multiply-add units busy.
LANES_BYTES = 256
#: In AVX-512 they are only four vectors, and there are registers for twice as many. Nothing else changes.
HAS_ROOM_FOR_TWO = bool(get_host_cpu_features().get("avx512f"))

Lanes: TypeAlias = Any
#: What Numba wants of an intrinsic: its signature, and a function that writes its instructions.
Definition: TypeAlias = tuple[Any, Callable[..., Any]]

_MANTISSA_BITS = {types.float64: 52, types.float32: 23}


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(name=f"Lanes({dtype})")
        self.dtype = dtype
        self.width = 8 * LANES_BYTES // dtype.bitwidth


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(
            manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width)
        )


@intrinsic
def lane_count(typing: Any, array: Any) -> Definition:
    """Return how many numbers of this array's type, or these lanes', make up lanes, as a constant."""
    return types.intp(array), lambda context, *_: context.get_constant(
        types.intp, _LanesType(array.dtype).width
    )


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Definition:
    """Return the lanes that begin at `start` in a flat array."""

    lanes = _LanesType(array.dtype)

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes.width), align=4)

    return lanes(array, types.intp), write


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Definition:
    """Write lanes to a flat array of the same or a wider type, from `start` on."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = ir.VectorType(context.get_value_type(array.dtype), lanes.width)
        address = _address(context, builder, array, values[0], values[1], lanes.width)
        builder.store(builder.fpext(values[2], stored), address, align=4)

    return types.void(array, types.intp, lanes), write


@intrinsic
def prefetch(typing: Any, array: Any, start: Any, lanes: Any) -> Definition:
    """Begin to bring the place for such lanes into the cache, so that a later `store` need not wait."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], lanes.width)
        first = builder.bitcast(address, ir.IntType(8).as_pointer())
        for offset in range(0, lanes.width * array.dtype.bitwidth // 8, CACHE_LINE_BYTES):
            write_prefetch(builder, builder.gep(first, [ir.IntType(32)(offset)]), for_writing=True)

    return types.void(array, types.intp, lanes), write


@intrinsic
def total(typing: Any, lanes: Any) -> Definition:
    """Return the sum of the lanes, by adding one half to the other until one is left."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while sums.type.count > 1:
            half = sums.type.count // 2
            sums = builder.fadd(*(_pick(builder, sums, range(at, at + half)) for at in (0, half)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return lanes.dtype(lanes), write


@intrinsic
def absolute(typing: Any, lanes: Any) -> Definition:
    """Clear each lane's sign bit."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.width)
        mask = integers([2 ** (lanes.dtype.bitwidth - 1) - 1] * lanes.width)
        return builder.bitcast(builder.and_(builder.bitcast(values[0], integers), mask), values[0].type)

    return lanes(lanes), write


@intrinsic
def times_power_of_two(typing: Any, lanes: Any, exponents: Any) -> Definition:
    """Add to each lane's exponent the whole number in the lowest bits of `exponents`."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.width)
        bits, exponent_bits = (builder.bitcast(value, integers) for value in values)
        shifted = builder.shl(exponent_bits, integers([_MANTISSA_BITS[lanes.dtype]] * lanes.width))
        return builder.bitcast(builder.add(bits, shifted), values[0].type)

    return lanes(lanes, lanes), write


@intrinsic
def zero_unless_above(typing: Any, lanes: Any, tested: Any, level: Any) -> Definition:
    """Return `lanes` where `tested` exceeds `level`, and zero elsewhere."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_above = builder.fcmp_ordered(">", values[1], _spread(builder, values[2], lanes.width))
        return builder.select(is_above, values[0], values[0].type(None))

    return lanes(lanes, lanes, lanes.dtype), write


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, width: int) -> Any:
    if array_type.dtype not in _MANTISSA_BITS or array_type.layout != "C":
        raise TypeError(f"Lanes need a contiguous array of floats; got {array_type}.")
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(array_type.dtype), width)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _pick(builder: Any, vector: Any, positions: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(positions))([*positions]))


def _spread(builder: Any, value: Any, width: int) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return _pick(builder, first, [0] * width)


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Definition:
        lanes = left if isinstance(left, _LanesType) else right

        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = (_spread(builder, value, lanes.width) for value in values)
            # "contract" lets a product and a sum fuse into one instruction.
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return lanes(*(lanes if side == lanes else lanes.dtype for side in (left, right))), write

    def on_two(left, right):  # type: ignore[no-untyped-def]
        return apply(left, right)

    # Numba tells functions of one name apart by a counter, on which the users of a cache do not agree.
    on_two.__qualname__ = f"lanes_{instruction}"

    @overload(operation)
    def on_lanes(left, right):  # type: ignore[no-untyped-def]  # Numba wants both signatures alike.
        has_lanes = isinstance(left, _LanesType) or isinstance(right, _LanesType)
        return on_two if has_lanes else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
