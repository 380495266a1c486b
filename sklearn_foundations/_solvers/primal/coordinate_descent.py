"""Dual coordinate descent (Hsieh and others, 2008), for many features or a small C.

With w = Σ β x at hand, one variable's residual and its step each cost one pass over its row. A step of a
single variable changes Σβ. Under a free intercept that is restored by the method of multipliers: the
objective gains intercept · Σβ + ½ penalty · (Σβ)², and after each sweep the intercept moves by penalty · Σβ.
"""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.types import Indices, Vector
from sklearn_foundations._native.compilation import compiled_in_any_order, inlined
from sklearn_foundations._native.rows import Rows, add_row, dot_row, prefetch_row, rows_per_call
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.problem import (
    Goal,
    LinearProblem,
    LinearSolution,
    Loss,
    beyond,
    certify,
    measure,
    row_terms,
)

#: The penalty is this share of a row's mean squared length. Under the squared loss it is also enough for a
#: sweep to cut the intercept's error by the second factor.
PENALTY_SHARE, INTERCEPT_PROGRESS = 0.03, 10.0
#: The active rows are swept until their gap is this share of what it was, or at most so often.
ROUND_SHARE, SWEEPS_PER_ROUND = 0.01, 10
#: A sweep sees each row before its step, so it overstates the gap that it leaves by about this factor.
LAG = 3.0
#: A row is set aside for the round once it rests by this share of the worst violation.
RESTING_SHARE = 0.1
#: Where one round is not enough, steps that are this many times too long save a fifth of the sweeps.
OVER_RELAXATION = 1.3
#: After so many sweeps in a round, what is left is mostly among a few rows that are nearly equal. A row is
#: then also set aside if its violation is under this share of the worst.
MANY_SWEEPS, SETTLED_SHARE = 10, 0.003


class _Steps(NamedTuple):
    """What sets the length of a step. Without a free intercept, the penalty is x₀²."""

    squared_lengths: Vector
    penalty: float
    is_intercept_free: bool
    relaxation: float = 1.0


def descend_by_coordinates(
    problem: LinearProblem,
    order: Indices,
    intercept: float,
    beta: Vector,
    least_progress: float,
    goal: Goal,
    budget: Budget,
) -> LinearSolution:
    """Go on from β until the goal is met, or the gap falls by less than `least_progress` in a round.

    `order` lists the rows that have a cost.
    """
    features, loss, beta = problem.features, problem.loss, beta.copy()
    weights, steps = features.combine(beta), _steps(problem, order)
    if problem.is_intercept_free:
        weights[-1] = intercept if beta.any() else problem.costs @ problem.targets / problem.costs.sum()
    shuffled, gaps = np.random.default_rng(0).permutation(order), [np.inf] * 3
    while True:
        residuals = problem.residuals(weights)
        total_loss, gap, violation = measure(loss, residuals, beta)
        primal = problem.half_norm(weights) + total_loss
        allowed, is_feasible = goal.allowed_gap(primal), violation <= goal.violation
        # The gap moves unevenly, so its progress is judged over three rounds.
        is_over = not (budget.left and 0.0 < gap * least_progress**3 <= gaps[-3])
        if is_over or (is_feasible and min(gap, violation * primal) <= allowed):
            solution = certify(problem, weights, beta, residuals)
            if is_over or goal.is_met_by(solution):
                return solution
        budget.spend()
        gaps.append(gap if beta.any() else np.inf)
        active = _active_rows(loss, residuals, beta, shuffled, RESTING_SHARE * violation)
        aim = max(ROUND_SHARE * gap, min(LAG * allowed, 0.3 * gap) * is_feasible)
        n_visits, per_call, margin = SWEEPS_PER_ROUND * len(order), rows_per_call(features.table), violation
        while n_visits > 0 and len(active):
            state = beta, weights, active, margin, aim, min(n_visits, per_call)
            n_active, margin = _sweep(features.rows, problem.targets, loss, steps, *state)
            n_visits, active = n_visits - max(per_call, len(active)), active[:n_active]
            features.workers.stop_if_abandoned()
        steps = steps._replace(relaxation=OVER_RELAXATION)


