"""Tiles of the dot products of two dense tables, by BLAS."""

import numpy as np

from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.types import Indices, Reals
from sklearn_foundations._gram.tiled import Tiler, is_run


class DenseDots:
    """A thread may use one tiler at a time; and if tiles are not `kept`, one tile."""

    def __init__(self, X: Reals, Y: Reals, kept: bool) -> None:
        self._X, self._Y, self._kept = X, Y, kept
        self._rows, self._columns, self._tiles = Scratch(), Scratch(), Scratch()

    def tiler(self, columns: Indices) -> Tiler:
        right = _gathered(self._Y, columns, self._columns)

        def dots_of(rows: Indices) -> Reals:
            # BLAS computes only half of a table's product with itself.
            is_square = self._X is self._Y and np.array_equal(rows, columns)
            out = None if self._kept else self._tiles.array(len(rows), len(columns), right.dtype)
            return np.matmul(right if is_square else _gathered(self._X, rows, self._rows), right.T, out=out)

        return dots_of


def _gathered(table: Reals, rows: Indices, memory: Scratch) -> Reals:
    if is_run(rows):
        return table[rows[0] : rows[-1] + 1]
    # In its default mode, `take` would write to a copy first.
    return table.take(rows, axis=0, out=memory.array(len(rows), table.shape[1], table.dtype), mode="clip")
