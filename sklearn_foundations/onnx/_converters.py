"""What skl2onnx must be told of each estimator: its outputs, their shapes, and how to compute them."""

from typing import Any

import numpy as np
from skl2onnx import get_model_alias, update_registered_converter
from skl2onnx._parse import parse_sklearn
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, Int64TensorType, StringTensorType
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

import sklearn_foundations as sf
from sklearn_foundations.onnx import _models
from sklearn_foundations.onnx._graph import OperatorGraph
from sklearn_foundations.search._delegation import require_refit
from sklearn_foundations.svm._base import KernelSVM

CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
    "nocl": [False],
}
SEARCHES = (sf.KernelSVCCV, sf.PathSearchCV)


class _WithProbabilities(ClassifierMixin):
    """Stands for a classifier whose outputs skl2onnx's own parser arranges, by the option ``zipmap``."""

    def __init__(self, model: Any) -> None:
        self.model, self.classes_ = model, _models.labels_of(model)


def register() -> None:
    def add(kind: type, parser: Any, options: Any) -> None:
        alias = f"Foundations{kind.__name__}"
        update_registered_converter(kind, alias, _set_shapes, _convert, parser=parser, options=options)

    add(_WithProbabilities, None, CLASSIFIER_OPTIONS)
    for kind in map(vars(sf).get, sf.__all__):
        if kind in SEARCHES:
            add(kind, _parse_search, "passthrough")
        elif isinstance(kind, type) and issubclass(kind, BaseEstimator):
            add(kind, _parse, CLASSIFIER_OPTIONS if issubclass(kind, ClassifierMixin) else None)


def _parse_as(stand_in: Any, scope: Any, model: Any, inputs: Any, custom_parsers: Any) -> Any:
    if options := scope.get_options(model):
        scope.add_options(id(stand_in), options)
    return parse_sklearn(scope, stand_in, inputs, custom_parsers=custom_parsers)


def _parse_search(scope: Any, search: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    check_is_fitted(search)
    if isinstance(search, sf.PathSearchCV):
        require_refit(search, "best_estimator_")
    return _parse_as(search.best_estimator_, scope, search, inputs, custom_parsers)


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """The outputs are named as those of scikit-learn's estimators of the same kind."""
    check_is_fitted(model)
    options = scope.get_options(model, {"raw_scores": False, "output_class_labels": False}, fail=False)
    if hasattr(model, "predict_proba") or (is_classifier(model) and options["output_class_labels"]):
        if _is_double(inputs) and scope.get_options(model).get("zipmap", True) is True:
            # ONNX has no map of float64 values.
            scope.add_options(id(model), {"zipmap": False})
        return _parse_as(_WithProbabilities(model), scope, model, inputs, custom_parsers)
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    names = ["label", "probabilities"] if is_classifier(model) else ["variable"]
    for name in ["label", "scores"] if isinstance(model, sf.KernelOneClassSVM) else names:
        operator.outputs.append(scope.declare_local_variable(name, _real_type(operator)()))
    return operator.outputs


def _model_of(operator: Any) -> Any:
    given = operator.raw_operator
    return given.model if isinstance(given, _WithProbabilities) else given


def _is_double(inputs: Any) -> bool:
    return any(isinstance(one.type, DoubleTensorType) for one in inputs)


def _real_type(operator: Any) -> Any:
    return DoubleTensorType if _is_double(operator.inputs) else FloatTensorType


def _set_shapes(operator: Any) -> None:
    model, n_rows = _model_of(operator), operator.inputs[0].get_first_dimension()
    if is_classifier(model):
        is_text, width = _models.labels_of(model).dtype.kind == "U", len(model.classes_)
        operator.outputs[0].type = (StringTensorType if is_text else Int64TensorType)([n_rows])
        # Whether the columns are pairs or classes may depend on an option.
        is_open = isinstance(model, KernelSVM) and model.decision_function_shape == "ovo" and width > 3
        operator.outputs[1].type = _real_type(operator)([n_rows, None if is_open else width])
        return
    width = model.rank_ if isinstance(model, sf.KernelFeatures) else np.size(model.intercept_)
    operator.outputs[-1].type = _real_type(operator)([n_rows, width])
    if isinstance(model, sf.KernelOneClassSVM):
        operator.outputs[0].type = Int64TensorType([n_rows, 1])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model = _model_of(operator)
    graph = OperatorGraph(scope, operator, model)
    if is_classifier(model):
        is_raw = scope.get_options(operator.raw_operator, {"raw_scores": False})["raw_scores"]
        results = _models.classification(graph, model, hasattr(model, "predict_proba") and not is_raw)
    elif isinstance(model, sf.KernelOneClassSVM):
        results = _models.novelty(graph, model)
    else:
        results = [
            (_models.features if isinstance(model, sf.KernelFeatures) else _models.scores)(graph, model)
        ]
    graph.write(container, results)
