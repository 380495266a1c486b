"""Dual coordinate descent (Hsieh and others, 2008), for many features or a small C.

With w = Σ β x at hand, one variable's residual and its step each cost one pass over its row. A step of a
single variable changes Σβ. Under a free intercept that is restored by the method of multipliers: the
objective gains intercept · Σβ + ½ augmentation · (Σβ)², and a sweep adds augmentation · Σβ to the intercept.
"""

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._native.linear_svm import HELD_SHARE, StepSizes, active_rows, sweep_rows
from sklearn_foundations._plan.primal import LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution

#: The augmentation is this share of a row's mean squared length.
AUGMENTATION_SHARE = 0.03
#: Under the squared loss, it is also enough for a sweep to cut the intercept's error by this factor.
INTERCEPT_PROGRESS = 10.0
HINGE_SOFTNESS = 0.5
#: A round sweeps the active rows until their gap is this share of what it was, or for so many whole sweeps.
ROUND_SHARE = 0.01
SWEEPS_PER_ROUND = 10
#: A sweep sees each row before its step, so it overstates the gap that it leaves by about this factor.
OVERSTATEMENT = 3.0
#: Where one round is not enough, steps that are this many times too long save a fifth of the sweeps.
OVER_RELAXATION = 1.3


def descend_by_coordinates(
    problem: LinearProblem,
    plan: LinearPlan,
    order: Indices,
    intercept: float,
    beta: Vector,
    goal: Goal,
    budget: Budget,
) -> LinearSolution:
    """Go on from β until the goal is met, or the gap falls too slowly. `order` lists the rows with a cost."""
    design = problem.design
    beta = beta.copy()
    weights = design.combine(beta)
    sizes = StepSizes(design.squared_lengths, design.x0**2, problem.is_intercept_free)
    if problem.is_intercept_free:
        total_cost = float(problem.costs.sum())
        weights[-1] = intercept if beta.any() else problem.loss.targets @ problem.costs / total_cost
        spread = float(problem.costs @ np.abs(problem.residuals(weights))) / total_cost
        softness = (0.5 if problem.loss.is_squared else HINGE_SOFTNESS * spread) / total_cost
        typical = float(design.squared_lengths[order].sum()) / len(order) or 1.0
        sizes = sizes._replace(augmentation=AUGMENTATION_SHARE * typical + INTERCEPT_PROGRESS * softness)
    gaps = [np.inf] * 3
    while True:
        residuals = problem.residuals(weights)
        found = problem.measure(weights, residuals, beta)
        budget.on_weights(weights, beta, found.primal, found.gap)
        # The gap moves unevenly, so its progress is judged over three rounds.
        is_over = not (budget.left and 0.0 < found.gap * plan.least_progress**3 <= gaps[-3])
        is_over |= np.count_nonzero(beta) > plan.most_support
        if is_over or goal.may_be_met(found):
            solution = problem.solution_at(weights, residuals, beta)
            if is_over or goal.is_met_by(solution):
                return solution
        budget.spend()
        gaps.append(found.gap if beta.any() else np.inf)
        aim = ROUND_SHARE * found.gap
        if found.violation <= goal.violation:
            aim = max(aim, min(OVERSTATEMENT * goal.allowed_gap(found.primal), 0.3 * found.gap))
        margin = found.violation
        active = active_rows(problem.loss, residuals, beta, order, HELD_SHARE * margin)
        is_trial = plan.most_support < np.inf and budget.used == 1
        n_visits = (1 if is_trial else SWEEPS_PER_ROUND) * len(order)
        while n_visits > 0 and len(active):
            point = beta, weights, float(beta.sum()) * problem.is_intercept_free
            at_once = min(n_visits, design.rows_per_call)
            n_left, margin = sweep_rows(design.rows, problem.loss, sizes, point, active, margin, aim, at_once)
            n_visits -= max(at_once, len(active))
            active = active[:n_left]
            design.workers.stop_if_abandoned()
            if budget.is_over():
                break
        sizes = sizes._replace(relaxation=OVER_RELAXATION)
