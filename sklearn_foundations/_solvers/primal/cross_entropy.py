"""The objective of logistic regression, and its derivatives.

    E(w) = (1/N) Σ ln(1 + exp(−y w·x)) + ‖w‖² / (2CN)

N is the total weight, and the intercept is not penalised. With more than two classes, the loss of a row is
minus the logarithm of its class's softmax probability. x₀ is 1, or without an intercept 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._linalg.partial_sums import sum_over
from sklearn_foundations._native.cross_entropy import (
    MAX_REPEATS,
    Schedule,
    binary_pass,
    binary_terms,
    sgd_sweep,
    softmax_in_place,
)

#: A margin that falls by less than this, relative to the greatest rise, has not fallen.
NEGLIGIBLE_FALL = 1e-6
#: Newton's method raises the margins of separable rows by about 1 in every step.
LEAST_RISE = 0.1
#: A row this far on the right side, such as an outlier, has no effect on a step.
SETTLED_MARGIN = 100.0


@dataclass(frozen=True)
class LossAndGradient:
    weights: Matrix
    loss: float
    gradient: Matrix
    #: For each row, the probability of the classes that it does not belong to.
    errors: Vector


def losses_and_errors(scores: Matrix, labels: Indices) -> tuple[Vector, Matrix]:
    """Return each row's loss, and target − probability for each score. The scores are overwritten."""
    if len(scores) == 1:
        signs = 2.0 * labels - 1.0
        losses = signs * scores[0]
        binary_terms(losses, scores[0])
        return losses, np.multiply(scores, signs, out=scores)
    losses = softmax_in_place(scores, labels)
    own = labels, np.arange(len(labels))
    # Summing the other classes keeps the digits of a tiny error, which 1 − p would lose.
    scores[own] = 0.0
    scores[own] = -scores.sum(axis=0)
    return losses, np.negative(scores, out=scores)


