"""The squared hinge with the L1 penalty, and its duality gap.

primal:  minimise ‖w‖₁ + Σ cost · max(0, 1 − y w·x)²
dual:    maximise Σ (yβ − β² / (4 cost))  subject to  |Σ βx| ≤ 1 in each column
"""

import numpy as np

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._plan.primal import LassoPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso import Penalty, Terms, least_subgradient
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution
from sklearn_foundations._solvers.primal.proximal_newton import proximal_newton


def solve_l1(
    problem: LinearProblem, plan: LassoPlan, weights: Vector, goal: Goal, budget: Budget
) -> LinearSolution:
    penalty = Penalty(problem.penalties, np.zeros_like(weights))

    def loss(scores: Matrix) -> Terms:
        residuals = problem.loss.targets - scores[0]
        beta = problem.multipliers_at(residuals)
        curvatures = 2.0 * problem.costs * (beta != 0.0)
        return Terms(0.5 * float(beta @ residuals), -beta[None], curvatures[None])

    if not loss(problem.design.times(weights[None])).loss + penalty.of(weights) < problem.costs.sum():
        weights = np.zeros_like(weights)
    for iterate in proximal_newton(problem.design, loss, penalty, plan, weights[None], budget):
        # The gap is about the violation times ‖w‖₁, or a little less.
        gap = iterate.violation * penalty.of(iterate.weights)
        budget.on_weights(iterate.weights[0], None, iterate.objective, gap or iterate.objective)
        if not budget.left:
            break
        if gap <= 3.0 * goal.relative_gap * iterate.objective:
            solution = l1_solution_at(problem, iterate.weights[0], iterate.violation)
            if goal.is_met_by(solution):
                return solution
        budget.spend()
    return l1_solution_at(problem, iterate.weights[0], iterate.violation)


def l1_solution_at(problem: LinearProblem, weights: Vector, violation: float | None = None) -> LinearSolution:
    residuals = problem.residuals(weights)
    slopes = problem.multipliers_at(residuals)
    primal = 0.5 * float(slopes @ residuals) + float(problem.penalties @ np.abs(weights))
    if violation is None:
        gradient = -problem.design.combine(slopes)
        violation = float(np.abs(least_subgradient(gradient, weights, problem.penalties)).max())
    beta = problem.balanced(slopes)
    beta /= max(np.abs(problem.penalties * problem.design.combine(beta)).max(), 1.0)
    return LinearSolution(weights, beta, primal, problem.dual_terms(beta), violation)
