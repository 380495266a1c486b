"""How this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable
from numpy.typing import DTypeLike

from sklearn_foundations._native.code_cache import keep_on_disk
from sklearn_foundations._native.types import Reals

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, fastmath: set[str] | bool = False, **options: Any) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk if there is a place for it.

    A function that Python calls must not return an array within a tuple: Numba then turns Ctrl-C into a
    SystemError.
    """
    # If `fastmath` were left out, a function would round as whichever caller was compiled first.
    dispatcher = njit(nogil=True, error_model="numpy", fastmath=fastmath, **options)(function)
    keep_on_disk(dispatcher)
    return dispatcher


def compiled_with_fma(function: Function) -> Function:
    """Also let a product and a sum fuse into one instruction, which rounds once."""
    return compiled(function, fastmath={"contract"})


def subroutine(function: Function, **options: Any) -> Function:
    """Compile only for compiled callers, which shortens a first fit. From Python, it runs as Python."""
    return register_jitable(error_model="numpy", fastmath={"contract"}, **options)(function)


def inlined(function: Function) -> Function:
    """Compile into each caller, for a step so short that a call would cost more."""
    return subroutine(function, forceinline=True)


def compiled_in_any_order(function: Function) -> Function:
    """Also let sums be reordered, so that they vectorise."""
    return compiled(function, fastmath={"contract", "reassoc"})


def read_only(array: Reals, dtype: DTypeLike | None = None) -> Reals:
    """Return the one type of array in which compiled code gets a user's numbers, copied only if need be.

    Numba compiles anew for each layout, and for an array that cannot be written, such as a memory map.
    """
    view = np.require(array, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def implements(generic: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Make compiled calls of `generic` run this function, if the first argument is such a named tuple."""

    def register(function: Function) -> Function:
        @overload(generic, strict=False, jit_options={"error_model": "numpy", "fastmath": {"contract"}})
        def choose(first: Any, *others: Any) -> Function | None:
            return function if first.instance_class is kind else None

        return function

    return register
