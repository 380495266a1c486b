"""Minimising the cross-entropy with its full gradient: gradient descent, Newton's method and L-BFGS.

Each method is a generator of iterates from a given start; the caller decides when to stop.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.linalg import cho_factor, norm
from scipy.linalg.blas import daxpy
from scipy.linalg.lapack import dpotrs

from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._plan.primal import LogisticPlan
from sklearn_foundations.linear._base import scores_of
from sklearn_foundations.linear._gradient.cross_entropy import CrossEntropy, Evaluation
from sklearn_foundations.linear._gradient.standardised import Standardised

POWER_ITERATIONS = 20
#: Relative to the Hessian's diagonal: lets collinear features, and the softmax's free shift, be factorised.
#: The first is tried only where the second may hide a fall of the loss.
DAMPINGS: tuple[float, ...] = (1e-15, 1e-12)
#: For a standardised feature: bounds the step along one whose rows have all stopped bending the loss.
LEAST_CURVATURE = 1e-8
#: A new Hessian that is due is put off if the slope is below the first, and has been cut by the second.
NEAR_MINIMUM, QUICK_PROGRESS = 1e-3, 0.1
#: A small slope ends the descent if the penalty, or else a Hessian, shows that the loss can fall by no more
#: than this many times `tol`. Without a Hessian, L-BFGS goes on to a share of `tol`, or for so many steps.
FALL_PER_TOL, FURTHER_SHARE, FURTHER_STEPS = 100.0, 1e-3, 30
SUFFICIENT_DECREASE = 1e-4
MAX_HALVINGS = 60
MAX_RESTARTS = 3


@dataclass(frozen=True)
class Iterate:
    weights: Matrix
    loss: float
    #: The largest entry of the gradient for standardised features, so that `tol` does not depend on units.
    slope: float


Method = Callable[[Standardised, Matrix], Iterator[tuple[Iterate, Evaluation]]]
#: Multiplies a gradient by an estimate of the inverse Hessian.
Preconditioner = Callable[[Matrix], Matrix]
#: The last few changes of the weights and of the gradient, and the product of the two.
History = deque[tuple[Matrix, Matrix, float]]


def minimise(method: Method, objective: CrossEntropy, start: Matrix, tol: float) -> Iterator[Iterate]:
    """Run a method. If it seems done only because outliers set the scales, go on with new ones."""
    standardised, n_restarts = Standardised(objective, objective.shares), 0
    while True:
        for iterate, here in method(standardised, start):
            if iterate.slope <= tol and n_restarts < MAX_RESTARTS:
                emphasis = objective.emphasis(here.errors)
                if standardised.misleads(emphasis):
                    break
            yield iterate
        standardised, start, n_restarts = Standardised(objective, emphasis), iterate.weights, n_restarts + 1


def gradient_descent(
    standardised: Standardised, weights: Matrix, rate: float | None
) -> Iterator[tuple[Iterate, Evaluation]]:
    """Take w ← w − η ∇E, on the features as they are."""
    objective = standardised.original
    rate = rate or 1.0 / _greatest_curvature(objective)
    while True:
        here = objective.evaluate(weights)
        yield Iterate(weights, here.loss, standardised.slope(here.gradient, is_shifted=False)), here
        with np.errstate(over="ignore", invalid="ignore"):
            weights = weights - rate * here.gradient


def _reported(standardised: Standardised, here: Evaluation) -> Iterate:
    return Iterate(standardised.to_original(here.weights), here.loss, standardised.slope(here.gradient))


def _greatest_curvature(objective: CrossEntropy) -> float:
    """Bound the Hessian anywhere, by power iteration. Any rate below twice its inverse lowers the loss."""
    vector: Vector = np.random.default_rng(0).normal(size=objective.origin[0].shape)
    vector[-1] *= objective.fit_intercept
    for _ in range(POWER_ITERATIONS):
        weighted = objective.shares * scores_of(objective.table, vector / (norm(vector) or 1.0))
        vector = np.append(weighted @ objective.table, weighted.sum() * objective.fit_intercept)
    return objective.steepest_bend * float(norm(vector)) + objective.penalty or 1.0


def quasi_newton(
    standardised: Standardised, start: Matrix, plan: LogisticPlan, tol: float
) -> Iterator[tuple[Iterate, Evaluation]]:
    """Take L-BFGS steps from the last Hessian, or before the first, from its diagonal.

    With a new Hessian for every step this is Newton's method.
    """
    objective = standardised.objective
    # At w = 0 every row and class has the same curvature, so the diagonal follows from the features' moments.
    curvature_at_zero = (1.0 - 1.0 / objective.n_classes) / objective.n_classes
    moments = curvature_at_zero * np.column_stack([standardised.moments, [1.0, 1.0]])[:, None]
    precondition = _inverse_diagonal(standardised, moments)
    history: History = deque(maxlen=plan.memory)
    here, last_slope = objective.evaluate(standardised.to_shifted(start)), 0.0
    dampings, n_extra = DAMPINGS[1:], 0
    for n_steps in count():
        iterate = _reported(standardised, here)
        # Along the difference of two large, nearly equal features, a tiny slope can lead a long way down.
        may_fall = iterate.slope <= tol and standardised.greatest_fall(here.gradient) > FALL_PER_TOL * tol
        if may_fall and plan.interval < math.inf:
            if dampings is not DAMPINGS:
                precondition, dampings = _inverse_hessian(standardised, here, DAMPINGS), DAMPINGS
                history.clear()
            may_fall = float(np.vdot(here.gradient, precondition(here.gradient))) > FALL_PER_TOL * tol
        elif may_fall:
            may_fall, n_extra = iterate.slope > FURTHER_SHARE * tol and n_extra < FURTHER_STEPS, n_extra + 1
        yield (replace(iterate, slope=math.inf) if may_fall else iterate), here
        is_due = plan.is_hessian_due(n_steps)
        if is_due and not iterate.slope < min(QUICK_PROGRESS * last_slope, NEAR_MINIMUM):
            precondition = _inverse_hessian(standardised, here, dampings)
            history.clear()
        elif plan.is_diagonal_due(n_steps) and dampings is not DAMPINGS:
            precondition = _inverse_diagonal(standardised, objective.curvature_moments(here))
        if is_due or n_steps == 0:
            last_slope = iterate.slope
        there, move = _line_search(objective, here, _lbfgs_step(history, precondition, here.gradient))
        turn = there.gradient - here.gradient
        if (curvature := float(np.vdot(move, turn))) > 0.0:
            history.append((move, turn, curvature))
        else:
            history.clear()
        here = there


def _inverse_hessian(
    standardised: Standardised, here: Evaluation, dampings: tuple[float, ...]
) -> Preconditioner:
    hessian = standardised.objective.hessian(here)
    diagonal = np.einsum("kjkj->kj", hessian.reshape(here.weights.shape * 2))
    diagonal += dampings[0] * (diagonal + EPSILON**0.5 * standardised.scales**2)
    try:
        factor, _ = cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        if len(dampings) == 1:
            raise
        return _inverse_hessian(standardised, here, dampings[1:])
    return lambda gradient: dpotrs(factor, gradient.ravel(), lower=True)[0].reshape(gradient.shape)


def _inverse_diagonal(standardised: Standardised, moments: Matrix) -> Preconditioner:
    """Invert the Hessian's diagonal for features that are centred, so that they do not move the intercept."""
    objective, (sums, squares) = standardised.objective, moments
    means = sums * (objective.fit_intercept / (sums[:, -1:] + LEAST_CURVATURE))
    means[:, -1] = 0.0
    diagonal = squares - sums * means + LEAST_CURVATURE * standardised.scales**2
    diagonal[:, :-1] += objective.penalty

    def solve(gradient: Matrix) -> Matrix:
        step = gradient - gradient[:, -1:] * means
        step /= diagonal
        step[:, -1] -= np.einsum("...j,...j", step, means)
        return step

    return solve


