"""The matrix of a kernel that is known only by calling it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._threads import ALONE
from sklearn_foundations._types import EPSILON, Indices, Matrix, Samples
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix, Tiler

BlockFunction = Callable[[Samples, Samples], Any]


class CalledMatrix(TiledMatrix):
    """Asks for blocks of bounded size, from one thread, because a user's code need not be thread-safe."""

    tile_width = 512
    widening = 1
    tile_entries = 2**18

    def __init__(self, kernel: BlockFunction, X: Samples, Y: Samples) -> None:
        super().__init__(ALONE)
        self._kernel = kernel
        self._X, self._Y = X, Y

    def _tiler(self, columns: Indices) -> Tiler:
        def tile_of(rows: Indices) -> Matrix:
            # Fresh copies for each call keep a kernel that works in place from spoiling the next one.
            tile = call_for_block(self._kernel, take(self._X, rows), take(self._Y, columns))
            require_finite(tile, self._kernel)
            self.precision = max(self.precision, precision_of(tile))
            return tile.astype(np.float64, copy=False)

        return tile_of


def call_for_block(kernel: BlockFunction, X: Samples, Y: Samples) -> NDArray[Any]:
    """Return kernel(X, Y) as a real array of the right shape, in the dtype that the kernel chose."""
    result = kernel(X, Y)
    block = result.toarray() if issparse(result) else np.asarray(result)
    expected = (count(X), count(Y))
    if block.shape != expected:
        raise ValueError(
            f"{kernel!r} returned shape {block.shape} for {expected[0]} and {expected[1]} samples. A kernel "
            f"takes two collections and returns the block of all pairs, here with shape {expected}. "
            "Wrap a function of two single samples in Pointwise."
        )
    return as_real(block, kernel)


def as_real(values: NDArray[Any], kernel: object) -> NDArray[Any]:
    if values.dtype.kind not in "biufO":
        raise ValueError(
            f"{kernel!r} returned values of type {values.dtype}. A kernel must return real numbers."
        )
    return values if values.dtype.kind == "f" else values.astype(np.float64)


def require_finite(values: NDArray[Any], kernel: object) -> None:
    if not np.isfinite(values).all():
        raise ValueError(
            f"{kernel!r} gave NaN or infinite values on these samples. If it overflows, scale the features; "
            "otherwise look in it for a division by zero, or a sample outside its domain."
        )


def precision_of(values: NDArray[Any]) -> float:
    return max(float(np.finfo(values.dtype).eps), EPSILON)
