"""The outputs of each kind of estimator, named and shaped as those of scikit-learn's of the same kind.

skl2onnx picks a converter by class. It is given one of these in place of the estimator, so that a wrapper
reaches this package's converter only if it holds one of the package's estimators.
"""

from typing import Any

import numpy as np
from skl2onnx.common.data_types import Int64TensorType, SequenceType, StringTensorType
from sklearn.base import ClassifierMixin
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier

from sklearn_foundations.onnx._graph import Tensor, side_by_side
from sklearn_foundations.onnx._inputs import Inputs, real_type
from sklearn_foundations.onnx._nesting import OURS, is_chain, steps_of
from sklearn_foundations.onnx._predictor import both_scores, labels_of
from sklearn_foundations.onnx._predictors import predictor


class Outputs:
    names: tuple[str, ...] = ("variable",)

    def __init__(self, model: Any) -> None:
        self.model = model

    def types(self, n_rows: int | None, real: Any) -> list[Any]:
        """`real` is the class of the tensors that hold real numbers."""
        raise NotImplementedError

    def values(self, inputs: Inputs) -> list[Tensor]:
        raise NotImplementedError


class Regressor(Outputs):
    def types(self, n_rows: int | None, real: Any) -> list[Any]:
        # A wrapper does not tell its number of targets, and the runtime infers it.
        n_targets = np.size(getattr(self.model, "intercept_", 0.0)) if isinstance(self.model, OURS) else None
        return [real([n_rows, n_targets])]

    def values(self, inputs: Inputs) -> list[Tensor]:
        return [predictor(self.model, inputs).predict()]


class Features(Outputs):
    def types(self, n_rows: int | None, real: Any) -> list[Any]:
        return [real([n_rows, self.model.rank_])]

    def values(self, inputs: Inputs) -> list[Tensor]:
        return [predictor(self.model, inputs).transform()]


class Novelty(Outputs):
    names = ("label", "scores")

    def types(self, n_rows: int | None, real: Any) -> list[Any]:
        return [Int64TensorType([n_rows, 1]), real([n_rows, 1])]

    def values(self, inputs: Inputs) -> list[Tensor]:
        found = predictor(self.model, inputs)
        return [found.predict(), found.decision_function()]


class Classifier(ClassifierMixin, Outputs):
    """Labels, and then probabilities or scores."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        super().__init__(model)
        if isinstance(model.classes_, list):
            raise ValueError(
                f"{type(model).__name__} cannot be exported to ONNX with several labels for each sample. Use "
                "OneVsRestClassifier or MultiOutputClassifier around it, or ship it by pickle or skops."
            )
        self.classes_ = np.arange(len(model.classes_)) if options.get("nocl") else labels_of(model)
        self.label_type = StringTensorType if self.classes_.dtype.kind == "U" else Int64TensorType
        last = _last_step(model)
        self.is_multilabel = getattr(last, "multilabel_", False)
        # If its first label is constant, one-vs-rest offers probabilities that its other members may lack.
        source = last.estimator if self.is_multilabel else last
        has_probabilities = hasattr(source, "predict_proba") or isinstance(last, VotingClassifier)
        self.shows_scores = bool(options.get("raw_scores")) or not has_probabilities
        self.shows_pairs = self.shows_scores and len(self.classes_) > 2 and _scores_pairs(model)
        self.can_be_map = has_probabilities and not (self.shows_pairs or self.is_multilabel)

    def types(self, n_rows: int | None, real: Any) -> list[Any]:
        n_classes = len(self.classes_)
        label_shape = [n_rows, n_classes] if self.is_multilabel else [n_rows]
        width = n_classes * (n_classes - 1) // 2 if self.shows_pairs else n_classes
        return [self.label_type(label_shape), real([n_rows, width])]

    def values(self, inputs: Inputs) -> list[Tensor]:
        found = predictor(self.model, inputs)
        shown = found.decision_function() if self.shows_scores else found.predict_proba()
        if self.is_multilabel:
            return [found.winners(), shown]
        if self.shows_scores and len(self.classes_) == 2:
            shown = both_scores(shown)
        return [found.winners().pick_from(self.classes_), shown]


class ClassifierOfTargets(Outputs):
    """A column of labels for each target, and a sequence with each target's probabilities or scores."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        super().__init__(model)
        self.members = [Classifier(one, options) for one in model.estimators_]

    def types(self, n_rows: int | None, real: Any) -> list[Any]:
        return [self.members[0].label_type([n_rows, len(self.members)]), SequenceType(real([n_rows, None]))]

    def values(self, inputs: Inputs) -> list[Tensor]:
        labels, tables = zip(*(member.values(inputs) for member in self.members), strict=True)
        kind = real_type(inputs.variables)().to_onnx_type().tensor_type.elem_type
        sequence = inputs.graph.apply("SequenceConstruct", *(one.apply("Cast", to=kind) for one in tables))
        return [side_by_side(one.reshape(-1, 1) for one in labels), sequence]


def _last_step(model: Any) -> Any:
    return _last_step(steps_of(model)[-1]) if is_chain(model) else model


def _scores_pairs(model: Any) -> bool:
    """Tell whether the columns of ``decision_function`` are pairs of classes."""
    last = _last_step(model)
    if isinstance(last, StackingClassifier):
        return _scores_pairs(last.final_estimator_)
    if isinstance(last, BaggingClassifier):
        return _scores_pairs(last.estimators_[0])
    return getattr(last, "decision_function_shape", None) == "ovo"
