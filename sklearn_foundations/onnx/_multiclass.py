"""scikit-learn's one-vs-rest and one-vs-one classifiers, as graphs."""

from functools import cached_property

import numpy as np
from sklearn.base import is_classifier, is_regressor

from sklearn_foundations.onnx._compatibility import SKLEARN_VERSION
from sklearn_foundations.onnx._graph import Tensor, integers, side_by_side
from sklearn_foundations.onnx._models import class_scores
from sklearn_foundations.onnx._predictor import Predictor, both_probabilities, is_positive


def _binary_score(member: Predictor) -> Tensor:
    if is_regressor(member.model):
        return member.predict()
    if hasattr(member.model, "decision_function"):
        return member.decision_function()
    return member.predict_proba().take([1])


class ConstantLabel(Predictor):
    """What one-vs-rest keeps for a label that was always or never present."""

    def decision_function(self) -> Tensor:
        return self.inputs.zeros() + self.model.y_.astype(np.float64)

    def predict_proba(self) -> Tensor:
        return both_probabilities(self.decision_function())


class OneVsRest(Predictor):
    @cached_property
    def _members(self) -> list[Predictor]:
        return [self.member(one, self.inputs) for one in self.model.estimators_]

    def winners(self) -> Tensor:
        """With several labels, return a table of 0 and 1."""
        scores = side_by_side(map(_binary_score, self._members))
        first = self.model.estimators_[0]
        threshold = 0.0 if is_classifier(first) and hasattr(first, "decision_function") else 0.5
        if self.model.multilabel_:
            return (scores > threshold).as_integers()
        if len(self._members) == 1:
            return is_positive(scores, threshold)
        if SKLEARN_VERSION >= (1, 8):
            return scores.argmax()
        # Earlier versions give a tie to the last class.
        backward = np.arange(len(self._members))[::-1]
        return scores.take(backward).argmax().pick_from(integers(backward))

    def decision_function(self) -> Tensor:
        return side_by_side(map(_binary_score, self._members))

    def predict_proba(self) -> Tensor:
        by_class = side_by_side(member.predict_proba().take([1]) for member in self._members)
        if self.model.multilabel_:
            return by_class
        if len(self._members) == 1:
            return both_probabilities(by_class)
        total = by_class.sum(len(self._members), keepdims=True)
        return by_class / (total + total.apply("Equal", 0.0).as_numbers())


class OneVsOne(Predictor):
    @cached_property
    def _class_scores(self) -> Tensor:
        model = self.model
        if model.pairwise_indices_ is None:
            members = [self.member(one, self.inputs) for one in model.estimators_]
        else:
            parts = map(self.inputs.subset, model.pairwise_indices_)
            members = list(map(self.member, model.estimators_, parts))
        # A member's label 1 and its score speak for the second class of its pair.
        wins = side_by_side(member.predict() for member in members).apply("Equal", 0.0)
        decisions = side_by_side(map(_binary_score, members)) * -1.0
        return class_scores(wins, decisions, len(model.classes_))

    def winners(self) -> Tensor:
        return self._class_scores.argmax()

    def decision_function(self) -> Tensor:
        return self._class_scores.take([1]) if len(self.model.classes_) == 2 else self._class_scores
