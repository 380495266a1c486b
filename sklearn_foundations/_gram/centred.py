"""The linear kernel's matrix on a large dense table, whose rows are centred as they are read."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._gram.dot_products import Panels, is_large_and_dense
from sklearn_foundations._gram.linear import LinearMatrix, linear_form
from sklearn_foundations._gram.matrix import KernelMatrix, RowSource, Traits
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._linalg.scatter import LEAST_STRIP_ROWS, sum_over
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.prefetch import CACHE_LINE_BYTES, prefetch

#: One thread's task in a product with a vector.
ROWS_PER_TASK = 2**14
#: Narrower rows weigh less than the solver's own vectors, and reading them in place is half as slow again.
LEAST_FEATURES = 32
#: A row takes about as long to arrive from memory as this many take to be used.
ROWS_AHEAD = 16


def is_worth_freeing(copy: Table, table: Table) -> bool:
    return is_large_and_dense(copy, table) and copy.shape[1] >= LEAST_FEATURES


class CentredMatrix(KernelMatrix):
    """K = XXᵀ for X = `table[order] - centre`, which never exists whole. Its row sources stand alone, and
    cannot be `restricted` to other rows.
    """

    def __init__(
        self, table: Matrix, order: Indices, centre: Vector, traits: Traits, workers: Workers
    ) -> None:
        self._table, self._order, self._centre = table, order, centre
        self.traits, self.workers = traits, workers

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        part = LinearMatrix(self._copy(rows), self._copy(columns), self.workers)
        return part.block(np.arange(len(rows)), np.arange(len(columns)), out)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        return self.features(rows).times(self.features(columns).combine(coefficients))

    def row_source(self, rows: Indices, in_float32: bool) -> RowSource:
        copy = self._copy(rows)
        return Panels(linear_form(copy, copy), self.workers).row_source(np.arange(len(rows)), in_float32)

    def features(self, rows: Indices) -> Features:
        return _CentredFeatures(self._table, self.workers, places=self._order[rows], centre=self._centre)

    def _copy(self, rows: Indices) -> Matrix:
        return self._table[self._order[rows]] - self._centre


@dataclass(frozen=True, kw_only=True)
class _CentredFeatures(Features):
    """Stands for `table[places] - centre`."""

    places: Indices
    centre: Vector
    has_rows: ClassVar[bool] = False

    def take(self, positions: Indices) -> Features:
        copy = self.table.take(self.places[positions], axis=0)
        return Features(np.subtract(copy, self.centre, out=copy), self.workers, self.x0)

    def times(self, weights: Vector) -> Vector:
        # Reading every row in the table's order is quicker than jumping between many of them.
        is_whole = 3 * len(self.places) > len(self.table)
        places = np.arange(len(self.table)) if is_whole else self.places
        dots = np.full(len(places), self.x0 * weights[-1])
        self.workers.run(
            lambda span: _add_dots(self.rows[0], places[span], self.centre, weights, dots[span]),
            spans(len(places), ROWS_PER_TASK),
        )
        return dots[self.places] if is_whole else dots

    def combine(self, factors: Vector) -> Vector:
        def add(span: slice, total: Vector) -> None:
            _add_rows(self.rows[0], self.places[span], self.centre, factors[span], total)

        total = sum_over(spans(len(self.places), ROWS_PER_TASK), add, (self.width,), self.workers)
        total[-1] = self.x0 * factors.sum()
        return total

    def scatter(self, row_weights: Vector) -> Matrix:
        members = np.flatnonzero(row_weights != 0.0)

        def add(span: slice, total: Matrix) -> None:
            total += self.take(members[span]).scatter(row_weights[members[span]])

        strips = spans(max(len(members), 1), LEAST_STRIP_ROWS)
        return sum_over(strips, add, (self.width, self.width), self.workers)


@partial(compiled, fastmath={"contract", "reassoc"})
def _add_dots(data: Vector, places: Indices, centre: Vector, weights: Vector, dots: Vector) -> None:
    for row in range(len(dots)):
        _prefetch_ahead(data, places, row, len(centre))
        start, total = np.uintp(places[row] * len(centre)), 0.0
        for k in range(np.uintp(len(centre))):
            total += _difference(data[start + k], centre[k]) * weights[k]
        dots[row] += total


@compiled
def _add_rows(data: Vector, places: Indices, centre: Vector, factors: Vector, total: Vector) -> None:
    for row, factor in enumerate(factors):
        if factor != 0.0:
            _prefetch_ahead(data, places, row, len(centre))
            start = np.uintp(places[row] * len(centre))
            for k in range(np.uintp(len(centre))):
                total[k] += factor * (data[start + k] - centre[k])


@partial(compiled, forceinline=True)
def _prefetch_ahead(data: Vector, places: Indices, row: int, width: int) -> None:
    start, step = places[min(row + ROWS_AHEAD, len(places) - 1)] * width, CACHE_LINE_BYTES // 8
    for entry in range(start, start + width + step - 1, step):
        prefetch(data, entry)


@partial(compiled, forceinline=True)
def _difference(value: float, centre: float) -> float:
    """Compiled apart, because a sum in any order could otherwise subtract last, and lose the digits."""
    return value - centre
