"""Minimising the cross-entropy with its full gradient: gradient descent, Newton's method and L-BFGS."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from scipy.linalg import norm
from scipy.linalg.blas import daxpy

from sklearn_foundations._core.types import EPSILON, Matrix
from sklearn_foundations._linalg.design_matrix import FAR
from sklearn_foundations._linalg.inverses import (
    Preconditioner,
    inverse_diagonal,
    shifted_factor,
    solve_factored,
)
from sklearn_foundations._plan.primal import LogisticPlan
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy, LossAndGradient
from sklearn_foundations._solvers.primal.stopping import Iterate, Standardised, error_shares

POWER_ITERATIONS = 20
#: The steps that L-BFGS remembers.
MEMORY = 10
#: Relative to the Hessian's diagonal: lets collinear features, and the softmax's free shift, be factorised.
HESSIAN_DAMPING = 1e-12
#: For a standardised feature: bounds the step along one on whose rows the loss has become flat.
LEAST_CURVATURE = 1e-8
#: A Hessian that is due is put off if the slope is below the first, and has been cut to the second share.
NEAR_MINIMUM = 1e-3
QUICK_SHARE = 0.1
#: A small slope ends the descent if the penalty, or else a Hessian, shows that the loss can fall by no more
#: than this many times `tol`. Without a Hessian, L-BFGS goes on to a share of `tol`, or for so many steps.
FALL_PER_TOL = 100.0
FURTHER_SHARE = 1e-3
FURTHER_STEPS = 30
ARMIJO_SHARE = 1e-4
MAX_HALVINGS = 60
MAX_RESTARTS = 3

#: The points that a method reaches, each with the slope that decides whether to stop there.
Steps = Iterator[tuple[LossAndGradient, float]]
#: The last few changes of the weights and of the gradient, and the product of the two.
History = deque[tuple[Matrix, Matrix, float]]
#: The inner product of two sets of weights.
Dot = Callable[[Matrix, Matrix], Any]


def gradient_descent(
    objective: CrossEntropy, start: Matrix, rate: float | None, tol: float
) -> Iterator[Iterate]:
    """Take w ← w − η ∇E, on the features as they are. `start` is in the user's weights."""
    step_size = rate or 1.0 / _hessian_bound(objective)

    def steps(standardised: Standardised, weights: Matrix) -> Steps:
        while True:
            here = objective.at(weights)
            yield here, standardised.slope(here.gradient)
            with np.errstate(over="ignore", invalid="ignore"):
                weights = weights - step_size * here.gradient

    return _with_restarts(steps, objective, start, math.inf, tol)


def quasi_newton(objective: CrossEntropy, start: Matrix, plan: LogisticPlan, tol: float) -> Iterator[Iterate]:
    """Take L-BFGS steps from the last Hessian or its diagonal; with a Hessian for each, Newton steps."""
    return _with_restarts(partial(_quasi_newton_steps, plan, tol), objective, start, FAR, tol)


def _with_restarts(
    steps: Callable[[Standardised, Matrix], Steps],
    objective: CrossEntropy,
    start: Matrix,
    far: float,
    tol: float,
) -> Iterator[Iterate]:
    """If the slope is small only because outliers set the features' scales, go on with new scales."""
    shares = objective.shares
    for n_restarts in count():
        standardised = Standardised(objective, shares, far)
        design = standardised.objective.design
        for here, slope in steps(standardised, design.from_user(start)):
            if slope <= tol and n_restarts < MAX_RESTARTS:
                shares = error_shares(objective, here)
                if standardised.misleads(shares):
                    break
            yield Iterate(design, here.weights, here.loss, slope, here.errors if slope <= tol else None)
        start = design.to_user(here.weights)


@np.errstate(over="ignore", invalid="ignore")
def _hessian_bound(objective: CrossEntropy) -> float:
    """Bound the Hessian anywhere, by power iteration. Any rate below twice its inverse lowers the loss."""
    design = objective.design
    vector = np.random.default_rng(0).normal(size=design.width)
    for _ in range(POWER_ITERATIONS):
        vector = design.combine(objective.shares * design.times(vector / (norm(vector) or 1.0)))
    return objective.greatest_curvature * float(norm(vector)) + objective.penalty or 1.0


