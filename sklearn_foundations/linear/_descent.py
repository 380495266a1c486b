"""Minimising the cross-entropy with its full gradient: gradient descent, Newton's method and L-BFGS.

Each method is a generator of iterates that starts at w = 0; the caller decides when to stop.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, norm

from sklearn_foundations._inputs.tables import centre_of, column_squares, require_moderate_columns, shifted
from sklearn_foundations._types import EPSILON, Matrix, Vector
from sklearn_foundations.linear._base import scores_of
from sklearn_foundations.linear._cross_entropy import CrossEntropy, Evaluation

POWER_ITERATIONS = 20
LBFGS_MEMORY = 20
#: Relative to the Hessian's diagonal: lets collinear features, and the softmax's free shift, be factorised.
DAMPING = 1e-12
#: Newton's method keeps its Hessian while the slope is below the first and each step cuts it by the second.
NEAR_MINIMUM, QUICK_PROGRESS = 1e-3, 0.2
SUFFICIENT_DECREASE = 1e-4
MAX_HALVINGS = 60


@dataclass(frozen=True)
class Iterate:
    weights: Matrix
    loss: float
    #: The largest entry of the gradient for standardised features, so that `tol` does not depend on units.
    slope: float


class Standardised:
    """The same objective on shifted features, and the change to coordinates of mean 0 and variance 1.

    Sparse columns cannot be shifted, so what is left of their means is taken out in that change.
    """

    def __init__(self, objective: CrossEntropy) -> None:
        table, shares = objective.table, objective.shares
        self._shift = self._means = np.zeros(table.shape[1])
        if objective.fit_intercept:
            self._shift = centre_of(table, shares)
            table = shifted(table, self._shift, by_columns=True)
            self._means = shares @ table
        self.objective = replace(objective, table=table)
        squares = column_squares(table, shares)
        require_moderate_columns(table, squares)
        variances = squares - self._means**2 + objective.penalty / objective.steepest_bend
        # A constant column holds only the rounding of its shift, which must not be magnified.
        variances = np.maximum(variances, (1e4 * EPSILON * self._shift) ** 2)
        self.scales = np.append(np.sqrt(np.where(variances > 0.0, variances, 1.0)), 1.0)

    def gradient(self, gradient: Matrix, is_shifted: bool = True) -> Vector:
        """Return a gradient in the standard coordinates, flattened."""
        means = self._means if is_shifted else self._means + self._shift
        return ((gradient - np.outer(gradient[:, -1], np.append(means, 0.0))) / self.scales).ravel()

    def step(self, standard: Vector) -> Matrix:
        """Return a step in the standard coordinates as a change of the weights."""
        step = standard.reshape(-1, len(self.scales)) / self.scales
        step[:, -1] -= step[:, :-1] @ self._means
        return step

    def iterate(self, here: Evaluation) -> Iterate:
        """Report a point of the shifted objective in the user's coordinates."""
        weights = here.weights.copy()
        weights[:, -1] -= weights[:, :-1] @ self._shift
        return Iterate(weights, here.loss, float(np.abs(self.gradient(here.gradient)).max()))


def gradient_descent(objective: CrossEntropy, rate: float | None) -> Iterator[Iterate]:
    """Take w ← w − η ∇E, on the features as they are."""
    standardised = Standardised(objective)
    rate = rate or 1.0 / _greatest_curvature(objective)
    weights = objective.origin
    while True:
        here = objective.evaluate(weights)
        with np.errstate(over="ignore", invalid="ignore"):
            slope = float(np.abs(standardised.gradient(here.gradient, is_shifted=False)).max())
            iterate = Iterate(weights, here.loss, slope)
            weights = weights - rate * here.gradient
        yield iterate


def _greatest_curvature(objective: CrossEntropy) -> float:
    """Bound the Hessian anywhere, by power iteration. Any rate below twice its inverse lowers the loss."""
    vector: Vector = np.random.default_rng(0).normal(size=objective.origin[0].shape)
    vector[-1] *= objective.fit_intercept
    for _ in range(POWER_ITERATIONS):
        weighted = objective.shares * scores_of(objective.table, vector / (norm(vector) or 1.0))
        vector = np.append(weighted @ objective.table, weighted.sum() * objective.fit_intercept)
    return objective.steepest_bend * float(norm(vector)) + objective.penalty or 1.0


def newton(objective: CrossEntropy) -> Iterator[Iterate]:
    """Step to the minimum of the local quadratic, and back off if the loss does not fall."""
    standardised = Standardised(objective)
    objective = standardised.objective
    scales = np.tile(standardised.scales, len(objective.origin))
    here, last_slope = objective.evaluate(objective.origin), 0.0
    while True:
        iterate = standardised.iterate(here)
        yield iterate
        # The Hessian costs most, and near the minimum it hardly changes.
        if not iterate.slope < min(QUICK_PROGRESS * last_slope, NEAR_MINIMUM):
            hessian = objective.hessian(here.probabilities) / np.outer(scales, scales)
            hessian[np.diag_indices_from(hessian)] += DAMPING * (hessian.diagonal() + EPSILON**0.5)
            factor = cho_factor(hessian.T, overwrite_a=True, check_finite=False)
        last_slope = iterate.slope
        step = -(cho_solve(factor, here.gradient.ravel() / scales) / scales).reshape(here.weights.shape)
        # Adding the same to every class's score changes no probability, so that part of a step is noise.
        here, _ = _line_search(objective, here, step if len(step) == 1 else step - step.mean(axis=0))


def lbfgs(objective: CrossEntropy) -> Iterator[Iterate]:
    """Estimate Newton's step from the last few changes of the weights and of the gradient."""
    standardised = Standardised(objective)
    objective = standardised.objective
    history: deque[tuple[Vector, Vector]] = deque(maxlen=LBFGS_MEMORY)
    here = objective.evaluate(objective.origin)
    while True:
        yield standardised.iterate(here)
        gradient = standardised.gradient(here.gradient)
        direction = -_apply_inverse_hessian(history, gradient)
        there, length = _line_search(objective, here, standardised.step(direction))
        move, turn = length * direction, standardised.gradient(there.gradient) - gradient
        if move @ turn > 0.0 and turn @ turn > 0.0:
            history.append((move, turn))
        else:
            history.clear()
        here = there


def _apply_inverse_hessian(history: deque[tuple[Vector, Vector]], gradient: Vector) -> Vector:
    """Nocedal's two-loop recursion."""
    result, parts = gradient.copy(), []
    for move, turn in reversed(history):
        curvature = move @ turn
        parts.append((move, turn, curvature, (move @ result) / curvature))
        result -= parts[-1][-1] * turn
    if history:
        move, turn = history[-1]
        result *= (move @ turn) / (turn @ turn)
    for move, turn, curvature, amount in reversed(parts):
        result += (amount - (turn @ result) / curvature) * move
    return result


def _line_search(objective: CrossEntropy, here: Evaluation, step: Matrix) -> tuple[Evaluation, float]:
    """Halve the step until the loss falls by a fair share of its promise. Return the length taken too."""
    promised = SUFFICIENT_DECREASE * np.vdot(here.gradient, step)
    for length in 0.5 ** np.arange(MAX_HALVINGS):
        there = objective.evaluate(here.weights + length * step)
        # Near the minimum the fall is below the loss's rounding, while the gradient can still improve.
        if there.loss <= here.loss * (1.0 + 16.0 * EPSILON) + length * promised:
            return there, length
    return here, 0.0