def _steps(problem: LinearProblem, order: Indices) -> _Steps:
    lengths = problem.features.squared_lengths
    if not problem.is_intercept_free:
        return _Steps(lengths, problem.features.x0**2, False)
    softness = 0.5 * problem.loss.is_squared / float(problem.costs.sum())
    return _Steps(
        lengths, PENALTY_SHARE * (float(lengths[order].mean()) or 1.0) + INTERCEPT_PROGRESS * softness, True
    )


@inlined
def _rests(
    residual: float, beta: float, violation: float, epsilon: float, is_squared: bool, margin: float
) -> bool:
    """Say whether a variable lies at zero or at a bound, where its residual holds it by this margin."""
    return (violation == 0.0) & (abs(abs(residual) - epsilon) > margin) & ((beta == 0.0) | (not is_squared))


@compiled_in_any_order
def _active_rows(loss: Loss, residuals: Vector, beta: Vector, order: Indices, margin: float) -> Indices:
    lower, upper, epsilon, is_squared = loss
    active, n_active = np.empty(len(order), dtype=np.intp), 0
    for row in order:
        violation = row_terms(residuals[row], beta[row], lower[row], upper[row], epsilon, is_squared)[2]
        active[n_active] = row
        n_active += not _rests(residuals[row], beta[row], violation, epsilon, is_squared, margin)
    return active[:n_active]


@compiled_in_any_order
def _sweep(
    rows: Rows,
    targets: Vector,
    loss: Loss,
    steps: _Steps,
    beta: Vector,
    weights: Vector,
    active: Indices,
    margin: float,
    aim: float,
    n_visits: int,
) -> tuple[int, float]:
    """Sweep the active rows, and drop those that rest or have settled.

    Return how many are left, which is none once their gap is within `aim`, and the next sweep's margin.
    """
    data, indices, starts = rows
    lower, upper, epsilon, is_squared = loss
    squared_lengths, penalty, is_intercept_free, relaxation = steps
    x0 = 1.0 if is_intercept_free else np.sqrt(penalty)
    intercept, excess = x0 * weights[-1], beta.sum() if is_intercept_free else 0.0
    n_active, draw, n_sweeps, settled = len(active), 1, 0, 0.0
    while n_visits > 0 and n_active > 0:
        n_visits -= n_active
        worst, gap, n_kept = 0.0, 0.0, 0
        for position in range(n_active):
            row = active[position]
            prefetch_row(data, indices, starts, active[min(position + 2, n_active - 1)])
            old, least, most = beta[row], lower[row], upper[row]
            residual = targets[row] - dot_row(data, indices, starts, row, weights, 0)[0]
            residual -= intercept + penalty * excess
            _, own_gap, violation = row_terms(residual, old, least, most, epsilon, is_squared)
            if violation < settled or _rests(residual, old, violation, epsilon, is_squared, margin):
                continue
            # Each kept row takes a random place: in a fixed order, the sweeps converge far more slowly.
            draw = draw * 48271 % (2**31 - 1)
            place = draw * (n_kept + 1) >> 31
            active[n_kept], active[place] = active[place], row
            n_kept += 1
            if violation > 0.0:
                softness = 0.5 / max(most, -least) if is_squared else 0.0
                curvature = (squared_lengths[row] + penalty + softness) / relaxation
                new = beyond(residual + (curvature - softness) * old, epsilon) / curvature
                if not (is_squared and (most if new > 0.0 else least)):
                    new = min(max(new, least), most)
                add_row(data, indices, starts, row, new - old, weights, 0)
                excess, beta[row] = excess + (new - old), new
                worst, gap = max(worst, violation), gap + own_gap
        if is_intercept_free:
            intercept += penalty * excess
        n_active, margin, n_sweeps = n_kept * (gap > aim), RESTING_SHARE * worst, n_sweeps + 1
        settled = SETTLED_SHARE * worst if n_sweeps >= MANY_SWEEPS else 0.0
    weights[-1] = intercept if is_intercept_free else intercept / (x0 or 1.0) + x0 * excess
    return n_active, margin
