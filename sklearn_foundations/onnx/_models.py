"""This package's estimators, as graphs. Each method follows the one that it stands for."""

from functools import cached_property, partial

import numpy as np
from sklearn.exceptions import NotFittedError

from sklearn_foundations._core.types import Matrix
from sklearn_foundations._inputs.samples import count
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.onnx._graph import Tensor, logistic, side_by_side
from sklearn_foundations.onnx._inputs import Inputs
from sklearn_foundations.onnx._kernels import expansion, linear
from sklearn_foundations.onnx._predictor import Predictor, both_scores, is_positive
from sklearn_foundations.svm._expansions import Hyperplanes, PairExpansion, require_layout
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._one_vs_one import pair_of, signs_of, slots_of
from sklearn_foundations.svm._probability import LEAST_PROBABILITY

#: The score of a class without weight must stay finite in float32.
LEAST_SCORE = -1e38


class Features(Predictor):
    def transform(self) -> Tensor:
        return _sums_of(self.model._expansion, self.inputs)


class _Scoring(Predictor):
    """An estimator whose predictions follow from some sums and their intercepts."""

    def _sums(self) -> Tensor:
        raise NotImplementedError

    @cached_property
    def _scores(self) -> Tensor:
        return self._sums() + np.maximum(self.model.intercept_, LEAST_SCORE, dtype=np.float64)

    def decision_function(self) -> Tensor:
        return self._scores

    def predict(self) -> Tensor:
        return super().predict() if hasattr(self.model, "classes_") else self._scores


class Linear(_Scoring):
    def _sums(self) -> Tensor:
        if self.model._expansion is None:
            coef = self.model.coef_
            return linear(self.inputs, coef.reshape(1, -1) if coef.ndim == 1 else coef)
        return _sums_of(self.model._expansion, self.inputs)

    def winners(self) -> Tensor:
        return is_positive(self._scores) if len(self.model.classes_) == 2 else self._scores.argmax()

    def predict_proba(self) -> Tensor:
        if len(self.model.classes_) == 2:
            return logistic(both_scores(self._scores))
        return self._scores.apply("Softmax", axis=1)


class SVM(_Scoring):
    """A kernel SVM. With more than two classes, it has a score for each pair."""

    def _sums(self) -> Tensor:
        require_layout(self.model)
        function = self.model._expansion
        if isinstance(function, Hyperplanes):
            return linear(self.inputs, function.centres)
        if count(function.centres) == 0:
            return self.inputs.zeros() + np.zeros(len(function.intercepts))
        return _sums_of(function, self.inputs)

    def winners(self) -> Tensor:
        n_classes = len(self.model.classes_)
        if n_classes == 2:
            return is_positive(self._scores)
        if self.model.break_ties:
            return self._class_scores.argmax()
        return class_scores(self._scores > 0.0, None, n_classes).argmax()

    def decision_function(self) -> Tensor:
        if len(self.model.intercept_) == 1 or self.model.decision_function_shape == "ovo":
            return self._scores
        return self._class_scores

    def predict_proba(self) -> Tensor:
        if not hasattr(self.model, "_sigmoids"):
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        n_classes = len(self.model.classes_)
        sigmoids = self.model._sigmoids
        if n_classes == 2:
            return logistic(both_scores(sigmoids[1] - self._scores * sigmoids[0]))
        return self._scores.in_blocks(
            lambda block: _pair_probabilities(block, sigmoids, n_classes), n_classes**2
        )

    @cached_property
    def _class_scores(self) -> Tensor:
        wins = (self._scores < 0.0).apply("Not")
        return class_scores(wins, self._scores, len(self.model.classes_))


class OneClass(SVM):
    def predict(self) -> Tensor:
        return (self._scores > 0.0).as_numbers() * 2.0 - 1.0


def _sums_of(function: Expansion, inputs: Inputs) -> Tensor:
    times = partial(_times_coefficients, function)
    if not isinstance(function.kernel, Precomputed):
        return expansion(inputs, function.kernel, function.centres, times)
    K = inputs.read(function.centres)
    return times(K).unless_nan_in(K)


def _times_coefficients(function: Expansion, K: Tensor) -> Tensor:
    beta = function.coefficients.reshape(count(function.centres), -1)
    if not isinstance(function, PairExpansion):
        return K @ beta
    n_classes = len(function.class_sizes)
    runs = np.split(np.arange(len(beta)), np.cumsum(function.class_sizes)[:-1])
    nothing = np.zeros((1, n_classes - 1))
    by_slot = side_by_side(K.take(run) @ beta[run] if len(run) else K.take([0]) @ nothing for run in runs)
    return K.graph.apply("Add", *map(by_slot.take, slots_of(n_classes)))


def class_scores(wins: Tensor, decisions: Tensor | None, n_classes: int) -> Tensor:
    """Count the pairs that each class wins. Decisions add a confidence, which can only break ties.

    Both tables have a column for each pair, which speaks for the pair's first class.
    """

    def by_class(values: Tensor) -> Tensor:
        return (values.take(pair_of(n_classes)) * signs_of(n_classes)).sum(n_classes - 1)

    votes = by_class(wins.as_numbers()) + np.arange(float(n_classes))
    if decisions is None:
        return votes
    confidence = by_class(decisions)
    return votes + confidence / ((confidence.apply("Abs") + 1.0) * 3.0)


def _pair_probabilities(decisions: Tensor, sigmoids: Matrix, n_classes: int) -> Tensor:
    by_pair = logistic(-sigmoids[1] - decisions * sigmoids[0])
    by_pair = by_pair.apply("Max", LEAST_PROBABILITY).apply("Min", 1.0 - LEAST_PROBABILITY)
    identity, places = np.eye(n_classes), np.zeros((n_classes, n_classes), dtype=np.int64)
    places[identity == 0.0], below = pair_of(n_classes).ravel(), np.tri(n_classes, k=-1)
    r = by_pair.take(places) * (below.T - below) + below
    against = r.apply("Transpose", perm=[0, 2, 1])
    system = (against * against).sum(n_classes, keepdims=True) * identity - r * against + 1.0
    # ONNX solves no system, so this is Gauss–Jordan elimination. A positive definite one needs no pivoting.
    system = system @ np.eye(n_classes, n_classes + 1) + np.eye(n_classes + 1)[-1]
    for k in range(n_classes):
        row = system.take([k])
        system = system - (system.take([k], axis=2) - identity[:, [k]]) * (row / row.take([k], axis=2))
    p = system.take(n_classes, axis=2).apply("Max", 0.0)
    return p / p.sum(n_classes, keepdims=True)
