"""When to stop a logistic solver, which is a generator of its start and then of its iterates.

`tol` bounds the gradient for standardised features, so that it does not depend on their units.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_foundations._core import deadlines
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy, LossAndGradient

#: Scales that are this many times too large hide a real gradient.
MISLEADING_RATIO = 100.0
#: SGD's loss is noisy, so its progress is judged by means over this many epochs.
PATIENCE = 10
#: The certificate takes about so many times as long as the first value of the loss.
CERTIFICATE_PASSES = 2.0


def error_shares(objective: CrossEntropy, here: LossAndGradient) -> Vector:
    """Return each row's share of the squared errors. An outlier on the right side has next to none."""
    squares = objective.shares * here.errors**2
    return squares / squares.sum() if squares.any() else objective.shares


class Standardised:
    """The features' means and scales, for rows with these `shares`; and the objective, centred if `far`."""

    def __init__(self, objective: CrossEntropy, shares: Vector, far: float) -> None:
        given = objective.moments if shares is objective.shares else objective.design.moments(shares)
        design = objective.design.centred(given, far, may_copy=False)
        self.objective = replace(objective, design=design)
        self.moments = given if design is objective.design else design.moments(shares)
        self._means = np.append(design.x0 * self.moments[0, :-1], 0.0)
        # A constant column holds only the rounding errors of its centring, which must not be magnified.
        self._least_variances = (1e4 * EPSILON * (given[0] - self.moments[0])) ** 2
        self.scales = self._scales(self.moments)

    def misleads(self, shares: Vector) -> bool:
        """Say whether some scale is far larger than it is under these shares."""
        scales = self._scales(self.objective.design.moments(shares))
        return bool((self.scales > MISLEADING_RATIO * scales).any())

    @np.errstate(over="ignore", invalid="ignore")
    def slope(self, gradient: Matrix) -> float:
        """Return the largest entry that a gradient would have for features of mean 0 and variance 1."""
        centred = gradient[:, -1:] * self._means
        centred -= gradient
        return float((np.abs(centred, out=centred).max(axis=0) / self.scales).max())

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def greatest_fall(self, gradient: Matrix) -> float:
        """Bound how far the loss can fall, by the curvature of the penalty alone."""
        centred = (gradient - gradient[:, -1:] * self._means)[:, :-1]
        return float(np.vdot(centred, centred) / np.float64(2.0 * self.objective.penalty))

    @np.errstate(over="ignore", invalid="ignore")
    def _scales(self, moments: Matrix) -> Vector:
        objective = self.objective
        means, squares = moments
        # The penalty curves the objective as this much variance would.
        of_penalty = objective.penalty / objective.greatest_curvature
        variances = squares - objective.design.x0 * means**2 + of_penalty
        variances = np.maximum(variances, self._least_variances + 16.0 * EPSILON * squares)
        return np.append(np.sqrt(np.where(variances > 0.0, variances, 1.0))[:-1], 1.0)


@dataclass(frozen=True)
class Iterate:
    #: A `DesignMatrix`, or under a kernel a `KernelDesign`.
    design: Any
    weights: Matrix
    loss: float
    #: The largest entry of the gradient for standardised features. SGD has none.
    slope: float = math.nan
    #: The size of each row's greatest error. Only the last iterate keeps them, for its certificate.
    errors: Vector | None = None

    @property
    def user_weights(self) -> Matrix:
        return self.design.to_user(self.weights)


@dataclass(frozen=True)
class Descent:
    last: Iterate
    previous: Iterate
    #: At the start, and after each iteration.
    losses: list[float]
    settled: bool
    overflowed: bool
    #: Then `last` is the iterate of least loss.
    stopped: bool = False

    @property
    def has_risen(self) -> bool:
        """Whether the loss rose in one of the last steps, or over them all."""
        has_step_risen = np.diff(self.losses[-PATIENCE:]).max(initial=0.0) > 1e-9 * self.last.loss
        return bool(has_step_risen or self.last.loss > (1.0 + 1e-9) * self.losses[0])


def follow(
    iterates: Iterator[Iterate],
    max_iter: int,
    tol: float,
    record: Callable[[Iterate], None],
    monitor: Monitor,
) -> Descent:
    """Take the start, then iterates until they settle, overflow, use up `max_iter` or are stopped."""
    started = deadlines.now()
    best = previous = last = next(iterates)
    reserve = CERTIFICATE_PASSES * (deadlines.now() - started)
    losses = [last.loss]
    with monitor.until_interrupted():
        for following in iterates:
            if not math.isfinite(following.loss):
                return Descent(last, previous, losses, settled=False, overflowed=True)
            previous = last
            last = following
            best = last if last.loss <= best.loss else best
            losses.append(last.loss)
            record(last)
            if len(losses) > max_iter or _has_settled(last, losses, tol):
                break
            if monitor.is_over(reserve=reserve):
                return Descent(best, previous, losses, settled=False, overflowed=False, stopped=True)
    if monitor.interrupt:
        return Descent(best, previous, losses, settled=False, overflowed=False, stopped=True)
    return Descent(last, previous, losses, _has_settled(last, losses, tol), overflowed=False)


def _has_settled(last: Iterate, losses: list[float], tol: float) -> bool:
    if not math.isnan(last.slope):
        return tol > 0.0 and last.slope <= tol
    fall = (sum(losses[-2 * PATIENCE : -PATIENCE]) - sum(losses[-PATIENCE:])) / PATIENCE
    return tol > 0.0 and len(losses) > 2 * PATIENCE and fall < tol