def _lbfgs_step(history: History, precondition: Preconditioner, gradient: Matrix) -> Matrix:
    """Nocedal's two-loop recursion."""
    step, amounts = -gradient.ravel(), []
    for move, turn, curvature in reversed(history):
        amounts.append(np.vdot(move, step) / curvature)
        step = daxpy(turn.ravel(), step, a=-amounts[-1])
    step = precondition(step.reshape(gradient.shape)).ravel()
    if history:
        _, turn, curvature = history[-1]
        step *= curvature / (np.vdot(turn, precondition(turn)) or curvature)
    for (move, turn, curvature), amount in zip(history, reversed(amounts), strict=True):
        step = daxpy(move.ravel(), step, a=amount - np.vdot(turn, step) / curvature)
    by_score = step.reshape(gradient.shape)
    # Adding the same to every class's score changes no probability, so that part of a step is noise.
    return by_score if len(by_score) == 1 else by_score - by_score.mean(axis=0)


def _line_search(objective: CrossEntropy, here: Evaluation, step: Matrix) -> tuple[Evaluation, Matrix]:
    """Halve the step until the loss falls by a fair share of its promise. Return the step taken too."""
    for _ in range(MAX_HALVINGS):
        there = objective.evaluate(here.weights + step)
        promised = SUFFICIENT_DECREASE * np.vdot(here.gradient, step)
        # Near the minimum the fall is below the loss's rounding, while the gradient can still improve.
        if there.loss <= here.loss * (1.0 + 16.0 * EPSILON) + promised:
            return there, step
        step = 0.5 * step
    return here, np.zeros_like(step)
