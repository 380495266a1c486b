"""Newton's method for Platt's sigmoid, 1 / (1 + exp(A score + B))."""

import math

import numpy as np

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.types import Indices, Matrix, Vector

#: Scores that tell nothing may seem to tell the opposite. They get this slope, which keeps their order.
FLATTEST_SLOPE = -1e-6
MAX_STEPS = 100
MAX_HALVINGS = 40


@compiled
def fit_sigmoids(scores: Vector, targets: Vector, weights: Vector, ends: Indices, noise: Vector) -> Matrix:
    """Return A and below it B, for the scores between each two `ends`."""
    sigmoids = np.empty((2, len(ends) - 1))
    for pair in range(len(ends) - 1):
        span = slice(ends[pair], ends[pair + 1])
        sigmoids[0, pair], sigmoids[1, pair] = _fit(scores[span], targets[span], weights[span], noise[pair])
    return sigmoids


@compiled
def _fit(scores: Vector, targets: Vector, weights: Vector, noise: float) -> tuple[float, float]:
    """Minimise the cross-entropy against the targets, by Newton's method.

    Errors of the size `noise` in the scores would add about ½ p (1 − p) (A · noise)² to it. With that term,
    scores that differ only by such errors get a flat sigmoid.
    """
    shares = weights / weights.sum()
    mean = (shares * scores).sum()
    prior = (shares * targets).sum()
    flat = math.log((1.0 - prior) / prior)
    penalty = prior * (1.0 - prior) * noise**2
    centred = scores - mean
    A = 0.0
    B = flat
    loss, step_A, step_B, gain = _newton_step(centred, targets, shares, penalty, A, B)
    for _ in range(MAX_STEPS):
        if not gain > 1e-14 * loss:
            break
        for halvings in range(MAX_HALVINGS):
            length = 0.5**halvings
            trial = _newton_step(centred, targets, shares, penalty, A + length * step_A, B + length * step_B)
            if trial[0] < loss:
                A = A + length * step_A
                B = B + length * step_B
                loss, step_A, step_B, gain = trial
                break
        else:
            break
    return (A, B - A * mean) if A < FLATTEST_SLOPE else (FLATTEST_SLOPE, flat)


@compiled
def _newton_step(
    scores: Vector, targets: Vector, shares: Vector, penalty: float, A: float, B: float
) -> tuple[float, float, float, float]:
    """Return the loss, the step in A and B, and twice the gain that it promises."""
    loss = 0.5 * penalty * A**2
    slope_A = penalty * A
    AA = penalty
    slope_B = AB = BB = 0.0
    for i in range(len(scores)):
        against = A * scores[i] + B
        odds = math.exp(-abs(against))
        p = (odds if against > 0.0 else 1.0) / (1.0 + odds)
        loss += shares[i] * (math.log1p(odds) + against * (targets[i] - (against <= 0.0)))
        error = shares[i] * (targets[i] - p)
        bend = shares[i] * odds / (1.0 + odds) ** 2
        slope_A = slope_A + error * scores[i]
        slope_B = slope_B + error
        AA = AA + bend * scores[i] ** 2
        AB = AB + bend * scores[i]
        BB = BB + bend
    # Where only a few scores are near the boundary, rounding could leave the Hessian singular.
    AA += 1e-12 * AA
    determinant = AA * BB - AB * AB
    step_A = (AB * slope_B - BB * slope_A) / determinant
    step_B = (AB * slope_A - AA * slope_B) / determinant
    return loss, step_A, step_B, -(slope_A * step_A + slope_B * step_B)
