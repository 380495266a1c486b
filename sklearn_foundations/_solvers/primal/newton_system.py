"""The Newton step of the linear SVM: (penalties + XᵀDX) step = −gradient, where few rows may have a D."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator, cg

from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import newton_method
from sklearn_foundations._solvers.budget import Budget

#: Conjugate gradients stop at this share of the gradient, or after so many steps.
CG_SHARE, MAX_CG_STEPS = 0.1, 250


class NewtonSystem:
    def __init__(self, features: Features, penalties: Vector, budget: Budget) -> None:
        self._features, self._penalties, self._budget = features, penalties, budget
        #: The last XᵀDX, without the width; its D; and the greatest diagonal that it has had.
        self._scatter: Matrix | None = None
        self._curvatures = self._peak = np.zeros(0)

    def step(self, curvatures: Vector, width: float, gradient: Vector) -> Vector:
        """D is `curvatures` over `width`."""
        n_curved = int(np.count_nonzero(curvatures != 0.0))
        if n_curved == 0:
            return self._without_curvature(width, gradient)
        method = newton_method(n_curved, self._features.width, self._features.entries)
        self._budget.record(method)
        if method is Method.NEWTON_BY_COLUMNS:
            return self._by_columns(curvatures, n_curved, width, gradient)
        members = np.flatnonzero(curvatures != 0.0)
        if method is Method.NEWTON_BY_ROWS:
            return self._by_rows(self._features.take(members), curvatures[members] / width, gradient)
        if 2 * n_curved > len(curvatures):
            return self._by_iteration(self._features, curvatures / width, gradient)
        return self._by_iteration(self._features.take(members), curvatures[members] / width, gradient)

    def _without_curvature(self, width: float, gradient: Vector) -> Vector:
        """The objective is then linear in a free intercept, which so needs a line search of its own."""
        by_weights, by_intercept = -self._penalties * gradient, np.zeros_like(gradient)
        by_intercept[-1] = -width * np.sign(gradient[-1]) * (1.0 - self._penalties[-1])
        return min(by_weights, by_intercept, key=gradient.dot)

    def _by_columns(self, curvatures: Vector, n_curved: int, width: float, gradient: Vector) -> Vector:
        """Factorise the Hessian. From one step to the next, only the rows that enter or leave change it."""
        if self._scatter is None or np.count_nonzero(curvatures != self._curvatures) > n_curved:
            self._scatter, self._peak = self._features.scatter(curvatures), np.zeros(len(gradient))
        else:
            self._scatter += self._features.scatter(curvatures - self._curvatures)
        self._curvatures, self._peak = curvatures.copy(), np.maximum(self._peak, self._scatter.diagonal())
        return solve_shifted(self._scatter, width * self._penalties, self._peak, -width * gradient)

    def _by_rows(self, curved: Features, curvatures: Vector, gradient: Vector) -> Vector:
        """By the Woodbury identity, factorise a matrix with a row for each curved row instead."""
        table, x0 = curved.table, curved.x0
        pull = table @ gradient[:-1]
        gram = InvertedIndex(table).dots(table, np.arange(len(pull))) if issparse(table) else table @ table.T
        sides = np.column_stack([pull, np.full(len(pull), x0)])
        own, response = solve_shifted(gram, 1.0 / curvatures, gram.diagonal(), sides).T
        shift = (x0 * own.sum() - gradient[-1]) / (self._penalties[-1] + x0 * response.sum())
        return np.append(table.T @ (own - shift * response) - gradient[:-1], shift)

    def _by_iteration(self, curved: Features, curvatures: Vector, gradient: Vector) -> Vector:
        """Take conjugate gradients, preconditioned by the diagonal that centred features would have."""
        sums, squares = curved.moments(curvatures)
        means = np.append(sums[:-1] * curved.x0 / (squares[-1] + self._penalties[-1]), 0.0)
        diagonal = self._penalties + np.maximum(squares - sums * curved.x0 * means, EPSILON * squares)

        def multiply(vector: Vector) -> Vector:
            curved.workers.stop_if_abandoned()
            return self._penalties * vector + curved.combine(curvatures * curved.times(vector))

        def precondition(vector: Vector) -> Vector:
            result = (vector - vector[-1] * means) / diagonal
            result[-1] -= result @ means
            return result

        shape = (curved.width, curved.width)
        hessian, inverse = (LinearOperator(shape, one, dtype=float) for one in (multiply, precondition))
        return cg(hessian, -gradient, rtol=CG_SHARE, maxiter=MAX_CG_STEPS, M=inverse)[0]


def solve_shifted(matrix: Matrix, shift: Vector, sizes: Vector, sides: Matrix) -> Matrix:
    return dpotrs(shifted_factor(matrix, shift, sizes).T, sides, lower=True)[0]


def shifted_factor(matrix: Matrix, shift: Vector, sizes: Vector) -> Matrix:
    """Return R, in the upper triangle, with RᵀR = matrix + diag(shift). `sizes` scale the rounding errors."""
    for damping in (16.0 * EPSILON, 1e-12, 1e-8, 1e-4):
        shifted = matrix.copy()
        shifted.flat[:: len(shifted) + 1] += shift + damping * sizes
        # The transpose is in LAPACK's order, which saves a copy.
        factor, failure = dpotrf(shifted.T, lower=True, overwrite_a=True, clean=False)
        if not failure:
            return factor.T
    return np.diag(np.sqrt(shift + sizes))
