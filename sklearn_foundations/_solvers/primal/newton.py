"""Newton's method for the linear SVM, with an exact line search.

The squared loss is piecewise quadratic, so the method ends once it has found the right pieces (Keerthi and
DeCoste, 2005). The hinge has a corner. The method of multipliers replaces it by a parabola, whose width is
the *smoothing*; minimises that; and moves each row's target by its last β, which undoes the smoothing's bias.
Then it repeats with less smoothing, which need not reach zero. A large C smooths the squared loss too.
"""

from collections.abc import Iterator

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._native import linear_newton as native
from sklearn_foundations._native.linear_newton import Iterate, RunningHessian, Smoothing
from sklearn_foundations._native.linear_svm import Measures
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.newton_step import PrimalHessian
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution
from sklearn_foundations._solvers.primal.tracking import spend_steps, steps_per_call


def newton(
    problem: LinearProblem, plan: LinearPlan, weights: Vector, beta: Vector, goal: Goal, budget: Budget
) -> LinearSolution:
    """Go on from these points until the goal is met, or rounding errors stop the descent."""
    point = _iterate_at(problem, weights)
    smoothing = native.first_smoothing(problem.loss, point, beta, float(plan.least_smoothing))
    if plan.is_compiled:
        steps = _compiled_steps(problem, point, smoothing, goal, budget)
    else:
        steps = _steps(problem, PrimalHessian(problem, plan, budget), point, smoothing, goal, budget)
    for found in steps:
        budget.on_weights(point.weights, point.beta, found.primal, found.gap + found.weights_gap)
        if not budget.left:
            break
        if goal.may_be_met(found):
            solution = problem.solution_at(point.weights, problem.residuals(point.weights), point.beta)
            if goal.is_met_by(solution):
                return solution
    return problem.solution_at(point.weights, problem.residuals(point.weights), point.beta)


def _iterate_at(problem: LinearProblem, weights: Vector) -> Iterate:
    n_rows = problem.design.n_rows
    return Iterate(
        weights=weights.copy(),
        combined=np.zeros(len(weights)),
        gradient=np.empty(len(weights)),
        residuals=problem.residuals(weights),
        moved=np.empty(n_rows),
        beta=np.zeros(n_rows),
        curvatures=np.empty(n_rows),
        multipliers=np.empty(n_rows),
    )


def _steps(
    problem: LinearProblem,
    hessian: PrimalHessian,
    point: Iterate,
    smoothing: Smoothing,
    goal: Goal,
    budget: Budget,
) -> Iterator[Measures]:
    """Move the point, and yield its measures at the start and after each move."""
    design = problem.design
    loss = problem.loss
    while True:
        changes = native.update_slopes(loss, point, smoothing)
        found = native.measure(loss, problem.penalties, point, design.combine(changes))
        yield found
        if native.is_stuck(smoothing, found):
            return
        if native.are_targets_due(smoothing, found, goal.tolerance):
            smoothing = native.move_targets(loss, point, smoothing)
            continue
        budget.spend()
        step = hessian.step(point.curvatures, native.total_smoothing(loss, smoothing.added), point.gradient)
        smoothing = native.take_step(
            loss, problem.penalties, point, smoothing, found, step, design.times(step)
        )


def _compiled_steps(
    problem: LinearProblem, point: Iterate, smoothing: Smoothing, goal: Goal, budget: Budget
) -> Iterator[Measures]:
    """Make the moves of `_steps`, many to a call. On a small table, Python would take most of the time."""
    design = problem.design
    hessian = RunningHessian(np.zeros(design.n_rows), np.zeros((design.width,) * 2), np.zeros(design.width))
    given = design.rows, design.x0, problem.loss, problem.penalties, hessian, point
    budget.record(Method.NEWTON_BY_COLUMNS)
    budget.record(Method.COMPILED_STEPS)
    most_steps = 0
    while True:
        smoothing, found, n_steps = native.newton_steps(*given, smoothing, goal.tolerance, most_steps)
        spend_steps(budget, n_steps)
        yield found
        if native.is_stuck(smoothing, found):
            return
        most_steps = steps_per_call(budget)
