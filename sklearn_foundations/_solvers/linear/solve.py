"""The way in to the linear SVM's methods: from weights for the estimators, or from β for a linear kernel."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._solvers import linear_strategy
from sklearn_foundations._solvers.kkt import KKTState, violation
from sklearn_foundations._solvers.linear.coordinate_descent import descend_by_coordinates
from sklearn_foundations._solvers.linear.newton import newton
from sklearn_foundations._solvers.linear.problem import (
    Goal,
    LinearProblem,
    LinearSolution,
    Loss,
    certify,
    dual_terms,
    measure,
    multipliers_at,
    per_cost,
)
from sklearn_foundations._solvers.problem import Budget, DualProblem, Method, Point

#: The relative gap that a linear kernel aims for, besides its tol.
KERNEL_GAP = 1e-6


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


def solve_on_features(problem: DualProblem, start: Point, tol: float, budget: Budget) -> Point:
    """Return a point that is no worse than `start`, with its exact residual. The one sum must be Σβ = 0."""
    features = replace(problem.matrix.features(problem.rows), x0=1.0)
    linear = LinearProblem(features, problem.linear_term, Loss(start.lower, start.upper), True)
    n = len(start.beta)
    stiffness = float(linear.costs @ problem.diagonal) / n
    plan = linear_strategy.linear_plan(
        n, features.width, features.entries, stiffness, False, features.has_rows
    )
    weights = features.combine(start.beta)
    weights[-1] = KKTState.of(start).intercepts[0]

    def point_at(beta: Vector) -> Point:
        return start.moved_to(beta, linear.residuals(np.append(features.combine(beta)[:-1], 0.0)))

    goal = Goal(KERNEL_GAP, 0.25 * tol, lambda beta: violation(point_at(beta)) <= tol)
    found = point_at(solve_linear(linear, plan, np.arange(n), weights, start.beta, goal, budget).beta)
    return found if found.gain_over(start) > 0.0 else start
