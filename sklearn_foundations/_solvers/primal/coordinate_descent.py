"""Dual coordinate descent (Hsieh and others, 2008), for many features, few support vectors or a small C.

With w = Σ β x at hand, one variable's residual and its step each cost one pass over its row. A step of a
single variable changes Σβ. Under a free intercept that is restored by the method of multipliers: the
objective gains intercept · Σβ + ½ augmentation · (Σβ)², and a sweep adds augmentation · Σβ to the intercept.
"""

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._native.linear_svm import HELD_SHARE, Measures, StepSizes, active_rows, sweep_rows
from sklearn_foundations._plan.primal import SWEEPS_PER_ROUND, LinearPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.free_rows import descend_on_free_rows
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution

#: The augmentation is this share of a row's mean squared length.
AUGMENTATION_SHARE = 0.03
#: Where C is small, it is also enough for a sweep to cut the intercept's error by about this factor.
INTERCEPT_PROGRESS = 10.0
#: A round sweeps the active rows until their gap is this share of what it was.
ROUND_SHARE = 0.01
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
    beta = beta.copy()
    weights, sizes = _start(problem, order, intercept, beta)
    # The gap after each round of sweeps. It moves unevenly, so its progress is judged over three.
    gaps = [np.inf] * 3
    is_swept = False
    while True:
        residuals = problem.residuals(weights)
        found = problem.measure(weights, residuals, beta)
        budget.on_weights(weights, beta, found.primal, found.gap)
        is_stalled = is_swept and not found.gap * plan.least_progress**3 <= gaps[-3]
        has_failed_trial = is_swept and np.count_nonzero(beta) > plan.most_support
        is_over = is_stalled or has_failed_trial or not (budget.left and found.gap > 0.0)
        if is_over or goal.may_be_met(found):
            solution = problem.solution_at(weights, residuals, beta)
            if is_over or goal.is_met_by(solution):
                return solution
        budget.spend()
        if is_swept:
            allowed_gap = goal.allowed_gap(found.primal)
            is_slow = plan.are_sweeps_slow(gaps[-1], found.gap, allowed_gap)
            gaps.append(found.gap)
            if is_slow and descend_on_free_rows(problem, order, beta, weights, goal, budget):
                is_swept = False
                continue
            sizes = sizes._replace(relaxation=OVER_RELAXATION)
        n_sweeps = 1 if plan.is_trial and budget.used == 1 else SWEEPS_PER_ROUND
        active = active_rows(problem.loss, residuals, beta, order, HELD_SHARE * found.violation)
        aim = _aim(found, goal)
        _sweep(problem, sizes, beta, weights, active, found.violation, aim, n_sweeps * len(order), budget)
        is_swept = True


def _start(
    problem: LinearProblem, order: Indices, intercept: float, beta: Vector
) -> tuple[Vector, StepSizes]:
    design = problem.design
    weights = design.combine(beta)
    if not problem.is_intercept_free:
        return weights, StepSizes(design.squared_lengths, design.x0**2, is_intercept_free=False)
    # Sums in this order round alike for weights and for repeats.
    costs = problem.costs[order]
    targets = problem.loss.targets[order]
    total_cost = float(costs.sum())
    mean = float(costs @ targets) / total_cost
    weights[-1] = intercept if beta.any() else mean
    # A row's β grows by its cost while its residual grows by about this much.
    spread = 0.5 if problem.loss.is_squared else 0.5 * float(costs @ np.abs(targets - mean)) / total_cost
    typical = float(design.squared_lengths[order].sum()) / len(order) or 1.0
    augmentation = AUGMENTATION_SHARE * typical + INTERCEPT_PROGRESS * spread / total_cost
    return weights, StepSizes(design.squared_lengths, augmentation, is_intercept_free=True)


def _aim(found: Measures, goal: Goal) -> float:
    """Return the gap at which a round's sweeps end."""
    aim = ROUND_SHARE * found.gap
    if found.violation > goal.violation:
        return aim
    return max(aim, min(OVERSTATEMENT * goal.allowed_gap(found.primal), 0.3 * found.gap))


def _sweep(
    problem: LinearProblem,
    sizes: StepSizes,
    beta: Vector,
    weights: Vector,
    active: Indices,
    margin: float,
    aim: float,
    n_visits: int,
    budget: Budget,
) -> None:
    design = problem.design
    while n_visits > 0 and len(active):
        point = beta, weights, float(beta.sum()) * problem.is_intercept_free
        at_once = min(n_visits, design.rows_per_call)
        n_left, margin = sweep_rows(design.rows, problem.loss, sizes, point, active, margin, aim, at_once)
        n_visits -= max(at_once, len(active))
        active = active[:n_left]
        design.workers.stop_if_abandoned()
        if budget.is_over():
            break
