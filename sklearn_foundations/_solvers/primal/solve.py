"""The way in to the linear SVM's methods: from weights for the estimators, or from β for a linear kernel."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._plan import primal as linear_strategy
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.coordinate_descent import descend_by_coordinates
from sklearn_foundations._solvers.primal.newton import newton
from sklearn_foundations._solvers.primal.problem import (
    Goal,
    LinearProblem,
    LinearSolution,
    certify,
    dual_terms,
    measure,
    multipliers_at,
    per_cost,
)


def solve_linear(
    problem: LinearProblem,
    plan: linear_strategy.LinearPlan,
    order: Indices,
    weights: Vector,
    beta: Vector,
    goal: Goal,
    budget: Budget,
) -> LinearSolution:
    """Follow the plan from these points. Coordinate descent visits the rows in `order`, shuffled."""
    if plan.rounds:
        budget.record(Method.COORDINATE_DESCENT)
        found = descend_by_coordinates(
            problem, order, weights[-1], beta, plan.least_progress, goal, budget.part(plan.rounds)
        )
        if goal.is_met_by(found) or not budget.left:
            return found
        weights, beta = found.weights, found.beta
    return newton(problem, weights, beta, plan.least_width, goal, budget)


def starting_points(
    problem: LinearProblem, weights: Vector, last_beta: Vector | None
) -> tuple[Vector, Vector]:
    """Return these weights, unless zero is better, and the best β that they or an earlier β suggest."""
    loss, zeros = problem.loss, np.zeros_like(problem.targets)
    if not weights.any():
        return weights, zeros
    residuals = problem.residuals(weights)
    betas = [multipliers_at(loss, residuals)]
    # Under the hinge, the weights do not tell the β of a row on the margin.
    if last_beta is not None and last_beta.shape == zeros.shape and not loss.is_squared:
        beta = np.where(np.where(last_beta > 0.0, loss.upper, loss.lower) == 0.0, 0.0, last_beta)
        # As it was; or in proportion to C, which keeps the bounded variables at their bounds.
        factors = 1.0, 1.0 / (np.abs(per_cost(problem, beta)).max() or 1.0)
        betas += [np.clip(factor * beta, loss.lower, loss.upper) for factor in factors]
    found = max((certify(problem, weights, beta, residuals) for beta in betas), key=lambda one: one.dual)
    if not found.primal < measure(loss, problem.targets, zeros)[0]:
        return 0.0 * weights, zeros
    # Along this ray the dual is a parabola through zero.
    slope = dual_terms(replace(problem, loss=loss._replace(is_squared=False)), found.beta)
    return weights, found.beta * min(max(0.5 * slope / (slope - found.dual or 1.0), 0.0), 1.0)
