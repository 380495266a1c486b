"""Products with a Gaussian kernel matrix of a few features, in time linear in its rows and columns.

A Gaussian is the convolution of two narrower ones: exp(−γ(x − z)²) ∝ ∫ exp(−2γ(x − t)²) exp(−2γ(z − t)²) dt.
On a fine enough grid of t, the trapezoidal rule gives that integral to rounding. So the columns are spread
onto a grid, and each row gathers from it.
"""

import math
from collections.abc import Callable

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Indices, Matrix
from sklearn_foundations._gram.forms import DotProducts
from sklearn_foundations._gram.panels import Panels
from sklearn_foundations._inputs.storage import rows_at
from sklearn_foundations._linalg.partial_sums import sum_over
from sklearn_foundations._native.exp2 import exp2_in_place

#: The grid's spacing h, times √γ. The rule's error is 2 exp(−π² / 4γh²), which is then 1e-17.
SPACING = 0.25
#: The nodes beyond the columns on each side. Their weights have fallen to exp(−2γh² · 18²) = 3e-18 there.
MARGIN = 18
ENTRIES_PER_STRIP = 2**15


class Grid:
    """The nodes that cover the centres of a Gaussian."""

    def __init__(self, form: DotProducts) -> None:
        self._origin, highest = np.array([(one.min(), one.max()) for one in form.centres.table.T]).T
        self._per_unit = math.sqrt(0.5 * math.log(2.0) * form.scale) / SPACING
        self.shape = [int(length * self._per_unit) + 2 * MARGIN + 2 for length in highest - self._origin]

    @np.errstate(over="ignore")
    def weights(self, rows: Matrix) -> list[Matrix]:
        """Return exp(−2γ(x − t)²) by row and node, for each feature."""
        found = []
        for places, n_nodes in zip(((rows - self._origin) * self._per_unit).T, self.shape, strict=True):
            weights = places[:, None] - np.arange(-MARGIN, n_nodes - MARGIN, dtype=np.float64)
            weights *= weights
            weights *= -2.0 * SPACING**2 / math.log(2.0)
            exp2_in_place(weights.ravel())
            found.append(weights)
        return found


class GaussTransform(Panels):
    """`is_quicker(grid, n_rows, n_columns)` says which products are transformed."""

    def __init__(
        self, form: DotProducts, workers: Workers, is_quicker: Callable[[Grid, int, int], bool]
    ) -> None:
        super().__init__(form, workers)
        self._grid = Grid(form)
        self._is_quicker = is_quicker

    def square_matvec(self, rows: Indices, coefficients: Matrix) -> Matrix:
        return self.matvec(rows, rows, coefficients)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        if coefficients.ndim > 1 or not self._is_quicker(self._grid, len(rows), len(columns)):
            return super().matvec(rows, columns, coefficients)
        X = rows_at(self._form.X, rows)
        Z = rows_at(self._form.centres.table, columns)
        shape = self._grid.shape[0], math.prod(self._grid.shape[1:])
        height = max(ENTRIES_PER_STRIP // max(shape), 32)
        sums = np.empty(len(X))

        def spread(span: slice, total: Matrix) -> None:
            first, *others = self._grid.weights(Z[span])
            rest = coefficients[span, None]
            for weights in others:
                rest = (rest[:, :, None] * weights[:, None]).reshape(len(rest), -1)
            total += first.T @ rest

        def gather(span: slice) -> None:
            first, *others = self._grid.weights(X[span])
            rest = first @ at_nodes
            for weights in others:
                rest = np.einsum("ij,ijk->ik", weights, rest.reshape(*weights.shape, -1))
            sums[span] = rest[:, 0]

        at_nodes = sum_over(spans(len(Z), height), spread, shape, self.workers)
        self.workers.run(gather, spans(len(X), height))
        return sums * (2.0 * SPACING / math.sqrt(math.pi)) ** X.shape[1]
