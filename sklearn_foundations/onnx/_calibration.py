"""scikit-learn's ``CalibratedClassifierCV``, as a graph."""

from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from sklearn_foundations.onnx._compatibility import SKLEARN_VERSION
from sklearn_foundations.onnx._foreign import Foreign
from sklearn_foundations.onnx._graph import Tensor, logistic, side_by_side
from sklearn_foundations.onnx._predictor import Predictor, both_probabilities, both_scores

EPSILON = float(np.finfo(np.float64).eps)
#: Since this version, scikit-learn calibrates the logits of ``predict_proba`` if it can, and not the scores.
PREFERS_PROBABILITIES = SKLEARN_VERSION >= (1, 10)


class Calibrated(Predictor):
    @cached_property
    def _probabilities(self) -> Tensor:
        folds = self.model.calibrated_classifiers_
        return reduce(add, map(self._of_fold, folds)) / float(len(folds))

    def winners(self) -> Tensor:
        return self._probabilities.argmax()

    def predict_proba(self) -> Tensor:
        return self._probabilities

    def _of_fold(self, fold: Any) -> Tensor:
        classes = self.model.classes_
        member = self.member(fold.estimator, self.inputs)
        if len(fold.estimator.classes_) < len(classes):
            self.refuse("probabilities of a fold that missed a class")
        responses = _responses(member, fold.method)
        if fold.method == "temperature":
            return (responses * float(fold.calibrators[0].beta_)).apply("Softmax", axis=1)
        curve = {"sigmoid": _sigmoid, "isotonic": _isotonic}[fold.method]
        if len(classes) == 2:
            return both_probabilities(curve(responses.take([1]), fold.calibrators[0]))
        by_class = side_by_side(curve(responses.take([k]), one) for k, one in enumerate(fold.calibrators))
        # If every class gets zero, all are equally likely.
        by_class = by_class + by_class.sum(len(classes), keepdims=True).apply("Equal", 0.0).as_numbers()
        return by_class / by_class.sum(len(classes), keepdims=True)


def _responses(member: Predictor, method: str) -> Tensor:
    """Return what the calibrators were fitted on, with a column for each class."""
    model = member.model
    has_probabilities = hasattr(model, "predict_proba")
    if hasattr(model, "decision_function") and not (has_probabilities and PREFERS_PROBABILITIES):
        scores = member.decision_function()
        return both_scores(scores) if len(model.classes_) == 2 else scores
    if method == "isotonic" or (method == "sigmoid" and not PREFERS_PROBABILITIES):
        return member.predict_proba()
    if isinstance(member, Foreign):
        # skl2onnx rounds probabilities, and near 0 and 1 that changes their logits too much.
        member.refuse("logits")
    if not PREFERS_PROBABILITIES:
        return (member.predict_proba() + 1e-12).apply("Log")
    clipped = member.predict_proba().apply("Max", EPSILON).apply("Min", 1.0 - EPSILON)
    return (clipped / (1.0 - clipped) if method == "sigmoid" else clipped).apply("Log")


def _sigmoid(column: Tensor, calibrator: Any) -> Tensor:
    return logistic(-float(calibrator.b_) - column * float(calibrator.a_))


def _isotonic(column: Tensor, calibrator: Any) -> Tensor:
    """Interpolate linearly: each segment adds as much of its rise as lies left of the response."""
    x = calibrator.X_thresholds_.astype(np.float64)
    y = calibrator.y_thresholds_.astype(np.float64)
    if len(x) == 1:
        return column * 0.0 + y

    def rise(block: Tensor) -> Tensor:
        shares = ((block - x[:-1]) / np.diff(x)).apply("Max", 0.0).apply("Min", 1.0)
        return shares @ np.diff(y)[:, None]

    return column.in_blocks(rise, len(x)) + y[0]