def _quasi_newton_steps(plan: LogisticPlan, tol: float, standardised: Standardised, start: Matrix) -> Steps:
    objective = standardised.objective
    shift = objective.penalties + LEAST_CURVATURE * standardised.scales**2
    # At w = 0 every row and class has the same curvature, so the diagonal follows from the features' moments.
    curvature_at_zero = (1.0 - 1.0 / objective.n_classes) / objective.n_classes
    precondition = inverse_diagonal(curvature_at_zero * standardised.moments, objective.design.x0, shift)
    history: History = deque(maxlen=MEMORY)
    here = objective.at(start)
    damping = HESSIAN_DAMPING
    last_slope = 0.0
    n_further = 0
    for n_steps in count():
        slope = standardised.slope(here.gradient)
        # Along the difference of two large, nearly equal features, a tiny slope can lead a long way down.
        may_fall = slope <= tol and standardised.greatest_fall(here.gradient) > FALL_PER_TOL * tol
        if may_fall and plan.interval < math.inf:
            # Damping would hide such a direction.
            if damping:
                damping = 0.0
                precondition = _inverse_hessian(standardised, here, damping)
                history.clear()
            may_fall = float(np.vdot(here.gradient, precondition(here.gradient))) > FALL_PER_TOL * tol
        elif may_fall:
            may_fall = slope > FURTHER_SHARE * tol and n_further < FURTHER_STEPS
            n_further += 1
        yield here, math.inf if may_fall else slope
        is_due = plan.is_hessian_due(n_steps)
        if is_due and not slope < min(QUICK_SHARE * last_slope, NEAR_MINIMUM):
            precondition = _inverse_hessian(standardised, here, damping)
            history.clear()
        elif plan.is_diagonal_due(n_steps) and damping:
            precondition = inverse_diagonal(objective.curvature_moments(here), objective.design.x0, shift)
        if is_due or n_steps == 0:
            last_slope = slope
        there, move = backtrack(objective, here, lbfgs_step(history, precondition, here.gradient))
        change = there.gradient - here.gradient
        history.append((move, change, float(np.vdot(move, change))))
        if not history[-1][2] > 0.0:
            history.clear()
        here = there


def _inverse_hessian(standardised: Standardised, here: LossAndGradient, damping: float) -> Preconditioner:
    hessian = standardised.objective.hessian(here)
    penalties = np.tile(standardised.objective.penalties, len(here.weights))
    sizes = hessian.diagonal() + penalties + EPSILON**0.5 * np.tile(standardised.scales**2, len(here.weights))
    factor = shifted_factor(hessian, penalties + damping * sizes, sizes)
    return lambda gradient: solve_factored(factor, gradient.ravel()).reshape(gradient.shape)


def lbfgs_step(
    history: History, precondition: Preconditioner, gradient: Matrix, dot: Dot = np.vdot
) -> Matrix:
    """Nocedal's two-loop recursion."""
    step = -gradient
    amounts = []
    for move, change, curvature in reversed(history):
        amounts.append(dot(move, step) / curvature)
        step = _plus(step, -amounts[-1], change)
    step = precondition(step)
    if history:
        _, change, curvature = history[-1]
        step *= curvature / (dot(change, precondition(change)) or curvature)
    for (move, change, curvature), amount in zip(history, reversed(amounts), strict=True):
        step = _plus(step, amount - dot(change, step) / curvature, move)
    # Adding the same to every class's score changes no probability, so that part of a step is noise.
    return step if len(step) == 1 else step - step.mean(axis=0)


def _plus(total: Matrix, factor: float, other: Matrix) -> Matrix:
    """Return total + factor · other, in the memory of `total` if possible."""
    return daxpy(other.ravel(), total.ravel(), a=factor).reshape(total.shape)


def backtrack(
    objective: CrossEntropy, here: LossAndGradient, step: Matrix, dot: Dot = np.vdot
) -> tuple[LossAndGradient, Matrix]:
    """Halve the step until the loss falls by a fair share of its promise. Return the step taken too."""
    for _ in range(MAX_HALVINGS):
        there = objective.at(here.weights + step)
        # Near the minimum the fall is below the loss's rounding, while the gradient can still improve.
        if there.loss <= here.loss * (1.0 + 16.0 * EPSILON) + ARMIJO_SHARE * dot(here.gradient, step):
            return there, step
        step = 0.5 * step
    return here, np.zeros_like(step)
