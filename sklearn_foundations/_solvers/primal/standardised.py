"""Logistic regression's gradient for standardised features, so that `tol` does not depend on their units."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy, LossAndGradient

#: Scales that are this many times too large hide a real gradient.
MISLEADING_RATIO = 100.0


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
        variances = (
            squares - objective.design.x0 * means**2 + objective.penalty / objective.greatest_curvature
        )
        variances = np.maximum(variances, self._least_variances + 16.0 * EPSILON * squares)
        return np.append(np.sqrt(np.where(variances > 0.0, variances, 1.0))[:-1], 1.0)
