"""Fitting Platt's sigmoid, 1 / (1 + exp(A score + B)), to the held-out scores of each pair of classes."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._native.platt import fit_sigmoids

#: The log odds against a class without weight.
NEVER = 700.0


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
    scores = held_out.scores
    ends = held_out.ends
    first, second = np.repeat(sizes.effective, np.diff(ends), axis=0).T
    targets = np.where(held_out.is_first, (first + 1.0) / (first + 2.0), 1.0 / (second + 2.0))
    weighted = fit_sigmoids(scores, targets, held_out.weights, ends, noise)
    shares = sizes.weights / sizes.weights.sum(axis=1, keepdims=True)
    # On average, two parameters fitted to n rows lower the mean loss by 1 / n.
    chance_gain = (shares**2 / sizes.effective).sum(axis=1) - 1.0 / sizes.counts.sum(axis=1)
    if (chance_gain < 1e-12).all():
        return weighted
    unweighted = fit_sigmoids(scores, targets, held_out.counts, ends, noise)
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
