"""Kernel matrices that are read from memory."""

import numpy as np
from sklearn.utils import check_array

from sklearn_foundations._solvers.problem import RowSource
from sklearn_foundations._solvers.stored_rows import StoredRows, add_rows, gather_square, picked_sums
from sklearn_foundations._threads import ALONE, Workers
from sklearn_foundations._types import EPSILON, Indices, Matrix, Reals, Samples, Vector
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix, Tiler

#: A product with fewer of the rows than this picks its entries out; with more, it reads whole rows.
WHOLE_ROW_SHARE = 0.125


def as_kernel_values(K: Samples, square: bool, finite: bool = True) -> Matrix:
    """Return K as a dense array. float32 is kept: a copy would be large, and would hide its precision."""
    values = check_array(K, dtype=[np.float64, np.float32], ensure_all_finite=finite, input_name="X")
    if square and values.shape[0] != values.shape[1]:
        raise ValueError(
            f"A precomputed kernel matrix must be square, with the value of every pair of training samples; "
            f"got shape {values.shape}."
        )
    return values


class StoredMatrix(TiledMatrix):
    """Reads its entries from an array."""

    worth_caching = False

    def __init__(self, values: Matrix, workers: Workers = ALONE) -> None:
        super().__init__(workers)
        self._values = values

    def _tiler(self, columns: Indices) -> Tiler:
        return lambda rows: self._values[np.ix_(rows, columns)]


class StoredGram(StoredMatrix):
    """`unit` times a symmetric array, whose columns are read as rows, as they lie in memory."""

    serves_rows = True
    shrinking_share = WHOLE_ROW_SHARE

    def __init__(
        self, values: Reals, workers: Workers, precision: float = EPSILON, unit: float = 1.0
    ) -> None:
        super().__init__(values.T if values.flags.f_contiguous else values, workers)
        self.precision, self._unit = precision, unit

    def _tiler(self, columns: Indices) -> Tiler:
        tile_of = super()._tiler(columns)
        return lambda rows: self._unit * tile_of(rows)

    def square(self, rows: Indices, block: Matrix) -> None:
        gather_square(self._values, rows, rows, block, self.workers)
        block *= self._unit

    def row_source(self, rows: Indices, is_rough: bool) -> RowSource:
        return StoredRows(self._values, rows, self._unit)

    def product(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        size, coefficients = len(self._values), self._unit * coefficients
        if len(rows) < WHOLE_ROW_SHARE * size:
            return picked_sums(self._values, columns, coefficients, rows)
        total = np.zeros(size)
        add_rows(self._values, columns, coefficients, total, self.workers)
        return total[rows]
