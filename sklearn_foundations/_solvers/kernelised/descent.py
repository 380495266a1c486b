"""Gradient descent, L-BFGS and Newton's method on the cross-entropy, in the kernel's own space.

The last two end when rounding leaves them no step that gains.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from sklearn_foundations._core import deadlines
from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.types import EPSILON, Matrix
from sklearn_foundations._solvers.kernelised.conjugate_gradients import conjugate_gradients
from sklearn_foundations._solvers.kernelised.cross_entropy import KernelCrossEntropy
from sklearn_foundations._solvers.kernelised.preconditioner import Approximation
from sklearn_foundations._solvers.primal.cross_entropy import LossAndGradient, losses_and_errors
from sklearn_foundations._solvers.primal.descent import (
    MEMORY,
    POWER_ITERATIONS,
    History,
    backtrack,
    lbfgs_step,
)
from sklearn_foundations._solvers.primal.stopping import Iterate

#: A smaller probability counts as this in the Hessian, since the step divides by its root.
LEAST_PROBABILITY = 1e-12
#: Without a penalty, the Hessian gets this share of a typical K(x, x).
LEAST_SHIFT = 1e-12
#: The intercept's step is damped by this share of its curvature, which makes it one more constant kernel.
INTERCEPT_DAMPING = 1e-3
#: A step of Newton's may lack this share of its gain; near the minimum, less.
MISSING_SHARE = 0.1
MAX_INNER_STEPS = 250
#: So many are taken even past the deadline.
LEAST_INNER_STEPS = 5
#: After so many steps in a row that lower neither the loss nor the slope, rounding is the cause.
MAX_IDLE_STEPS = 3
#: So many products with K follow the last iteration within a step, up to the certificate.
CLOSING_PRODUCTS = 3


def gradient_descent(
    objective: KernelCrossEntropy, start: Matrix, rate: float | None, tol: float
) -> Iterator[Iterate]:
    step_size = rate or 1.0 / _hessian_bound(objective)
    weights = objective.design.from_user(start)
    while True:
        here = objective.at(weights)
        yield objective.iterate(here, tol)
        with np.errstate(over="ignore", invalid="ignore"):
            weights = weights - step_size * here.gradient


def _hessian_bound(objective: KernelCrossEntropy) -> float:
    """Bound the Hessian anywhere, by power iteration. Any rate below twice its inverse lowers the loss."""
    design = objective.design
    weights = design.combine(np.random.default_rng(0).normal(size=(1, design.n_rows)))
    for _ in range(POWER_ITERATIONS):
        length = math.sqrt(abs(design.dot(weights, weights)))
        weights = design.combine(objective.shares * design.times(weights / (length or 1.0)))
    length = math.sqrt(abs(design.dot(weights, weights)))
    return objective.greatest_curvature * length + objective.penalty or 1.0


def quasi_newton(objective: KernelCrossEntropy, start: Matrix, tol: float) -> Iterator[Iterate]:
    dot = objective.design.dot
    curvatures = np.full(2 * objective.design.n_rows + 1, objective.greatest_curvature)
    curvatures[:-1] = objective.greatest_curvature * objective.mean_squared_length + objective.penalty or 1.0
    history: History = deque(maxlen=MEMORY)
    here = objective.at(objective.design.from_user(start))
    progress = _Progress(objective)
    while progress.goes_on(here):
        yield objective.iterate(here, tol)
        step = lbfgs_step(history, lambda gradient: gradient / curvatures, here.gradient, dot)
        there, move = backtrack(objective, here, step, dot)
        change = there.gradient - here.gradient
        history.append((move, change, dot(move, change)))
        if not history[-1][2] > 0.0:
            history.clear()
        here = there


def newton(
    objective: KernelCrossEntropy, start: Matrix, sizes: tuple[int, int], tol: float, deadline: Deadline
) -> Iterator[Iterate]:
    """Find each step by conjugate gradients, with a preconditioner of these sizes, while time lasts."""
    design = objective.design
    approximation = Approximation(design.matrix, design.diagonal, *sizes)
    weights = design.from_user(start)
    started = deadlines.now()
    here = objective.at(weights)
    deadline = Deadline(deadline.at - CLOSING_PRODUCTS * (deadlines.now() - started))
    progress = _Progress(objective)
    while progress.goes_on(here):
        yield objective.iterate(here, tol)
        step = _newton_step(objective, here, approximation, deadline)
        here, _ = backtrack(objective, here, step, design.dot)


class _Progress:
    def __init__(self, objective: KernelCrossEntropy) -> None:
        self._objective = objective
        self._least_loss = self._least_slope = math.inf
        self._n_idle = 0

    def goes_on(self, here: LossAndGradient) -> bool:
        slope = self._objective.slope(here)
        has_gained = here.loss < (1.0 - 16.0 * EPSILON) * self._least_loss or slope < 0.9 * self._least_slope
        self._n_idle = 0 if has_gained else self._n_idle + 1
        self._least_loss = min(self._least_loss, here.loss)
        self._least_slope = min(self._least_slope, slope)
        return self._n_idle < MAX_IDLE_STEPS


class _Curvature:
    """A root R of the loss's second derivatives by the scores: RRᵀ = share · (diag(p) − ppᵀ) for each row."""

    def __init__(self, objective: KernelCrossEntropy, weights: Matrix) -> None:
        errors = losses_and_errors(objective.design.times(weights), objective.labels)[1]
        self.is_softmax = len(errors) > 1
        sizes = np.abs(errors)
        #: The diagonal of RRᵀ.
        self.diagonal = objective.shares * np.maximum(sizes * (1.0 - sizes), LEAST_PROBABILITY)
        self.roots = np.sqrt(self.diagonal)
        if self.is_softmax:
            is_own = objective.labels == np.arange(len(errors))[:, None]
            probabilities = np.maximum(is_own - errors, LEAST_PROBABILITY)
            self._units = np.sqrt(probabilities / probabilities.sum(axis=0))
            self.roots = np.sqrt(objective.shares) * self._units

    def projected(self, vectors: Matrix) -> Matrix:
        """R is diag(roots) after this projection, which drops the direction that moves every score alike."""
        return vectors - self._units * (self._units * vectors).sum(axis=0) if self.is_softmax else vectors

    def of_scores(self, scores: Matrix) -> Matrix:
        """Return Rᵀ scores."""
        return self.projected(self.roots * scores)


