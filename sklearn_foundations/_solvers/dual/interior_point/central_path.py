"""Mehrotra's primal-dual interior-point method, for problems on which SMO is slow.

SMO slows down as C grows or K loses conditioning. This method takes a few dozen steps regardless, but each
needs a factorisation, so it serves only a working set or a linear kernel with few features.

Each bound has a *slack*, the distance of β from it, and a Lagrange *multiplier*. At the optimum,
residual − intercept = upper multiplier − lower multiplier, and slack × multiplier = 0. The method follows the
path on which every such product is the same, as that value falls to zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.interior_point.crossover import MAX_ROUNDS, crossover
from sklearn_foundations._solvers.dual.interior_point.newton import Hessian, NewtonSystem, memberships
from sklearn_foundations._solvers.dual.problem import Point

#: Most problems take a few dozen steps; a rare class at a large C can take a few hundred.
MAX_STEPS = 300
#: Stop when this many steps hardly lower the gap.
STALLED_STEPS = 10
#: Stop when the mean slack × multiplier is this small beside the mean |β|.
FINAL_GAP = 1e-11
FRACTION_TO_BOUNDARY = 0.995
#: How each slack moves with β. Row 0 is for the lower bounds and row 1 for the upper, as in `_Iterate`.
SIDES = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class _Iterate:
    """A point strictly inside the bounds, or a direction from one."""

    slacks: Matrix
    multipliers: Matrix
    intercepts: Vector

    @cached_property
    def gap(self) -> float:
        return float(np.vdot(self.slacks, self.multipliers)) / self.slacks.size

    def moved(self, direction: "_Iterate", fraction: float) -> "_Iterate":
        """Take the full step, or else that fraction of the way to the first zero slack or multiplier."""
        fastest_fall = -min(
            (direction.slacks / self.slacks).min(), (direction.multipliers / self.multipliers).min()
        )
        length = fraction / max(fastest_fall, fraction)
        return _Iterate(
            self.slacks + length * direction.slacks,
            self.multipliers + length * direction.multipliers,
            self.intercepts + length * direction.intercepts,
        )


def solve_by_interior_points(hessian: Hessian, start: Point, tol: float, budget: Budget) -> Point:
    """Follow the central path while the budget lasts, and cross over to an exact solution where it ends."""
    interior = start.beta
    for interior in islice(central_path(hessian, start), budget.left):  # noqa: B007
        budget.spend()
        if not budget.left:
            break
    return crossover(hessian, start, interior, tol, MAX_ROUNDS if budget.left else 0)


def central_path(hessian: Hessian, start: Point) -> Iterator[Vector]:
    """Yield values of β, strictly inside the bounds of `start`, that approach the optimum with its sums."""
    lower = start.lower
    upper = start.upper
    linear_term = start.residual + hessian.times(start.beta)
    A = memberships(start.groups)
    iterate = _first_iterate(hessian, start, len(A))
    gaps = [np.inf] * STALLED_STEPS
    beta = _beta(iterate, lower, upper)
    for _ in range(MAX_STEPS):
        try:
            iterate = _step(hessian, A, iterate, linear_term - hessian.times(beta), A @ (start.beta - beta))
        except np.linalg.LinAlgError:
            return
        if not np.isfinite(iterate.gap):
            return
        beta = _beta(iterate, lower, upper)
        yield beta
        gaps.append(iterate.gap)
        if iterate.gap <= FINAL_GAP * np.abs(beta).mean() or iterate.gap > 0.9 * gaps[-1 - STALLED_STEPS]:
            return


def _beta(iterate: _Iterate, lower: Vector, upper: Vector) -> Vector:
    # Measuring from the nearer bound keeps the digits of a tiny β in a huge box.
    above, below = iterate.slacks
    return np.where(above < below, lower + above, upper - below)


def _first_iterate(hessian: Hessian, start: Point, n_groups: int) -> _Iterate:
    half_widths = 0.5 * (start.upper - start.lower)
    # A few very heavy rows would swamp the others if they started in the middle of their bounds.
    depth = np.minimum(half_widths, np.median(half_widths))
    beta = np.clip(start.beta, start.lower + depth, start.upper - depth)
    slacks = np.array([beta - start.lower, start.upper - beta])
    residual = start.residual - hessian.times(beta - start.beta)
    multipliers = np.maximum(-SIDES * residual, 0.0) + max(np.abs(residual).mean(), 1.0)
    return _Iterate(slacks, multipliers * depth / slacks, np.zeros(n_groups))


def _step(hessian: Hessian, A: Matrix, iterate: _Iterate, residual: Vector, shortfall: Vector) -> _Iterate:
    """Predict a step straight to the optimum; then correct it, and centre it by how far it got."""
    slacks = iterate.slacks
    multipliers = iterate.multipliers
    penalty = multipliers / slacks
    # The small extra shift covers eigenvalues of K that rounding has pushed below zero.
    system = NewtonSystem(hessian, penalty.sum(axis=0) + 100.0 * EPSILON * hessian.diagonal, A)
    errors = residual - np.dot(iterate.intercepts, A)

    def direction(products: Matrix) -> _Iterate:
        """Return the Newton direction to the point where slack × multiplier equals `products`."""
        wanted = products / slacks
        step, intercept_steps = system.solve(errors + wanted[0] - wanted[1], shortfall)
        slack_steps = SIDES * step
        return _Iterate(slack_steps, wanted - multipliers - penalty * slack_steps, intercept_steps)

    predictor = direction(np.zeros_like(slacks))
    centring = (iterate.moved(predictor, 1.0).gap / iterate.gap) ** 3
    corrector = direction(centring * iterate.gap - predictor.slacks * predictor.multipliers)
    return iterate.moved(corrector, FRACTION_TO_BOUNDARY)
