"""A smooth loss with the L1 penalty, by proximal Newton steps (Yuan, Ho and Lin, 2012).

    minimise loss(scores) + Σ (l1 |w| + ½ l2 w²)

Each step minimises the penalty plus a quadratic model of the loss, over the weights that are not zero and
those that most want to leave it. The weights have a row for each score, and the intercept last.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._plan.primal import least_lasso_sweeps
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso import Lasso, Terms, scores_of
from sklearn_foundations._solvers.primal.lasso_hessian import least_subgradient

LEAST_NEWCOMERS = 100
#: A row's curvature is at least a share of its slope: that by which the last step cut the objective, or this.
MOST_DAMPING = 0.3
#: A whole step is taken if it gains this share of what its slope promises.
SUFFICIENT_DECREASE = 0.1
#: The descent ends after this many steps in a row whose gain is lost in rounding.
MAX_STALLS = 20


class Penalty(NamedTuple):
    """Each has an entry for each column."""

    l1: Vector
    l2: Vector

    def of(self, weights: Matrix) -> float:
        return float((np.abs(weights) @ self.l1 + 0.5 * weights**2 @ self.l2).sum())


@dataclass(frozen=True)
class ProximalIterate:
    weights: Matrix
    terms: Terms
    objective: float
    #: The largest entry of the least subgradient: as it is, and over the root of its weight's curvature.
    violation: float
    scaled_violation: float


def proximal_newton(
    features: Features,
    loss: Callable[[Matrix], Terms],
    penalty: Penalty,
    weights: Matrix,
    budget: Budget,
) -> Iterator[ProximalIterate]:
    """Yield the start, and then each iterate until no step lowers the objective."""
    scores = scores_of(features, weights)
    terms = loss(scores)
    objective, damping = terms.loss + penalty.of(weights), MOST_DAMPING
    took_hessian, n_stalls = False, 0
    for n_steps in count():
        gradient = np.array([features.transposed.times(np.append(row, 0.0)) for row in terms.slopes])
        gradient += penalty.l2 * weights
        violations = np.abs(least_subgradient(gradient, weights, penalty.l1))
        by_score, by_column = chosen = np.divmod(
            np.flatnonzero(_working_set(weights, violations)), weights.shape[1]
        )
        l1, l2, damped = penalty.l1[by_column], penalty.l2[by_column], _damped(terms, damping)
        model = Lasso(features, damped, by_score, by_column, weights[chosen], gradient[chosen], l1, l2)
        scaled = (violations[chosen] / np.sqrt(model.diagonal)).max()
        yield ProximalIterate(weights, terms, objective, float(violations.max()), float(scaled))
        trial = weights.copy()
        trial[chosen], moves, took_hessian = model.minimise(least_lasso_sweeps(n_steps, took_hessian), budget)
        step, terms = trial - weights, loss(scores + moves)
        promised = np.vdot(gradient, step) + ((np.abs(trial) - np.abs(weights)) @ penalty.l1).sum()
        # Near the minimum the fall is lost in rounding, while the gradient can still improve.
        highest = objective * (1.0 + 16.0 * EPSILON)
        if not terms.loss + penalty.of(trial) <= highest + SUFFICIENT_DECREASE * promised:
            length = _line_search(loss, penalty, weights, step, scores, moves)
            trial, moves = weights + length * step, length * moves
            terms = loss(scores + moves)
        reached = terms.loss + penalty.of(trial)
        n_stalls = 0 if reached < objective * (1.0 - 16.0 * EPSILON) else n_stalls + 1
        if n_stalls > MAX_STALLS or (trial == weights).all() or not reached <= highest:
            return
        damping = min(MOST_DAMPING, 1.0 - reached / objective)
        weights, scores, objective = trial, scores + moves, reached


def _line_search(
    loss: Callable[[Matrix], Terms],
    penalty: Penalty,
    weights: Matrix,
    step: Matrix,
    scores: Matrix,
    moves: Matrix,
) -> float:
    """Return the best length up to 1. Halving would stop short of the rows that the next model must see."""

    def derivative(length: float) -> float:
        here = weights + length * step
        pull = penalty.l1 * np.sign(np.where(here == 0.0, step * (0.5 - length), here)) + penalty.l2 * here
        return float(np.vdot(loss(scores + length * moves).slopes, moves) + np.vdot(pull, step))

    if not derivative(0.0) < 0.0:
        return 0.0
    return brentq(derivative, 0.0, 1.0, xtol=1e-300, rtol=1e-12, disp=False) if derivative(1.0) > 0.0 else 1.0


def _damped(terms: Terms, damping: float) -> Terms:
    """A row far on the wrong side pulls hard but hardly bends the logistic loss, so steps overshoot."""
    return terms._replace(
        curvatures=terms.curvatures + np.maximum(damping * np.abs(terms.slopes) - terms.diagonals, 0.0)
    )


def _working_set(weights: Matrix, violations: Matrix) -> Matrix:
    """The set may double in each step."""
    is_kept = weights != 0.0
    is_kept[:, -1] = True
    waiting = violations[~is_kept & (violations > 0.0)]
    n_left_out = len(waiting) - max(int(is_kept.sum()), LEAST_NEWCOMERS)
    least = np.partition(waiting, n_left_out)[n_left_out] if n_left_out > 0 else np.finfo(float).tiny
    return is_kept | (violations >= least)
