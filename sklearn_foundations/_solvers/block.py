"""The kernel matrix of a working set against itself, as SMO reads it."""

import numpy as np

from sklearn_foundations._solvers.cache import Columns
from sklearn_foundations._solvers.problem import ROW_PADDING, Point, RowSource
from sklearn_foundations._solvers.smo import smo
from sklearn_foundations._solvers.stored_rows import StoredRows, add_rows
from sklearn_foundations._threads import ALONE
from sklearn_foundations._types import Indices, Matrix, Reals, Vector


def block_memory(size: int) -> Vector:
    """Return room for any block of up to this many rows."""
    return np.empty(size * (size + ROW_PADDING))


class Block:
    """Holds only the rows that SMO has asked for, if the matrix can serve them one by one."""

    def __init__(self, columns: Columns, positions: Indices, diagonal: Vector, memory: Vector) -> None:
        self._columns, self._positions, self._memory = columns, positions, memory
        self.size, self._is_whole = len(positions), False
        if source := columns.row_source(positions, is_rough=False):
            self._source, self._diagonal = source, diagonal
            self._rows, self._slot_of = _no_rows(self.size, memory)
        else:
            self.whole()

    def whole(self) -> Matrix:
        """Return every entry."""
        if not self._is_whole:
            self._rows = self._memory[: self.size**2].reshape(self.size, self.size)
            self._columns.square(self._positions, self._rows)
            self._slot_of, self._diagonal = np.arange(self.size), self._rows.diagonal().copy()
            self._source, self._is_whole = StoredRows(self._rows, self._slot_of), True
        return self._rows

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

    def __init__(self, source: RowSource, diagonal: Vector, memory: Vector) -> None:
        self.size = len(diagonal)
        rows, slot_of = _no_rows(self.size, memory.view(np.float32))
        self._block = source, rows, slot_of, diagonal.astype(np.float32)

    def smo(self, point: Point, tol: float, n_steps: int) -> bool:
        """Improve `point` in place, and say whether its violation seemed to come within `tol`."""
        # Only the residuals' differences count, and near the intercept those keep their digits.
        centre = 0.5 * sum(point.extremes())
        residual = (point.residual - centre).astype(np.float32)
        succeeded = smo(*self._block, point.beta, residual, point.lower, point.upper, tol, n_steps)
        np.add(residual, centre, out=point.residual, dtype=np.float64)
        return succeeded


def _no_rows(size: int, memory: Reals) -> tuple[Reals, Indices]:
    width = -(-size // ROW_PADDING) * ROW_PADDING
    return memory[: size * width].reshape(size, width), np.full(size, -1)
