"""Fitting Platt's sigmoid, 1 / (1 + exp(A score + B)), to the held-out scores of each pair of classes."""

import math
from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._native.compilation import compiled

#: Scores that tell nothing may seem to tell the opposite. They get this slope, which keeps their order.
FLATTEST_SLOPE = -1e-6
#: The log odds against a class without weight.
NEVER = 700.0
MAX_STEPS, MAX_HALVINGS = 100, 40


@dataclass(frozen=True)
class HeldOutScores:
    """A pair has those between two `ends`. Each stands for `counts` equal rows of these total `weights`."""

    scores: Vector
    is_first: Mask
    weights: Vector
    counts: Vector
    ends: Indices


@dataclass(frozen=True)
class ClassSizes:
    counts: Vector
    weights: Vector
    #: (Σw)² / Σw²: so many rows of equal weight would give as precise a mean.
    effective: Vector

    def of(self, pairs: Indices) -> "ClassSizes":
        return ClassSizes(self.counts[pairs], self.weights[pairs], self.effective[pairs])


def platt_sigmoids(held_out: HeldOutScores, sizes: ClassSizes, noise: Vector) -> Matrix:
    """Return A and below it B. `sizes` has a row for each pair, and `noise` is the error of its scores.

    Uneven weights make a fit noisy. So the weighted sigmoid is shrunk towards the unweighted one, by the
    share of its gain in loss that chance explains, as in the estimator of James and Stein.
    """
    scores, ends = held_out.scores, held_out.ends
    first, second = np.repeat(sizes.effective, np.diff(ends), axis=0).T
    targets = np.where(held_out.is_first, (first + 1.0) / (first + 2.0), 1.0 / (second + 2.0))
    weighted = _fit_each(scores, targets, held_out.weights, ends, noise)
    shares = sizes.weights / sizes.weights.sum(axis=1, keepdims=True)
    # On average, two parameters fitted to n rows lower the mean loss by 1 / n.
    chance_gain = (shares**2 / sizes.effective).sum(axis=1) - 1.0 / sizes.counts.sum(axis=1)
    if (chance_gain < 1e-12).all():
        return weighted
    unweighted = _fit_each(scores, targets, held_out.counts, ends, noise)
    gain = _losses(unweighted, held_out, targets) - _losses(weighted, held_out, targets)
    shrinkage = np.divide(chance_gain, gain, out=np.ones(len(gain)), where=gain > np.abs(chance_gain))
    return weighted + shrinkage * (unweighted - weighted)


def _losses(sigmoids: Matrix, held_out: HeldOutScores, targets: Vector) -> Vector:
    """Return each pair's weighted mean of the cross-entropy."""
    A, B = np.repeat(sigmoids, np.diff(held_out.ends), axis=1)
    against = A * held_out.scores + B
    losses = np.logaddexp(0.0, against) - (1.0 - targets) * against
    sums, totals = np.add.reduceat([held_out.weights * losses, held_out.weights], held_out.ends[:-1], axis=1)
    return sums / totals


@compiled
def _fit_each(scores: Vector, targets: Vector, weights: Vector, ends: Indices, noise: Vector) -> Matrix:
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
    A, B = 0.0, flat
    loss, step_A, step_B, gain = _newton_step(centred, targets, shares, penalty, A, B)
    for _ in range(MAX_STEPS):
        if not gain > 1e-14 * loss:
            break
        for halvings in range(MAX_HALVINGS):
            length = 0.5**halvings
            trial = _newton_step(centred, targets, shares, penalty, A + length * step_A, B + length * step_B)
            if trial[0] < loss:
                A, B = A + length * step_A, B + length * step_B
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
    loss, slope_A, AA = 0.5 * penalty * A**2, penalty * A, penalty
    slope_B = AB = BB = 0.0
    for i in range(len(scores)):
        against = A * scores[i] + B
        odds = math.exp(-abs(against))
        p = (odds if against > 0.0 else 1.0) / (1.0 + odds)
        loss += shares[i] * (math.log1p(odds) + against * (targets[i] - (against <= 0.0)))
        error, bend = shares[i] * (targets[i] - p), shares[i] * odds / (1.0 + odds) ** 2
        slope_A, slope_B = slope_A + error * scores[i], slope_B + error
        AA, AB, BB = AA + bend * scores[i] ** 2, AB + bend * scores[i], BB + bend
    # Where only a few scores are near the boundary, rounding could leave the Hessian singular.
    AA += 1e-12 * AA
    determinant = AA * BB - AB * AB
    step_A, step_B = (AB * slope_B - BB * slope_A) / determinant, (AB * slope_A - AA * slope_B) / determinant
    return loss, step_A, step_B, -(slope_A * step_A + slope_B * step_B)
