"""From each pair's scores to probabilities: Platt's sigmoid, and the coupling of Wu, Lin and Weng (2004)."""

import math

import numpy as np
from scipy.special import expit

from sklearn_foundations._core.compilation import compiled
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations.svm._one_vs_one import all_pairs

#: Scores that tell nothing may seem to tell the opposite. They get this slope, which keeps their order.
FLATTEST_SLOPE = -1e-6
#: The log odds against a class without weight.
NEVER = 700.0
#: The coupling needs every pair's probability to be at least this.
LEAST_PROBABILITY = 1e-7
MAX_STEPS, MAX_HALVINGS, COUPLED_ENTRIES = 100, 40, 2**20


def class_probabilities(scores: Matrix, sigmoids: Matrix, n_classes: int) -> Matrix:
    """`scores` has a column for each pair, which is positive for its first class."""
    against = scores * sigmoids[0] + sigmoids[1]
    if n_classes == 2:
        return expit(np.hstack([-against, against]))
    by_pair = np.clip(expit(-against), LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
    strips = spans(len(by_pair), max(COUPLED_ENTRIES // n_classes**2, 1))
    return np.vstack([_coupled(by_pair[strip], n_classes) for strip in strips])


def _coupled(by_pair: Matrix, n_classes: int) -> Matrix:
    """Minimise Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² = pᵀQp over Σp = 1. Adding 11ᵀ makes Q regular, and moves no p."""
    r, (first, second) = np.zeros((len(by_pair), n_classes, n_classes)), all_pairs(n_classes).T
    r[:, first, second], r[:, second, first] = by_pair, 1.0 - by_pair
    Q, diagonal = -r * r.transpose(0, 2, 1), np.arange(n_classes)
    Q[:, diagonal, diagonal] = (r * r).sum(axis=1)
    p = np.maximum(np.linalg.solve(Q + 1.0, np.ones((len(Q), n_classes, 1)))[..., 0], 1e-300)
    return p / p.sum(axis=1, keepdims=True)


@compiled
def fit_sigmoids(scores: Vector, is_first: Vector, weights: Vector, ends: Indices) -> Matrix:
    """Return A and below it B, for the scores between each two `ends`."""
    sigmoids = np.empty((2, len(ends) - 1))
    for pair in range(len(ends) - 1):
        span = slice(ends[pair], ends[pair + 1])
        sigmoids[0, pair], sigmoids[1, pair] = _fit(scores[span], is_first[span], weights[span])
    return sigmoids


@compiled
def _fit(scores: Vector, is_first: Vector, weights: Vector) -> tuple[float, float]:
    """Minimise the cross-entropy against Platt's targets, by Newton's method."""
    total, first = weights.sum(), (weights * is_first).sum()
    # Small weights, such as those that add up to 1, do not make a class's rows fewer.
    n_first, n_second = max(first, is_first.sum()), max(total - first, len(scores) - is_first.sum())
    targets = is_first * (n_first + 1.0) / (n_first + 2.0) + (1.0 - is_first) / (n_second + 2.0)
    shares = weights / total
    mean, prior = (shares * scores).sum(), (shares * targets).sum()
    flat = math.log((1.0 - prior) / prior) if prior < 1.0 else -NEVER
    A, B, centred = 0.0, flat, scores - mean
    loss, step_A, step_B, gain = _newton_step(centred, targets, shares, A, B)
    for _ in range(MAX_STEPS):
        if not gain > 1e-14 * loss:
            break
        for halvings in range(MAX_HALVINGS):
            length = 0.5**halvings
            trial = _newton_step(centred, targets, shares, A + length * step_A, B + length * step_B)
            if trial[0] < loss:
                A, B = A + length * step_A, B + length * step_B
                loss, step_A, step_B, gain = trial
                break
        else:
            break
    return (A, B - A * mean) if A < FLATTEST_SLOPE else (FLATTEST_SLOPE, flat)


@compiled
def _newton_step(
    scores: Vector, targets: Vector, shares: Vector, A: float, B: float
) -> tuple[float, float, float, float]:
    """Return the loss, the step in A and B, and twice the gain that it promises."""
    loss = slope_A = slope_B = AA = AB = BB = 0.0
    for i in range(len(scores)):
        against = A * scores[i] + B
        odds = math.exp(-abs(against))
        p = (odds if against > 0.0 else 1.0) / (1.0 + odds)
        loss += shares[i] * (math.log1p(odds) + against * (targets[i] - (against <= 0.0)))
        error, bend = shares[i] * (targets[i] - p), shares[i] * odds / (1.0 + odds) ** 2
        slope_A, slope_B = slope_A + error * scores[i], slope_B + error
        AA, AB, BB = AA + bend * scores[i] ** 2, AB + bend * scores[i], BB + bend
    # Equal scores would leave the Hessian singular.
    AA += 1e-12 * AA + 1e-30
    determinant = AA * BB - AB * AB
    step_A, step_B = (AB * slope_B - BB * slope_A) / determinant, (AB * slope_A - AA * slope_B) / determinant
    return loss, step_A, step_B, -(slope_A * step_A + slope_B * step_B)
