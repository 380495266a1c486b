"""The linear kernel's matrix, whose products work on w = Σ β x instead of on entries."""

from sklearn_foundations._core.types import Indices, Matrix
from sklearn_foundations._gram.forms import DotProducts
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._inputs.storage import rows_at
from sklearn_foundations._native.row_source import RowSource


class LinearMatrix(KernelMatrix):
    """K = XZᵀ. A product with it costs one pass over the rows, however many columns take part."""

    def __init__(self, form: DotProducts, entries: KernelMatrix) -> None:
        super().__init__(entries.workers)
        self._form = form
        self._entries = entries
        self.max_tile_height = entries.max_tile_height

    def tiler(self, columns: Indices) -> Tiler:
        return self._entries.tiler(columns)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        X = self._form.X
        w = rows_at(self._form.centres.table, columns).T @ coefficients
        # Copying a row takes several times as long as its product.
        return (X @ w)[rows] if 4 * len(rows) > X.shape[0] else X[rows] @ w

    def square_matvec(self, rows: Indices, coefficients: Matrix) -> Matrix:
        return self.matvec(rows, rows, coefficients)

    def row_source(self, rows: Indices) -> RowSource:
        return self._entries.row_source(rows)
