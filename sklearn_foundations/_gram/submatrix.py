"""A part of another kernel matrix, which does all the work."""

from sklearn_foundations._core.types import Indices, Matrix
from sklearn_foundations._gram.forms import Part
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler


class Submatrix(KernelMatrix):
    def __init__(self, form: Part) -> None:
        super().__init__(form.matrix.workers)
        self._form = form

    def tiler(self, columns: Indices) -> Tiler:
        tile_of = self._form.matrix.tiler(self._form.columns[columns])
        return lambda rows: tile_of(self._form.rows[rows])

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        return self._form.matrix.matvec(self._form.rows[rows], self._form.columns[columns], coefficients)

    def square_matvec(self, rows: Indices, coefficients: Matrix) -> Matrix:
        return self._form.matrix.square_matvec(self._form.rows[rows], coefficients)
