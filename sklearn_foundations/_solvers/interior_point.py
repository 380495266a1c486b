"""Mehrotra's primal-dual interior-point method, for problems on which SMO crawls.

SMO slows down as C grows or K loses conditioning. This method takes a few dozen steps regardless, but each
needs a factorisation, so it serves only a working set or a linear kernel with few features.

Each bound has a *room*, the distance of β from it, and a *force*, its Lagrange multiplier. At the optimum
residual − intercept = upper force − lower force, and room × force = 0. The method follows the path on
which every room × force is the same, as that value falls to zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_foundations._solvers.newton import Hessian, NewtonSystem
from sklearn_foundations._solvers.problem import Point
from sklearn_foundations._types import EPSILON, Matrix, Vector

#: Most problems take a few dozen steps; a rare class at a large C can take a few hundred.
MAX_STEPS = 300
#: Stop when this many steps hardly lower the gap.
STALLED_STEPS = 10
#: Stop when the mean room × force is this small beside the mean multiplier.
FINAL_GAP = 1e-11
FRACTION_TO_BOUNDARY = 0.995
#: Row 0 of `rooms` and `forces` is for the lower bounds and row 1 for the upper: how each room moves with β.
SIDES = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class _Iterate:
    """A point strictly inside the bounds, or a direction from one."""

    rooms: Matrix
    forces: Matrix
    intercept: float

    @property
    def gap(self) -> float:
        return float(np.vdot(self.rooms, self.forces)) / self.rooms.size

    def moved(self, direction: "_Iterate", fraction: float) -> "_Iterate":
        """Take the full step, or else that fraction of the way to the first zero room or force."""
        fastest_fall = -min((direction.rooms / self.rooms).min(), (direction.forces / self.forces).min())
        length = fraction / max(fastest_fall, fraction)
        return _Iterate(
            self.rooms + length * direction.rooms,
            self.forces + length * direction.forces,
            self.intercept + length * direction.intercept,
        )


def central_path(hessian: Hessian, start: Point) -> Iterator[Vector]:
    """Yield multipliers, strictly inside the bounds of `start`, that approach the optimum with its Σβ."""
    lower, upper = start.lower, start.upper
    targets = start.residual + hessian.times(start.beta)
    total = start.beta.sum()
    iterate = _first_iterate(hessian, start)
    gaps = [np.inf] * STALLED_STEPS
    for _ in range(MAX_STEPS):
        beta = _multipliers(iterate, lower, upper)
        try:
            iterate = _step(hessian, iterate, targets - hessian.times(beta), total - beta.sum())
        except np.linalg.LinAlgError:
            return
        if not np.isfinite(iterate.gap):
            return
        beta = _multipliers(iterate, lower, upper)
        yield beta
        gaps.append(iterate.gap)
        if iterate.gap <= FINAL_GAP * np.abs(beta).mean() or iterate.gap > 0.9 * gaps[-1 - STALLED_STEPS]:
            return


def _multipliers(iterate: _Iterate, lower: Vector, upper: Vector) -> Vector:
    # Measuring from the nearer bound keeps the digits of a tiny multiplier in a huge box.
    above, below = iterate.rooms
    return np.where(above < below, lower + above, upper - below)


def _first_iterate(hessian: Hessian, start: Point) -> _Iterate:
    half_widths = 0.5 * (start.upper - start.lower)
    # A few very heavy rows would swamp the others if they started in the middle of their bounds.
    depth = np.minimum(half_widths, np.median(half_widths))
    beta = np.clip(start.beta, start.lower + depth, start.upper - depth)
    rooms = np.array([beta - start.lower, start.upper - beta])
    residual = start.residual - hessian.times(beta - start.beta)
    forces = np.maximum(-SIDES * residual, 0.0) + max(np.abs(residual).mean(), 1.0)
    return _Iterate(rooms, forces * depth / rooms, 0.0)


def _step(hessian: Hessian, iterate: _Iterate, residual: Vector, shortfall: float) -> _Iterate:
    """Predict a step straight to the optimum; then correct it, and centre it by how far it got."""
    rooms, forces = iterate.rooms, iterate.forces
    stiffness = forces / rooms
    # The small extra shift covers eigenvalues of K that rounding has pushed below zero.
    system = NewtonSystem(hessian, stiffness.sum(axis=0) + 100.0 * EPSILON * hessian.diagonal)

    def direction(products: Matrix) -> _Iterate:
        """Return the Newton direction to the point where room × force equals `products`."""
        wanted = products / rooms
        step, level = system.solve(residual - iterate.intercept + wanted[0] - wanted[1], shortfall)
        room_steps = SIDES * step
        return _Iterate(room_steps, wanted - forces - stiffness * room_steps, level)

    predictor = direction(np.zeros_like(rooms))
    centring = (iterate.moved(predictor, 1.0).gap / iterate.gap) ** 3
    corrector = direction(centring * iterate.gap - predictor.rooms * predictor.forces)
    return iterate.moved(corrector, FRACTION_TO_BOUNDARY)
