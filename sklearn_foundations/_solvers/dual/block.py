"""The kernel matrix of a working set against itself, as SMO reads it."""

from functools import cached_property

import numpy as np

from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import ROW_PADDING, KernelMatrix
from sklearn_foundations._gram.stored import StoredRows
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._solvers.dual.interior_point.newton import DenseHessian
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.problem import Point
from sklearn_foundations._solvers.dual.smo import smo


class Block:
    """K[rows, rows]. If the matrix has a row source, it holds only the rows that SMO has asked for.

    Those may be `in_float32`, on which a step takes half as long. Only `smo` can then be used.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        rows: Indices,
        diagonal: Vector,
        memory: Scratch,
        in_float32: bool = False,
    ) -> None:
        self._matrix, self._indices, self._memory = matrix, rows, memory
        self.size, self.in_float32, self._is_whole = len(rows), in_float32, False
        if not matrix.traits.has_row_source:
            self.whole()
            return
        dtype = np.float32 if in_float32 else np.float64
        self._source, self._diagonal = matrix.row_source(rows, in_float32), diagonal.astype(dtype)
        self._rows = memory.array(self.size, -(-self.size // ROW_PADDING) * ROW_PADDING, dtype)
        self._slot_of = np.full(self.size, -1)

    def whole(self) -> Matrix:
        """Return every entry."""
        if not self._is_whole:
            out = self._memory.array(self.size, self.size, np.float64)
            self._rows = self._matrix.block(self._indices, self._indices, out)
            self._slot_of = np.arange(self.size)
            self._source, self._diagonal = (
                StoredRows(read_only(out), self._slot_of, 1.0),
                out.diagonal().copy(),
            )
            self._is_whole = True
        return self._rows

    @cached_property
    def is_indefinite(self) -> bool:
        return DenseHessian(self.whole()).is_indefinite()

    def smo(self, point: Point, tol: float, n_steps: int) -> bool:
        """Improve `point` in place, and say whether its violation came within `tol`."""
        block, box = (self._source, self._rows, self._slot_of, self._diagonal), (point.lower, point.upper)
        if not self.in_float32:
            return smo(*block, point.beta, point.residual, *box, point.groups, tol, n_steps)
        # Only the residuals' differences count, and near the intercept those keep their digits.
        intercepts = KKTState.of(point).intercepts[point.groups]
        residual = (point.residual - intercepts).astype(np.float32)
        succeeded = smo(*block, point.beta, residual, *box, point.groups, tol, n_steps)
        np.add(residual, intercepts, out=point.residual)
        return succeeded

    def times(self, change: Vector) -> Vector:
        """Return the block's product with a change that was made to the variables on it."""
        moved, by_slot = np.flatnonzero(change), np.zeros(self._slot_of.max() + 1)
        by_slot[self._slot_of[moved]] = change[moved]
        return by_slot @ self._rows[: len(by_slot), : self.size]
