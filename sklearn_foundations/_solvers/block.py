"""The kernel matrix of a working set against itself, as SMO reads it."""

from functools import cached_property
from typing import Any

import numpy as np

from sklearn_foundations._solvers.cache import Columns
from sklearn_foundations._solvers.indefinite import is_indefinite
from sklearn_foundations._solvers.problem import ROW_PADDING, Point, RowSource
from sklearn_foundations._solvers.smo import smo
from sklearn_foundations._solvers.stored_rows import StoredRows, add_rows
from sklearn_foundations._threads import ALONE
from sklearn_foundations._types import Indices, Matrix, Reals, Vector


class BlockMemory:
    """Serves one block after another, because fresh memory costs as much to touch as a block to compute."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def array(self, height: int, width: int, dtype: type[np.floating[Any]]) -> Reals:
        """Return an array that takes the place of the last one."""
        n_bytes = height * width * np.dtype(dtype).itemsize
        if len(self._bytes) < n_bytes:
            self._bytes = np.empty(n_bytes, np.uint8)
        return self._bytes[:n_bytes].view(dtype).reshape(height, width)

    def no_rows(self, size: int, dtype: type[np.floating[Any]]) -> tuple[Reals, Indices]:
        """Return room for the rows that SMO may ask for, and their slots."""
        return self.array(size, -(-size // ROW_PADDING) * ROW_PADDING, dtype), np.full(size, -1)


class Block:
    """Holds only the rows that SMO has asked for, if the matrix can serve them one by one."""

    def __init__(self, columns: Columns, positions: Indices, diagonal: Vector, memory: BlockMemory) -> None:
        self._columns, self._positions, self._memory = columns, positions, memory
        self.size, self._is_whole = len(positions), False
        if source := columns.row_source(positions, is_rough=False):
            self._source, self._diagonal = source, diagonal
            self._rows, self._slot_of = memory.no_rows(self.size, np.float64)
        else:
            self.whole()

    def whole(self) -> Matrix:
        """Return every entry."""
        if not self._is_whole:
            self._rows = self._memory.array(self.size, self.size, np.float64)
            self._columns.square(self._positions, self._rows)
            self._slot_of, self._diagonal = np.arange(self.size), self._rows.diagonal().copy()
            self._source, self._is_whole = StoredRows(self._rows, self._slot_of, 1.0), True
        return self._rows

    @cached_property
    def is_indefinite(self) -> bool:
        return is_indefinite(self.whole())

    def smo(self, point: Point, tol: float, n_steps: int) -> bool:
        """Improve `point` in place, and say whether its violation came within `tol`."""
        block = self._source, self._rows, self._slot_of, self._diagonal
        return smo(*block, point.beta, point.residual, point.lower, point.upper, tol, n_steps)

    def times(self, change: Vector) -> Vector:
        """Return the block's product with a change that was made to the multipliers on it."""
        moved, product = np.flatnonzero(change), np.zeros(self.size)
        add_rows(self._rows, self._slot_of[moved], change[moved], product, ALONE)
        return product


class RoughBlock:
    """A block in float32, on which a step takes half as long. Its residuals are not kept."""

    def __init__(self, source: RowSource, diagonal: Vector, memory: BlockMemory) -> None:
        self.size = len(diagonal)
        rows, slot_of = memory.no_rows(self.size, np.float32)
        self._block = source, rows, slot_of, diagonal.astype(np.float32)

    def smo(self, point: Point, tol: float, n_steps: int) -> bool:
        """Improve `point` in place, and say whether its violation seemed to come within `tol`."""
        # Only the residuals' differences count, and near the intercept those keep their digits.
        centre = 0.5 * sum(point.extremes())
        residual = (point.residual - centre).astype(np.float32)
        succeeded = smo(*self._block, point.beta, residual, point.lower, point.upper, tol, n_steps)
        np.add(residual, centre, out=point.residual, dtype=np.float64)
        return succeeded
