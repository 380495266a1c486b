"""Kernel matrices that the user computed."""

import numpy as np
from sklearn.utils import check_array

from sklearn_foundations._threads import ALONE, spans
from sklearn_foundations._types import Indices, Matrix, Samples
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix, Tiler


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

    def __init__(self, values: Matrix) -> None:
        super().__init__(ALONE)
        self._values = values

    def _tiler(self, columns: Indices) -> Tiler:
        return lambda rows: self._values[np.ix_(rows, columns)]


class StoredGram(StoredMatrix):
    """A symmetric array, whose columns are read as rows, in the order that they lie in memory."""

    def product(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        size = len(self._values)
        total = np.zeros(size)
        for span in spans(len(columns), max(1, self.tile_entries // size)):
            total += coefficients[span] @ self._values[columns[span]]
        return total[rows]
