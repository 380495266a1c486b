"""The way in to the linear SVM's methods: from weights for the estimators, or from β for a linear kernel."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.coordinate_descent import descend_by_coordinates
from sklearn_foundations._solvers.primal.newton import newton
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution


def solve_linear(
    problem: LinearProblem,
    plan: LinearPlan,
    order: Indices,
    weights: Vector,
    beta: Vector,
    goal: Goal,
    budget: Budget,
) -> LinearSolution:
    """Follow the plan from these points. Coordinate descent visits the rows in `order`, shuffled."""
    if not plan.rounds:
        return newton(problem, plan, weights, beta, goal, budget)
    budget.record(Method.COORDINATE_DESCENT)
    found = descend_by_coordinates(problem, plan, order, weights[-1], beta, goal, budget.part(plan.rounds))
    if goal.is_met_by(found) or not budget.left:
        return found
    return newton(problem, plan, found.weights, found.beta, goal, budget)


def starting_points(
    problem: LinearProblem, weights: Vector, last_beta: Vector | None
) -> tuple[Vector, Vector]:
    """Return these weights, unless zero is better, and the best β that they or an earlier β suggest."""
    loss = problem.loss
    zeros = np.zeros_like(loss.targets)
    if not weights.any():
        return weights, zeros
    residuals = problem.residuals(weights)
    betas = [problem.multipliers_at(residuals)]
    # Under the hinge, the weights do not tell the β of a row on the margin.
    if last_beta is not None and last_beta.shape == zeros.shape and not loss.is_squared:
        beta = np.where(np.where(last_beta > 0.0, loss.upper, loss.lower) == 0.0, 0.0, last_beta)
        # As it was; or in proportion to C, which keeps the bounded variables at their bounds.
        scaled = beta / (np.abs(problem.per_cost(beta)).max() or 1.0)
        betas += [np.clip(one, loss.lower, loss.upper) for one in (beta, scaled)]
    found = max((problem.solution_at(weights, residuals, beta) for beta in betas), key=lambda one: one.dual)
    if not found.primal < problem.measure(0.0 * weights, loss.targets, zeros).primal:
        return 0.0 * weights, zeros
    # Along the multiples of this β the dual is a parabola through zero, so take its highest point.
    slope = replace(problem, loss=loss._replace(is_squared=False)).dual_terms(found.beta)
    return weights, found.beta * min(max(0.5 * slope / (slope - found.dual or 1.0), 0.0), 1.0)
