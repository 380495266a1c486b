"""The methods for a linear kernel, K = XXᵀ, that work on the d features of X."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._native.linear_svm import Loss
from sklearn_foundations._plan.primal import linear_kernel_plan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.interior_point.central_path import solve_by_interior_points
from sklearn_foundations._solvers.dual.interior_point.newton import DenseHessian, Hessian, Inverse
from sklearn_foundations._solvers.dual.kkt import KKTState, violation
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem
from sklearn_foundations._solvers.primal.solve import solve_linear

#: The relative gap that a linear kernel aims for, besides its tol.
KERNEL_GAP = 1e-6


def solve_on_features(problem: DualProblem, start: Point, tol: float, budget: Budget) -> Point:
    """Return a point that is no worse than `start`, with its exact residual. The one sum must be Σβ = 0."""
    assert problem.features
    features = replace(problem.features(problem.rows), x0=1.0)
    linear = LinearProblem(features, Loss(problem.linear_term, start.lower, start.upper), True)
    n = len(start.beta)
    stiffness = float(linear.costs @ problem.diagonal) / n
    plan = linear_kernel_plan(n, features.width, features.entries, stiffness)
    weights = features.combine(start.beta)
    weights[-1] = KKTState.of(start).intercepts[0]

    def point_at(beta: Vector) -> Point:
        return start.moved_to(beta, linear.residuals(np.append(features.combine(beta)[:-1], 0.0)))

    goal = Goal(KERNEL_GAP, 0.25 * tol, lambda beta: violation(point_at(beta)) <= tol)
    found = point_at(solve_linear(linear, plan, np.arange(n), weights, start.beta, goal, budget).beta)
    return found if found.gain_over(start) > 0.0 else start


def interior_points_on_features(problem: DualProblem, start: Point, tol: float, budget: Budget) -> Point:
    hessian = LowRankHessian(problem)
    found = solve_by_interior_points(hessian, start, tol, budget)
    return found if found.gain_over(start) > 0.0 else start


class LowRankHessian:
    """By the Woodbury identity, a step of interior points costs O(nd²)."""

    def __init__(self, problem: DualProblem) -> None:
        assert problem.features
        self._problem = problem
        self._features = problem.features(problem.rows)
        self.diagonal = problem.diagonal

    def times(self, vector: Vector) -> Vector:
        return self._features.times(self._features.combine(vector))

    def take(self, positions: Indices) -> Hessian:
        part = self._problem.part(positions)
        if len(positions) < 2 * self._features.width:
            return DenseHessian(part.matrix.block(part.rows, part.rows))
        return LowRankHessian(part)

    def shifted_inverse(self, shift: Vector) -> Inverse:
        features = self._features
        core = features.scatter(1.0 / shift)
        inverse = DenseHessian(core).shifted_inverse(np.ones(len(core)))
        return lambda vector: (vector - features.times(inverse(features.combine(vector / shift)))) / shift
