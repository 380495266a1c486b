"""A smooth loss with the L1 penalty, by proximal Newton steps (Yuan, Ho and Lin, 2012).

    minimise loss(scores) + Σ (l1 |w| + ½ l2 w²)

Each step minimises the penalty plus a quadratic model of the loss, over the weights that are not zero and
those whose subgradient is largest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import brentq

from sklearn_foundations._core.types import EPSILON, Mask, Matrix
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native.lasso import MAX_STALLS, least_subgradient
from sklearn_foundations._plan.primal import LassoPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso import Lasso, Penalty, Terms

#: The working set may double in each step, and may always gain this many weights.
LEAST_GROWTH = 100
#: A row's curvature is at least a share of its slope: that by which the last step cut the objective, or this.
MOST_DAMPING = 0.3
#: A whole step is taken if it gains this share of what its slope promises.
SUFFICIENT_DECREASE = 0.1


@dataclass(frozen=True)
class ProximalIterate:
    weights: Matrix
    objective: float
    #: The largest entry of the least subgradient: as it is, and over the root of its weight's curvature.
    violation: float
    scaled_violation: float


def proximal_newton(
    design: DesignMatrix,
    loss: Callable[[Matrix], Terms],
    penalty: Penalty,
    plan: LassoPlan,
    weights: Matrix,
    budget: Budget,
) -> Iterator[ProximalIterate]:
    """Yield the start, and then each iterate until no step lowers the objective."""

    def derivative(length: float) -> float:
        here = weights + length * step
        # Where a weight is zero at an end of the step, it has the sign that it has within the step.
        signs = np.sign(np.where(here == 0.0, step * (0.5 - length), here))
        of_penalty = np.vdot(penalty.l1 * signs + penalty.l2 * here, step)
        return float(np.vdot(loss(scores + length * moves).slopes, moves) + of_penalty)

    scores = design.times(weights)
    terms = loss(scores)
    objective = terms.loss + penalty.of(weights)
    damping = MOST_DAMPING
    n_stalls = 0
    for n_steps in count():
        slopes = np.column_stack([terms.slopes, np.zeros(len(weights))])
        gradient = design.transposed.times(slopes) + penalty.l2 * weights
        violations = np.abs(least_subgradient(gradient, weights, penalty.l1))
        chosen = np.divmod(np.flatnonzero(_working_set(weights, violations)), design.width)
        model = Lasso(design, _damped(terms, damping), penalty, weights, gradient, chosen)
        scaled = (violations[chosen] / np.sqrt(model.quadratic.diagonal)).max()
        yield ProximalIterate(weights, objective, float(violations.max()), float(scaled))
        trial = weights.copy()
        trial[chosen], moves = model.minimise(plan, n_steps, budget)
        step = trial - weights
        terms = loss(scores + moves)
        promised = np.vdot(gradient, step) + ((np.abs(trial) - np.abs(weights)) @ penalty.l1).sum()
        # Near the minimum the fall is lost in rounding, while the gradient can still improve.
        highest = objective * (1.0 + 16.0 * EPSILON)
        if not terms.loss + penalty.of(trial) <= highest + SUFFICIENT_DECREASE * promised:
            length = _least_point(derivative)
            trial = weights + length * step
            moves *= length
            terms = loss(scores + moves)
        reached = terms.loss + penalty.of(trial)
        n_stalls = 0 if reached < objective * (1.0 - 16.0 * EPSILON) else n_stalls + 1
        if n_stalls > MAX_STALLS or (trial == weights).all() or not reached <= highest:
            return
        damping = min(MOST_DAMPING, 1.0 - reached / objective)
        weights = trial
        scores += moves
        objective = reached


def _least_point(derivative: Callable[[float], float]) -> float:
    """Return the best length up to 1. Halving could stop before some row's loss curves, again and again."""
    if not derivative(0.0) < 0.0:
        return 0.0
    return brentq(derivative, 0.0, 1.0, xtol=1e-300, rtol=1e-12, disp=False) if derivative(1.0) > 0.0 else 1.0


def _damped(terms: Terms, damping: float) -> Terms:
    """Far on the wrong side, the logistic loss is steep but hardly curved, so steps would overshoot."""
    missing = np.maximum(damping * np.abs(terms.slopes) - terms.diagonals, 0.0)
    return terms._replace(curvatures=terms.curvatures + missing)


def _working_set(weights: Matrix, violations: Matrix) -> Mask:
    is_kept = weights != 0.0
    is_kept[:, -1] = True
    waiting = violations[~is_kept & (violations > 0.0)]
    n_left_out = len(waiting) - max(int(is_kept.sum()), LEAST_GROWTH)
    least = np.partition(waiting, n_left_out)[n_left_out] if n_left_out > 0 else np.finfo(float).tiny
    return is_kept | (violations >= least)
