"""scikit-learn's ensembles, as graphs. Each method follows the one that it stands for."""

from collections.abc import Iterable
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from sklearn_foundations.onnx._graph import Tensor, side_by_side
from sklearn_foundations.onnx._predictor import Predictor, both_scores, is_positive


def _mean(terms: Iterable[Tensor], weights: Any = None) -> Tensor:
    """The terms are added in scikit-learn's order, so that the same votes tie."""
    terms = list(terms)
    weights = np.ones(len(terms)) if weights is None else np.asarray(weights, dtype=np.float64)
    return reduce(add, (term * weight for term, weight in zip(terms, weights, strict=True))) / weights.sum()


def _vote(member: Predictor, classes: Any) -> Tensor:
    """Return a table with a 1 in the column of the class that the member predicts."""
    return member.winners().pick_from(np.equal.outer(member.model.classes_, classes).astype(np.float64))


class _Ensemble(Predictor):
    @cached_property
    def _members(self) -> list[Predictor]:
        return [self.member(one, self.inputs) for one in self.model.estimators_]

    @property
    def _codes(self) -> Any:
        """The labels that the members were fitted on."""
        return np.arange(len(self.model.classes_))


class _Averaging(_Ensemble):
    """A classifier that predicts the class with the greatest mean share."""

    def _mean_shares(self) -> Tensor:
        raise NotImplementedError

    @cached_property
    def _shares(self) -> Tensor:
        return self._mean_shares()

    def winners(self) -> Tensor:
        return self._shares.argmax()

    def predict_proba(self) -> Tensor:
        return self._shares


class _Bagging(_Ensemble):
    @cached_property
    def _members(self) -> list[Predictor]:
        parts = map(self.inputs.subset, self.model.estimators_features_)
        return list(map(self.member, self.model.estimators_, parts))


class BaggingRegressor(_Bagging):
    def predict(self) -> Tensor:
        return _mean(member.predict() for member in self._members)


class BaggingClassifier(_Bagging, _Averaging):
    def _mean_shares(self) -> Tensor:
        return _mean(map(self._shares_of, self._members))

    def _shares_of(self, member: Predictor) -> Tensor:
        if not hasattr(member.model, "predict_proba"):
            return _vote(member, self._codes)
        # A member's sample may have missed some classes.
        return member.predict_proba() @ np.equal.outer(member.model.classes_, self._codes).astype(np.float64)

    def decision_function(self) -> Tensor:
        if any(len(one.classes_) < len(self._codes) for one in self.model.estimators_):
            self.refuse("decision_function of members that missed a class")
        return _mean(member.decision_function() for member in self._members)


def _voting_weights(model: Any) -> Any:
    if model.weights is None:
        return None
    return [weight for (_, one), weight in zip(model.estimators, model.weights, strict=True) if one != "drop"]


class VotingRegressor(_Ensemble):
    def predict(self) -> Tensor:
        return _mean((member.predict() for member in self._members), _voting_weights(self.model))


class VotingClassifier(_Averaging):
    """A hard vote has no probabilities, and its shares of the votes take their place."""

    def _mean_shares(self) -> Tensor:
        is_soft = self.model.voting == "soft"
        shares = (
            member.predict_proba() if is_soft else _vote(member, self._codes) for member in self._members
        )
        return _mean(shares, _voting_weights(self.model))


class Stacking(_Ensemble):
    @cached_property
    def _final(self) -> Predictor:
        parts = list(map(self._features_of, self._members, self.model.stack_method_))
        if self.model.passthrough:
            parts.append(self.inputs.table())
        final = self.model.final_estimator_
        return self.member(final, self.inputs.derived(side_by_side(parts), final.n_features_in_))

    def _features_of(self, member: Predictor, method: str) -> Tensor:
        features = getattr(member, method)()
        return features.take([1]) if method == "predict_proba" and len(self._codes) == 2 else features

    def winners(self) -> Tensor:
        return self._final.winners()

    def predict(self) -> Tensor:
        return super().predict() if hasattr(self.model, "classes_") else self._final.predict()

    def decision_function(self) -> Tensor:
        return self._final.decision_function()

    def predict_proba(self) -> Tensor:
        return self._final.predict_proba()


class MultiOutputRegressor(_Ensemble):
    def predict(self) -> Tensor:
        return side_by_side(member.predict() for member in self._members)


class AdaBoostClassifier(_Ensemble):
    @cached_property
    def _scores(self) -> Tensor:
        classes = self.model.classes_
        against = 1.0 / (len(classes) - 1)
        votes = (_vote(member, classes) for member in self._members)
        scores = (vote - (1.0 - vote) * against for vote in votes)
        return _mean(scores, self.model.estimator_weights_[: len(self._members)])

    def winners(self) -> Tensor:
        return is_positive(self.decision_function()) if len(self._codes) == 2 else self._scores.argmax()

    def decision_function(self) -> Tensor:
        return self._scores.take([1]) * 2.0 if len(self._codes) == 2 else self._scores

    def predict_proba(self) -> Tensor:
        if len(self._codes) == 2:
            return (both_scores(self.decision_function()) / 2.0).apply("Softmax", axis=1)
        return (self._scores / (len(self._codes) - 1.0)).apply("Softmax", axis=1)


class AdaBoostRegressor(_Ensemble):
    def predict(self) -> Tensor:
        predictions = side_by_side(member.predict() for member in self._members)
        return predictions.in_blocks(self._weighted_median, len(self._members) ** 2)

    def _weighted_median(self, predictions: Tensor) -> Tensor:
        """Return each row's least prediction that has at most half of the weight above it."""
        n_members = len(self._members)
        weights = self.model.estimator_weights_[:n_members]
        is_above = predictions.reshape(-1, 1, n_members) > predictions.reshape(-1, n_members, 1)
        is_too_low = (is_above.as_numbers() @ weights) > 0.5 * weights.sum()
        ranked = predictions + is_too_low.as_numbers() * np.finfo(np.float64).max
        return predictions.apply("GatherElements", ranked.apply("ArgMin", axis=1), axis=1)
