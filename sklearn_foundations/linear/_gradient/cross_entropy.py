"""The objective of logistic regression, and its derivatives.

    E(w) = (1/N) Σ ln(1 + exp(−y w·x)) + ‖w‖² / (2CN)

N is the total weight, and the intercept is not penalised. With more than two classes, the loss of a row is
minus the logarithm of its class's softmax probability.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._linalg.scatter import scatter
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations.linear._base import scores_of, signs_for
from sklearn_foundations.linear._gradient.passes import binary_pass, scaled_copies, softmax_in_place
from sklearn_foundations.linear._gradient.strips import Strips

#: A margin that falls by less than this, relative to the greatest rise, has not fallen.
NEGLIGIBLE_FALL = 1e-6
#: Newton's method raises the margins of separable rows by about 1 in every step.
LEAST_RISE = 0.1
SETTLED_MARGIN = 100.0


@dataclass(frozen=True)
class Evaluation:
    weights: Matrix
    loss: float
    gradient: Matrix
    #: For each row, the probability of the classes that it does not belong to.
    errors: Vector


@dataclass(frozen=True)
class CrossEntropy:
    strips: Strips
    labels: Indices
    n_classes: int
    #: Each row's weight, divided by N.
    shares: Vector
    #: 1 / (CN).
    penalty: float
    fit_intercept: bool

    @property
    def table(self) -> Table:
        return self.strips.table

    @property
    def origin(self) -> Matrix:
        return np.zeros((1 if self.n_classes == 2 else self.n_classes, self.table.shape[1] + 1))

    @property
    def steepest_bend(self) -> float:
        """The greatest second derivative of a row's loss by its scores."""
        return 0.25 if self.n_classes == 2 else 0.5

    @cached_property
    def moments(self) -> Matrix:
        return self.strips.moments(self.shares)

    def loss(self, weights: Matrix) -> float:
        return self.evaluate(weights, with_gradient=False).loss

    def better_of_zero_and(self, weights: Matrix) -> Matrix:
        weights = np.column_stack([weights[:, :-1], weights[:, -1] * self.fit_intercept])
        is_better = weights.any() and replace(self, penalty=0.0).loss(weights) < np.log(self.n_classes)
        return weights if is_better else self.origin

    @np.errstate(over="ignore", invalid="ignore")
    def evaluate(self, weights: Matrix, with_gradient: bool = True) -> Evaluation:
        errors, shape = np.empty(len(self.labels)), weights.shape if with_gradient else (len(weights), 0)

        def add(span: slice, total: Vector) -> None:
            add_terms = self._add_binary if self.n_classes == 2 else self._add_softmax
            total[0] += add_terms(span, weights, errors[span], total[1:].reshape(shape))

        total = self.strips.sum(add, (1 + shape[0] * shape[1],), n_scores=len(weights))
        gradient, shrinkage = total[1:].reshape(shape), self.penalty * weights
        shrinkage[:, -1] = 0.0
        if with_gradient:
            gradient += shrinkage
            gradient[:, -1] *= self.fit_intercept
        return Evaluation(weights, float(total[0] + 0.5 * np.vdot(shrinkage, weights)), gradient, errors)

    def hessian(self, here: Evaluation) -> Matrix:
        """Return the Hessian of the flattened weights, summed by pairs of classes so nothing cancels."""
        n_scores, width = here.weights.shape
        blocks = self._sparse_scatters(here) if self.strips.is_sparse else self._dense_scatters(here)
        if n_scores > 1:
            own = np.arange(n_scores)
            blocks[own, :, own] = 0.0
            blocks[own, :, own] = -blocks.sum(axis=2)
            np.negative(blocks, out=blocks)
        np.einsum("kjkj->kj", blocks)[:, :-1] += self.penalty
        return blocks.reshape(n_scores * width, -1)

    def curvature_moments(self, here: Evaluation) -> Matrix:
        """Return Σ share · p (1 − p) · x for each score, with x₀ last, and below that the same for x²."""
        if self.n_classes == 2:
            curvatures = self.shares * here.errors * (1.0 - here.errors)
            return np.column_stack([self.strips.moments(curvatures), [curvatures.sum()] * 2])[:, None]

        def add(span: slice, total: Matrix) -> None:
            strip = self.strips[span]
            curvatures = _softmax(strip, here.weights, self.labels[span])[0]
            curvatures *= (1.0 - curvatures) * self.shares[span]
            total[0, :, :-1] += curvatures @ strip
            total[1, :, :-1] += curvatures @ strip**2
            total[:, :, -1] += curvatures.sum(axis=1)

        return self.strips.sum(add, (2, *here.weights.shape), self.n_classes)

    def emphasis(self, errors: Vector) -> Vector:
        """Return each row's share of the squared errors, which is how much it still pulls on the gradient."""
        pulls = self.shares * errors**2
        return pulls / pulls.sum() if pulls.any() else self.shares

    def has_no_minimum(self, weights: Matrix, last_step: Matrix) -> bool:
        """Say whether the weights separate the classes, or the step raised margins without lowering any."""
        if self.penalty > 0.0:
            return False
        margins, rises = self._margins(weights), self._margins(last_step)
        # A row far on the right side, such as an outlier, is not what drives the step.
        greatest_rise = rises[margins < SETTLED_MARGIN].max(initial=0.0)
        is_climbing = greatest_rise > LEAST_RISE and rises.min() >= -NEGLIGIBLE_FALL * greatest_rise
        return bool(margins.min() > 0.0 or is_climbing)

    def _margins(self, weights: Matrix) -> Vector:
        """Return by how much each row's class beats each other class."""
        scores = scores_of(self.table, weights)
        if self.n_classes == 2:
            return signs_for(self.labels, 1) * scores[:, 0]
        is_own = self.labels[:, None] == np.arange(self.n_classes)
        return (scores[is_own][:, None] - scores)[~is_own]

    def _add_binary(self, span: slice, weights: Matrix, errors: Vector, gradient: Matrix) -> float:
        rows = self.strips.rows(span)
        return binary_pass(rows, self.labels[span], self.shares[span], weights[0], errors, gradient[0])

    @np.errstate(over="ignore", invalid="ignore")
    def _add_softmax(self, span: slice, weights: Matrix, errors: Vector, gradient: Matrix) -> float:
        strip, labels, shares = self.strips[span], self.labels[span], self.shares[span]
        slopes, losses = _softmax(strip, weights, labels)
        if gradient.size:
            own = labels, np.arange(len(labels))
            errors[:] = 1.0 - slopes[own]
            slopes[own] = -errors
            slopes *= shares
            gradient[:, :-1] += slopes @ strip
            gradient[:, -1] += slopes.sum(axis=1)
        return float(shares @ losses)

    def _dense_scatters(self, here: Evaluation) -> Matrix:
        """Return Σ share · p q · xxᵀ, with x₀ last, for the probabilities p and q of each pair of classes."""

        def add(span: slice, total: Matrix) -> None:
            strip, shares, errors = self.strips[span], self.shares[span], here.errors[span]
            if self.n_classes == 2:
                factors = np.sqrt(shares * errors * (1.0 - errors))[None]
            else:
                factors = np.sqrt(shares) * _softmax(strip, here.weights, self.labels[span])[0]
            copies = scaled_copies(read_only(strip), float(self.fit_intercept), factors)
            total += copies.T @ copies

        return self.strips.sum_of_squares(add, here.weights.size).reshape(here.weights.shape * 2)

    def _sparse_scatters(self, here: Evaluation) -> Matrix:
        blocks = np.zeros(here.weights.shape * 2)
        if self.n_classes == 2:
            blocks[0, :, 0] = self._scatter(here.errors * (1.0 - here.errors))
            return blocks
        probabilities = _softmax(self.table, here.weights, self.labels)[0]
        for a, b in combinations(range(self.n_classes), 2):
            blocks[a, :, b] = blocks[b, :, a] = self._scatter(probabilities[a] * probabilities[b])
        return blocks

    def _scatter(self, curvatures: Vector) -> Matrix:
        return scatter(self.table, self.shares * curvatures, self.strips.workers, float(self.fit_intercept))


def _softmax(table: Table, weights: Matrix, labels: Indices) -> tuple[Matrix, Vector]:
    """Return the probabilities, with a row for each class, and each sample's loss."""
    scores = np.ascontiguousarray(weights[:, :-1] @ table.T)
    return scores, softmax_in_place(scores, weights[:, -1].copy(), labels)