@dataclass(frozen=True)
class CrossEntropy:
    design: DesignMatrix
    labels: Indices
    n_classes: int
    #: Each row's weight, divided by N.
    shares: Vector
    #: 1 / (CN).
    penalty: float

    @property
    def greatest_curvature(self) -> float:
        """The greatest second derivative of a row's loss by its scores."""
        return 0.25 if self.n_classes == 2 else 0.5

    @cached_property
    def penalties(self) -> Vector:
        return np.append(np.full(self.design.width - 1, self.penalty), 0.0)

    @cached_property
    def moments(self) -> Matrix:
        return self.design.moments(self.shares)

    @property
    def mean_squared_length(self) -> float:
        with np.errstate(over="ignore"):
            return float(self.moments[1, :-1].sum())

    def squared_norm(self, weights: Matrix) -> float:
        """Return ‖w‖²."""
        return float(np.einsum("ij,ij", weights[:, :-1], weights[:, :-1]))

    def sgd_steps(
        self, weights: Matrix, visits: Indices, repeats: Vector, schedule: Schedule, visited: float
    ) -> float:
        """Step on each of these rows in turn, in place. Return the weight visited, with that before."""
        steps_per_row = len(weights) * np.clip(repeats.mean(), 1.0, MAX_REPEATS)
        for span in spans(len(visits), max(1, int(self.design.rows_per_call / steps_per_row))):
            visited = sgd_sweep(
                self.design.rows, self.labels, repeats, visits[span], weights, schedule, visited
            )
        return visited

    def is_better_than_zero(self, weights: Matrix) -> bool:
        return bool(weights.any() and replace(self, penalty=0.0).at(weights).loss < np.log(self.n_classes))

    @np.errstate(over="ignore", invalid="ignore")
    def at(self, weights: Matrix) -> LossAndGradient:
        errors = np.empty(len(self.labels))
        add_terms = self._add_binary if self.n_classes == 2 else self._add_softmax

        def add(span: slice, total: Vector) -> None:
            total[0] += add_terms(span, weights, errors[span], total[1:].reshape(weights.shape))

        total = sum_over(self.design.strips(len(weights)), add, (1 + weights.size,), self.design.workers)
        shrinkage = self.penalties * weights
        gradient = total[1:].reshape(weights.shape) + shrinkage
        gradient[:, -1] *= self.design.x0
        return LossAndGradient(weights, float(total[0] + 0.5 * np.vdot(shrinkage, weights)), gradient, errors)

    def hessian(self, here: LossAndGradient) -> Matrix:
        """Return it for the flattened weights, without the penalty."""
        if self.n_classes == 2:
            return self.design.scatter(self.shares * here.errors * (1.0 - here.errors))
        # A class's own block is the sum of its pairs' blocks, in which nothing cancels.
        blocks = self._pair_scatters(here.weights)
        own = np.arange(self.n_classes)
        blocks[own, :, own] = 0.0
        blocks[own, :, own] = -blocks.sum(axis=2)
        return np.negative(blocks, out=blocks).reshape(here.weights.size, -1)

    def curvature_moments(self, here: LossAndGradient) -> Matrix:
        """Return Σ share · p (1 − p) · x for each score, and below that the same for x²."""
        if self.n_classes == 2:
            return self.design.moments(self.shares * here.errors * (1.0 - here.errors))

        def add(span: slice, total: Matrix) -> None:
            curvatures = self._probabilities(here.weights, span)
            curvatures *= (1.0 - curvatures) * self.shares[span]
            strip = self.design.take(span)
            total[0] += strip.combine(curvatures)
            total[1] += replace(strip, table=strip.table**2).combine(curvatures)

        strips = self.design.strips(self.n_classes)
        return sum_over(strips, add, (2, *here.weights.shape), self.design.workers)

    def has_no_minimum(self, weights: Matrix, previous: Matrix) -> bool:
        """Say whether the user's weights separate the classes, or have raised margins and lowered none."""
        if self.penalty > 0.0:
            return False
        margins = self._margins(weights)
        rises = self._margins(weights - previous)
        greatest_rise = rises[margins < SETTLED_MARGIN].max(initial=0.0)
        is_climbing = greatest_rise > LEAST_RISE and rises.min() >= -NEGLIGIBLE_FALL * greatest_rise
        return bool(margins.min() > 0.0 or is_climbing)

    def _margins(self, weights: Matrix) -> Vector:
        """Return by how much each row's class beats each other class."""
        scores = self.design.times(self.design.from_user(weights)).T
        if self.n_classes == 2:
            return (2.0 * self.labels - 1.0) * scores[:, 0]
        is_own = self.labels[:, None] == np.arange(self.n_classes)
        return (scores[is_own][:, None] - scores)[~is_own]

    def _add_binary(self, span: slice, weights: Matrix, errors: Vector, gradient: Matrix) -> float:
        rows = self.design.rows_in(span)
        return binary_pass(rows, self.labels[span], self.shares[span], weights[0], errors, gradient[0])

    @np.errstate(over="ignore", invalid="ignore")
    def _add_softmax(self, span: slice, weights: Matrix, errors: Vector, gradient: Matrix) -> float:
        strip = self.design.take(span)
        slopes = strip.times(weights)
        losses = softmax_in_place(slopes, self.labels[span])
        own = self.labels[span], np.arange(len(losses))
        errors[:] = 1.0 - slopes[own]
        slopes[own] = -errors
        slopes *= self.shares[span]
        gradient += strip.combine(slopes)
        return float(self.shares[span] @ losses)

    def _probabilities(self, weights: Matrix, span: slice) -> Matrix:
        scores = self.design.take(span).times(weights)
        softmax_in_place(scores, self.labels[span])
        return scores

    def _pair_scatters(self, weights: Matrix) -> Matrix:
        """Return Σ share · p q · xxᵀ, for the probabilities p and q of each pair of classes."""

        def factors(span: slice) -> Matrix:
            return np.sqrt(self.shares[span]) * self._probabilities(weights, span)

        if not self.design.is_sparse:
            scores, columns = np.divmod(np.arange(weights.size), self.design.width)
            return self.design.coupled_scatter(factors, scores, columns).reshape(weights.shape * 2)
        blocks = np.zeros(weights.shape * 2)
        by_class = factors(slice(0, self.design.n_rows))
        for a, b in combinations(range(self.n_classes), 2):
            blocks[a, :, b] = blocks[b, :, a] = self.design.scatter(by_class[a] * by_class[b])
        return blocks
