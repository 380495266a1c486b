"""Asking for memory early, where the processor cannot foresee that it will be needed."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

CACHE_LINE_BYTES = 64


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Begin to bring an entry of a flat array into the cache. A position past the end does no harm."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = context.make_array(array)(context, builder, values[0]).data
        write_prefetch(builder, builder.gep(first, [values[1]]), for_writing=False)

    return types.void(array, types.intp), write


def write_prefetch(builder: Any, address: Any, for_writing: bool) -> None:
    byte = ir.IntType(8).as_pointer()
    flag = ir.IntType(32)
    hint = builder.module.declare_intrinsic(
        "llvm.prefetch.p0", fnty=ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
    )
    # The last two say: keep it close, as data.
    builder.call(hint, [builder.bitcast(address, byte), flag(int(for_writing)), flag(3), flag(1)])