def _newton_step(
    objective: KernelCrossEntropy, here: LossAndGradient, approximation: Approximation, deadline: Deadline
) -> Matrix:
    """Solve (RRᵀK + penalty) δ = −g for δ = Ru, which makes the system symmetric in u.

    The step then falls short of Newton's gain by at most half of the residual's squared length.
    """
    design = objective.design
    n = design.n_rows
    curvature = _Curvature(objective, here.weights)
    shift = max(objective.penalty, LEAST_SHIFT * objective.mean_squared_length) or 1.0
    constant = design.x0 * shift / (INTERCEPT_DAMPING * float(curvature.diagonal.sum(axis=1).mean()))
    # Σβ = 0 at the minimum. What it lacks of that moves the intercept even if δ = 0.
    offsets = constant * objective.penalty / shift * here.weights[:, :n].sum(axis=1, keepdims=True)
    of_offsets = curvature.of_scores(offsets)
    sides = -curvature.projected(here.gradient[:, :n] / curvature.roots) - of_offsets
    cost_of_offsets = here.gradient[:, -1] @ offsets[:, 0] + 0.5 * np.vdot(of_offsets, of_offsets)
    inverse = approximation.inverse(np.sqrt(curvature.diagonal), shift, constant)

    def times(vectors: Matrix) -> Matrix:
        changes = curvature.roots * vectors
        scores = design.products(changes) + constant * changes.sum(axis=1, keepdims=True)
        return curvature.of_scores(scores) + shift * vectors

    steps = conjugate_gradients(times, lambda vectors: curvature.projected(inverse(vectors)), sides, True)
    # From w = 0 any step gains, but nearer the minimum a rough one gains next to nothing.
    n_least = LEAST_INNER_STEPS if here.weights.any() else 0
    is_late = False
    for n_done, (solution, residual) in enumerate(islice(steps, MAX_INNER_STEPS)):
        is_late = n_done >= n_least and deadline.has_passed
        moves = sides - residual - shift * solution
        gain = np.vdot(sides - 0.5 * (moves + shift * solution), moves) - cost_of_offsets
        share = min(MISSING_SHARE, math.sqrt(abs(gain) / (here.loss or 1.0)))
        if 0.5 * np.vdot(residual, residual) <= share * gain or is_late:
            break
    if gain <= 0.0 and is_late:
        # The gradient at least leads downhill.
        return -here.gradient / (
            objective.greatest_curvature * (objective.mean_squared_length + design.x0) + shift
        )
    changes = curvature.roots * solution
    return design.from_user(np.column_stack([changes, constant * changes.sum(axis=1) + offsets[:, 0]]))
