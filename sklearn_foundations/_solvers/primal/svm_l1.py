"""The squared hinge with the L1 penalty, and its duality gap.

primal:  minimise ‖w‖₁ + Σ cost · max(0, 1 − y w·x)²
dual:    maximise Σ (yβ − β² / (4 cost))  subject to  |Σ βx| ≤ 1 in each column
"""

from collections.abc import Iterator

import numpy as np

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._native.lasso import MAX_STALLS, least_subgradient
from sklearn_foundations._native.linear_svm import dual_terms
from sklearn_foundations._native.svm_l1 import L1Problem, L1Progress, is_worth_certifying, l1_steps
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LassoPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso import Penalty, Terms
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution
from sklearn_foundations._solvers.primal.proximal_newton import proximal_newton
from sklearn_foundations._solvers.primal.tracking import spend_steps, steps_per_call

#: The start and the points after it: the weights, their objective, and the least subgradient's largest entry.
Steps = Iterator[tuple[Vector, float, float]]


def solve_l1(
    problem: LinearProblem, plan: LassoPlan, start: Vector, goal: Goal, budget: Budget
) -> LinearSolution:
    if start.any() and not l1_solution_at(problem, start).primal < problem.costs.sum():
        start = np.zeros_like(start)
    if plan.is_compiled:
        steps = _compiled_steps(problem, plan, start, goal, budget)
    else:
        steps = _steps(problem, plan, start, budget)
    for weights, objective, violation in steps:
        norm = float(problem.penalties @ np.abs(weights))
        budget.on_weights(weights, None, objective, violation * norm or objective)
        if not budget.left:
            break
        if is_worth_certifying(objective, violation, norm, goal.relative_gap):
            solution = l1_solution_at(problem, weights, violation)
            if goal.is_met_by(solution):
                return solution
    return l1_solution_at(problem, weights, violation)


def _steps(problem: LinearProblem, plan: LassoPlan, start: Vector, budget: Budget) -> Steps:
    def loss(scores: Matrix) -> Terms:
        residuals = problem.loss.targets - scores[0]
        beta = problem.multipliers_at(residuals)
        curvatures = 2.0 * problem.costs * (beta != 0.0)
        return Terms(0.5 * float(beta @ residuals), -beta[None], curvatures[None])

    penalty = Penalty(problem.penalties, np.zeros_like(start))
    for iterate in proximal_newton(problem.design, loss, penalty, plan, start[None], budget):
        yield iterate.weights[0], iterate.objective, iterate.violation
        budget.spend()


def _compiled_steps(
    problem: LinearProblem, plan: LassoPlan, start: Vector, goal: Goal, budget: Budget
) -> Steps:
    """Take many steps to a call. On a small table, Python would take most of the time."""
    design = problem.design
    compiled = L1Problem(design.rows, design.transposed.rows, design.x0, problem.loss, problem.penalties)
    weights = start.copy()
    given = compiled, plan.limits(design), weights, problem.residuals(weights)
    strength = 1.0 if start.any() else np.inf
    progress = L1Progress(np.inf, np.inf, strength, n_stalls=0, has_swept=False, has_used_hessian=False)
    budget.record(Method.COMPILED_STEPS)
    most_steps = 0
    while progress.n_stalls <= MAX_STALLS:
        progress, n_steps = l1_steps(*given, progress, goal.tolerance.relative_gap, most_steps)
        if progress.has_swept:
            budget.record(Method.LASSO_BY_COLUMNS)
        if progress.has_used_hessian:
            budget.record(Method.LASSO_BY_HESSIAN)
        spend_steps(budget, n_steps)
        yield weights, progress.objective, progress.violation
        most_steps = steps_per_call(budget)


def l1_solution_at(problem: LinearProblem, weights: Vector, violation: float | None = None) -> LinearSolution:
    residuals = problem.residuals(weights)
    slopes = problem.multipliers_at(residuals)
    primal = 0.5 * float(slopes @ residuals) + float(problem.penalties @ np.abs(weights))
    if violation is None:
        gradient = -problem.design.combine(slopes)
        violation = float(np.abs(least_subgradient(gradient, weights, problem.penalties)).max())
    beta = problem.balanced(slopes)
    beta /= max(np.abs(problem.penalties * problem.design.combine(beta)).max(), 1.0)
    return LinearSolution(weights, beta, primal, dual_terms(problem.loss, beta), violation)
