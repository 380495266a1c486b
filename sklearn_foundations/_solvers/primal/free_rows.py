"""Conjugate gradients on the free variables of the linear SVM's dual, for wide sparse rows.

With the other variables fixed, the dual is a quadratic whose Hessian is the free rows' Gram matrix.
Coordinate descent crawls if that is poorly conditioned, as it is on raw counts of words.
"""

from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._linalg.split_gram import SplitGram
from sklearn_foundations._native.linear_svm import Loss, dual_terms
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import heavy_columns
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem

#: As in coordinate descent, a free intercept is the multiplier of Σβ = 0. The preconditioner holds its
#: augmentation exactly, so that can be this many times a row's mean squared length.
AUGMENTATION = 1.0
#: A descent ends once this share of the variables has left its bounds. Those are fixed for the next one.
CROSSING_SHARE = 0.05
MAX_DESCENTS = 4
#: While any variable is out of bounds, a descent need only cut its gap to this share.
INTERIM_SHARE = 1e-3
#: Otherwise it goes on to this share of the gap that the goal allows.
FINAL_SHARE = 0.3


class _Box(NamedTuple):
    """The bounds within which the dual is one quadratic."""

    lower: Vector
    upper: Vector

    def holds_strictly(self, beta: Vector) -> Mask:
        return (self.lower < beta) & (beta < self.upper)


def descend_on_free_rows(
    problem: LinearProblem, order: Indices, beta: Vector, weights: Vector, goal: Goal, budget: Budget
) -> bool:
    """Move β and the weights, and say so, unless the free rows are too many to be independent."""
    loss = problem.loss
    free = order[_box(loss, beta, order).holds_strictly(beta[order])]
    design = problem.design.take(free)
    if not 1 < len(free) < np.count_nonzero(np.bincount(design.table.indices)):
        return False
    budget.record(Method.FREE_ROWS)
    aim = FINAL_SHARE * goal.allowed_gap(max(dual_terms(loss, beta) - problem.half_norm(weights), 0.0))
    box = _box(loss, beta, free)
    costs = problem.costs[free]
    softness = 0.5 * loss.is_squared / costs
    targets = loss.targets[free] - loss.epsilon * np.sign(beta[free])
    penalties = problem.penalties.copy()
    if problem.is_intercept_free:
        penalties[-1] = 1.0 / (AUGMENTATION * design.squared_lengths.mean())
        weights[-1] += beta[order].sum() / penalties[-1]
    gram = SplitGram(design, heavy_columns(design), softness, penalties[-1])
    for _ in range(MAX_DESCENTS):
        start = beta[free]
        greatest_gap = 0.0
        reached = start
        is_out = np.zeros(len(free), dtype=bool)
        for step, residuals in gram.solutions(targets - design.times(weights) - softness * start):
            reached = start + step
            is_out = (reached < box.lower) | (reached > box.upper)
            gap = float(costs @ (residuals**2 if loss.is_squared else np.abs(residuals)))
            greatest_gap = max(greatest_gap, gap)
            if gap <= max(aim, INTERIM_SHARE * greatest_gap * is_out.any()):
                break
            if is_out.mean() > CROSSING_SHARE or budget.is_over():
                break
        beta[free] = np.clip(reached, box.lower, box.upper)
        weights += design.combine(beta[free] - start) / penalties
        if not is_out.any() or budget.is_over():
            break
        gram.leave_out(is_out)
    return True


def _box(loss: Loss, beta: Vector, rows: Indices) -> _Box:
    lower = loss.lower[rows]
    upper = loss.upper[rows]
    if loss.is_squared:
        lower = np.where(lower < 0.0, -np.inf, 0.0)
        upper = np.where(upper > 0.0, np.inf, 0.0)
    if loss.epsilon:
        lower = np.where(beta[rows] < 0.0, lower, 0.0)
        upper = np.where(beta[rows] > 0.0, upper, 0.0)
    return _Box(lower, upper)
