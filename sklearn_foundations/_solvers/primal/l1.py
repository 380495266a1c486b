"""The squared hinge with the L1 penalty, and its duality gap.

primal:  minimise ‖w‖₁ + Σ cost · max(0, 1 − y w·x)²
dual:    maximise Σ (yβ − β² / (4 cost))  subject to  |Σ βx| ≤ 1 in each column
"""

import numpy as np

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso import Terms, scores_of
from sklearn_foundations._solvers.primal.problem import (
    Goal,
    LinearProblem,
    LinearSolution,
    balanced,
    dual_terms,
    multipliers_at,
)
from sklearn_foundations._solvers.primal.proximal_newton import Penalty, ProximalIterate, proximal_newton


def solve_l1(problem: LinearProblem, weights: Vector, goal: Goal, budget: Budget) -> LinearSolution:
    def loss(scores: Matrix) -> Terms:
        residuals = problem.targets - scores[0]
        beta = multipliers_at(problem.loss, residuals)
        curvatures = 2.0 * problem.costs * (beta != 0.0)
        return Terms(0.5 * float(beta @ residuals), -beta[None], curvatures[None])

    penalty = Penalty(problem.penalties, np.zeros_like(weights))
    if (
        weights.any()
        and not loss(scores_of(problem.features, weights[None])).loss + penalty.of(weights)
        < problem.costs.sum()
    ):
        weights = np.zeros_like(weights)
    for iterate in proximal_newton(problem.features, loss, penalty, weights[None], budget):
        if not budget.left:
            break
        # The gap is about the violation times ‖w‖₁, or a little less.
        rough_gap = iterate.violation * penalty.of(iterate.weights)
        is_near = rough_gap <= 3.0 * goal.relative_gap * iterate.objective
        if is_near and goal.is_met_by(solution := _certify(problem, penalty, iterate)):
            return solution
        budget.spend()
    return _certify(problem, penalty, iterate)


def _certify(problem: LinearProblem, penalty: Penalty, iterate: ProximalIterate) -> LinearSolution:
    residuals = problem.residuals(iterate.weights[0])
    beta = multipliers_at(problem.loss, residuals)
    primal = penalty.of(iterate.weights) + 0.5 * float(beta @ residuals)
    beta = balanced(problem, beta) if problem.is_intercept_free else beta
    beta = beta / max(np.abs(problem.penalties * problem.features.combine(beta)).max(), 1.0)
    return LinearSolution(iterate.weights[0], beta, primal, dual_terms(problem, beta), iterate.violation)
