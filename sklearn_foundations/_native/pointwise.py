"""Loops around a user's own Numba function of two rows. They are compiled in each process, and not stored."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit, typeof, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, is_jitted

from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.lanes import Definition
from sklearn_foundations._native.types import Matrix, Reals, Vector

Loop = Callable[[Reals, Reals, int, Matrix], None]


def runs_in_threads(function: Any) -> bool:
    """Python's objects need the GIL, and Numba's own threads may abort if several of ours start them."""
    options = function.targetoptions if is_jitted(function) else {"forceobj": True}
    return not (options.get("forceobj") or options.get("parallel"))


def block_by_pairs(function: Any, X: Reals, Y: Reals) -> Matrix:
    """Return function(x, z) for all rows of two tables."""
    block = np.empty((len(X), len(Y)))
    _loop(function, X.dtype, Y.dtype)(_widened(X), _widened(Y), 0, block)
    return block


def diagonal_by_pairs(function: Any, X: Reals) -> Vector:
    column = np.empty((len(X), 1))
    _loop(function, X.dtype, X.dtype)(_widened(X), _widened(X), 1, column)
    return column[:, 0]


def _widened(table: Reals) -> Reals:
    """Arithmetic in float32 would leave errors that fail the Mercer check of a result in float64."""
    return read_only(table, np.float64 if table.dtype.kind == "f" else None)


@lru_cache(maxsize=64)
def _loop(function: Any, *dtypes: np.dtype[Any]) -> Loop:
    """Compile block[i, j] = function(X[i], Y[j + shift · i]).

    The function gets the rows where they lie. If it writes to them, or its signature asks for writable rows
    or for float32, it gets copies.
    """

    def on_views(X: Reals, Y: Reals, shift: int, block: Matrix) -> None:
        rows = _uncounted(X)
        columns = _uncounted(Y)
        for i in range(block.shape[0]):
            x = rows[i]
            for j in range(block.shape[1]):
                block[i, j] = function(x, columns[j + shift * i])

    def on_copies_of(x_type: np.dtype[Any], z_type: np.dtype[Any]) -> Loop:
        def on_copies(X: Reals, Y: Reals, shift: int, block: Matrix) -> None:
            x = np.empty(X.shape[1], x_type)
            z = np.empty(Y.shape[1], z_type)
            for i in range(block.shape[0]):
                for j in range(block.shape[1]):
                    for k in range(len(x)):
                        x[k] = X[i, k]
                    for k in range(len(z)):
                        z[k] = Y[j + shift * i, k]
                    block[i, j] = function(x, z)

        return on_copies

    tables = [_widened(np.empty((2, 2), dtype)) for dtype in dtypes]
    compile_loop = njit((*map(typeof, tables), types.intp, types.float64[:, ::1]), nogil=True)
    for loop in (on_views, on_copies_of(*(table.dtype for table in tables))):
        # Numba refuses a write to a read-only row with errors of several kinds.
        with suppress(Exception):
            return compile_loop(loop)
    try:
        return compile_loop(on_copies_of(*dtypes))
    except TypingError as error:
        raise ValueError(
            f"Numba cannot compile {function.__name__} as a function of two rows that returns one number. "
            "Its reason is above. A function that returns a block needs no Pointwise."
        ) from error


@intrinsic
def _uncounted(typing: Any, array: Any) -> Definition:
    """Return a view whose references Numba does not count, which would take longer than a simple kernel.

    The caller's own reference keeps the memory alive.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = cgutils.create_struct_proxy(array)(context, builder, value=arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate
