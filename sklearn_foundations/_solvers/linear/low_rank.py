"""Interior points for K = XXᵀ with d features. By the Woodbury identity, a step costs O(nd²)."""

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._solvers.interior_point.central_path import solve_by_interior_points
from sklearn_foundations._solvers.interior_point.newton import DenseHessian, Hessian, Inverse
from sklearn_foundations._solvers.problem import Budget, DualProblem, Point


def interior_points_on_features(problem: DualProblem, start: Point, tol: float, budget: Budget) -> Point:
    hessian = LowRankHessian(problem.matrix, problem.rows, problem.diagonal)
    found = solve_by_interior_points(hessian, start, tol, budget)
    return found if found.gain_over(start) > 0.0 else start


class LowRankHessian:
    def __init__(self, matrix: KernelMatrix, rows: Indices, diagonal: Vector) -> None:
        self._matrix = matrix
        self._rows = rows
        self._features = matrix.features(rows)
        self.diagonal = diagonal

    def times(self, vector: Vector) -> Vector:
        return self._features.times(self._features.combine(vector))

    def take(self, positions: Indices) -> Hessian:
        rows = self._rows[positions]
        if len(rows) <= 2 * (self._matrix.traits.n_features or 0):
            return DenseHessian(self._matrix.block(rows, rows))
        return LowRankHessian(self._matrix, rows, self.diagonal[positions])

    def shifted_inverse(self, shift: Vector) -> Inverse:
        features = self._features
        core = features.scatter(1.0 / shift)
        inverse = DenseHessian(core).shifted_inverse(np.ones(len(core)))
        return lambda vector: (vector - features.times(inverse(features.combine(vector / shift)))) / shift
