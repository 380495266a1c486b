"""The Newton step of the linear SVM: (penalties + XᵀDX) step = −gradient, where few rows may have a D."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._linalg.inverses import inverse_diagonal, shifted_factor, solve_factored
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations._native.linear_newton import step_without_curvature
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.problem import LinearProblem

#: Conjugate gradients stop at this share of the gradient, or after so many steps.
CG_SHARE = 0.1
MAX_CG_STEPS = 250


class PrimalHessian:
    def __init__(self, problem: LinearProblem, plan: LinearPlan, budget: Budget) -> None:
        self._design = problem.design
        self._penalties = problem.penalties
        self._plan = plan
        self._budget = budget
        #: The curvatures when `_by_columns` last ran.
        self._curvatures: Vector | None = None

    def step(self, curvatures: Vector, smoothing: float, gradient: Vector) -> Vector:
        """D is `curvatures` over `smoothing`."""
        n_curved = int(np.count_nonzero(curvatures != 0.0))
        if n_curved == 0:
            return step_without_curvature(self._penalties, smoothing, gradient)
        method = self._plan.newton_method(self._design, n_curved)
        self._budget.record(method)
        if method is Method.NEWTON_BY_COLUMNS:
            return self._by_columns(curvatures, n_curved, smoothing, gradient)
        if method is Method.NEWTON_BY_ITERATION and 2 * n_curved > len(curvatures):
            return self._by_iteration(self._design, curvatures / smoothing, gradient)
        members = np.flatnonzero(curvatures != 0.0)
        solve = self._by_rows if method is Method.NEWTON_BY_ROWS else self._by_iteration
        return solve(self._design.take(members), curvatures[members] / smoothing, gradient)

    def _by_columns(self, curvatures: Vector, n_curved: int, smoothing: float, gradient: Vector) -> Vector:
        """Factorise the Hessian. From one step to the next, only the rows that enter or leave change it."""
        if self._curvatures is None or np.count_nonzero(curvatures != self._curvatures) > n_curved:
            self._scatter: Matrix = self._design.scatter(curvatures)
            self._peak = np.zeros(len(gradient))
        else:
            self._scatter += self._design.scatter(curvatures - self._curvatures)
        self._curvatures = curvatures.copy()
        # A running sum keeps the rounding errors of the largest values that it has had.
        self._peak = np.maximum(self._peak, self._scatter.diagonal())
        factor = shifted_factor(self._scatter, smoothing * self._penalties, self._peak)
        return solve_factored(factor, -smoothing * gradient)

    def _by_rows(self, curved: DesignMatrix, curvatures: Vector, gradient: Vector) -> Vector:
        """By the Woodbury identity, factorise a matrix with a row for each curved row instead."""
        table = curved.table
        rows = np.arange(curved.n_rows)
        gram = InvertedIndex(table).dots(table, rows) if curved.is_sparse else table @ table.T
        sides = np.column_stack([table @ gradient[:-1], np.full(curved.n_rows, curved.x0)])
        own, response = solve_factored(shifted_factor(gram, 1.0 / curvatures, gram.diagonal()), sides).T
        shift = (curved.x0 * own.sum() - gradient[-1]) / (self._penalties[-1] + curved.x0 * response.sum())
        return np.append(table.T @ (own - shift * response) - gradient[:-1], shift)

    def _by_iteration(self, curved: DesignMatrix, curvatures: Vector, gradient: Vector) -> Vector:
        def multiply(vector: Vector) -> Vector:
            curved.workers.stop_if_abandoned()
            return self._penalties * vector + curved.combine(curvatures * curved.times(vector))

        precondition = inverse_diagonal(curved.moments(curvatures), curved.x0, self._penalties)
        hessian = LinearOperator((curved.width, curved.width), multiply, dtype=float)
        inverse = LinearOperator(hessian.shape, precondition, dtype=float)
        return cg(hessian, -gradient, rtol=CG_SHARE, maxiter=MAX_CG_STEPS, M=inverse)[0]
