"""Products with a Gaussian kernel matrix of up to three features, in time linear in its rows and columns.

A Gaussian is the convolution of two narrower ones: exp(−γ(x − z)²) ∝ ∫ exp(−2γ(x − t)²) exp(−2γ(z − t)²) dt.
On a fine enough grid of t, the trapezoidal rule gives that integral to rounding. So the columns are spread
onto a grid, and each row gathers from it.
"""

import math

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._gram.panels import exp2_in_place
from sklearn_foundations._linalg.partial_sums import sum_over

MAX_FEATURES, MAX_NODES = 3, 2**20
#: The grid's spacing h, times √γ. The rule's error is 2 exp(−π² / 4γh²), which is then 1e-17.
SPACING = 0.25
#: The nodes beyond the columns on each side. Their weights have fallen to exp(−2γh² · 18²) = 3e-18 there.
MARGIN = 18
ENTRIES_PER_STRIP = 2**15


class GaussTransform:
    """For the kernel exp(−γ‖x − z‖²), and columns z within the range of some rows."""

    def __init__(self, table: Matrix, gamma: float) -> None:
        self._origin, highest = np.array([(column.min(), column.max()) for column in table.T]).T
        self._per_unit = math.sqrt(gamma) / SPACING
        self._shape = [int(length * self._per_unit) + 2 * MARGIN + 2 for length in highest - self._origin]
        n_nodes = math.prod(self._shape)
        #: What a row or a column costs, in entries of the matrix.
        self.cost = (
            n_nodes / 20 + 2 * (sum(self._shape) + n_nodes / self._shape[0])
            if n_nodes <= MAX_NODES
            else math.inf
        )

    def matvec(self, X: Matrix, Z: Matrix, coefficients: Vector, workers: Workers) -> Vector:
        """Return K(X, Z) @ coefficients."""
        width, sums = math.prod(self._shape[1:]), np.empty(len(X))
        height = max(ENTRIES_PER_STRIP // max(width, self._shape[0]), 32)

        def spread(span: slice, total: Matrix) -> None:
            first, *others = self._weights(Z[span])
            rest = coefficients[span, None]
            for weights in others:
                rest = (rest[:, :, None] * weights[:, None]).reshape(len(rest), -1)
            total += first.T @ rest

        def gather(span: slice) -> None:
            first, *others = self._weights(X[span])
            rest = first @ grid
            for weights in others:
                rest = np.einsum("ij,ijk->ik", weights, rest.reshape(*weights.shape, -1))
            sums[span] = rest[:, 0]

        grid = sum_over(spans(len(Z), height), spread, (self._shape[0], width), workers)
        workers.run(gather, spans(len(X), height))
        return sums * (2.0 * SPACING / math.sqrt(math.pi)) ** len(self._shape)

    @np.errstate(over="ignore")
    def _weights(self, rows: Matrix) -> list[Matrix]:
        """Return exp(−2γ(x − t)²) by row and node, for each feature."""
        found = []
        for places, n_nodes in zip(((rows - self._origin) * self._per_unit).T, self._shape, strict=True):
            weights = places[:, None] - np.arange(-MARGIN, n_nodes - MARGIN, dtype=np.float64)
            weights *= weights
            weights *= -2.0 * SPACING**2 / math.log(2.0)
            exp2_in_place(weights.ravel())
            found.append(weights)
        return found
