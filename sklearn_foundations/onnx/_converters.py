"""The parsers and converters by which skl2onnx takes this package's estimators, and models that hold them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from skl2onnx import get_model_alias, update_registered_converter, update_registered_parser
from skl2onnx._parse import _parse_sklearn, _parse_sklearn_simple_model, sklearn_parsers_map
from skl2onnx.common.data_types import DoubleTensorType
from sklearn.base import ClassifierMixin, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

import sklearn_foundations as sf
from sklearn_foundations.onnx._graph import OperatorGraph
from sklearn_foundations.onnx._inputs import Inputs, real_type
from sklearn_foundations.onnx._nesting import (
    DELEGATES,
    OURS,
    holds_ours,
    is_chain,
    require_transformer,
    steps_of,
)
from sklearn_foundations.onnx._options import options_of, set_options
from sklearn_foundations.onnx._outputs import (
    Classifier,
    ClassifierOfTargets,
    Features,
    Novelty,
    Outputs,
    Regressor,
)
from sklearn_foundations.onnx._predictors import WRAPPERS

Parser = Callable[..., Any]

CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
    "nocl": [True, False],
}
#: skl2onnx exports the ``transform`` of these, which never calls the estimator that they hold.
SELECTORS = (RFE, RFECV, SelectFromModel)


@dataclass
class _Options:
    """Takes a model's options from the scope, where a parser can set them, to the container."""

    model: Any
    options: dict[str, Any]


def register() -> None:
    def add(kind: type, parser: Parser | None = None, options: Any = None) -> None:
        alias = f"Foundations{kind.__name__}"
        update_registered_converter(kind, alias, _set_shapes, _convert, parser=parser, options=options)

    for kind in (Regressor, Features, Novelty, ClassifierOfTargets):
        add(kind)
    add(Classifier, options=CLASSIFIER_OPTIONS)
    update_registered_converter(_Options, "FoundationsOptions", lambda operator: None, _convert_options)
    for ours in OURS:
        if ours in DELEGATES:
            add(ours, _parse_chain, "passthrough")
        else:
            add(ours, _parse, CLASSIFIER_OPTIONS if issubclass(ours, ClassifierMixin) else None)
    for wrapper in WRAPPERS:
        _take_over(wrapper, _parse)
    for chain in {Pipeline, *DELEGATES} - set(OURS):
        _take_over(chain, _parse_chain)
    for union in (ColumnTransformer, FeatureUnion):
        _take_over(union, partial(_parse_union, sklearn_parsers_map[union]))
    _take_over(MultiOutputClassifier, partial(_parse_targets, sklearn_parsers_map[MultiOutputClassifier]))


def _take_over(kind: type, parser: Parser) -> None:
    """Parse those models of one of scikit-learn's classes that hold an estimator of this package."""
    original = sklearn_parsers_map.get(kind, _parse_sklearn_simple_model)

    def parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        chosen = parser if holds_ours(model) else original
        return chosen(scope, model, inputs, custom_parsers=custom_parsers)

    update_registered_parser(kind, parse)


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    check_is_fitted(model)
    if is_classifier(model):
        return _parse_classifier(scope, model, inputs)
    kinds: dict[type, type[Outputs]] = {sf.KernelFeatures: Features, sf.KernelOneClassSVM: Novelty}
    outputs = kinds.get(type(model), Regressor)(model)
    # skl2onnx then refuses any option.
    scope.get_options(model)
    operator = scope.declare_local_operator(get_model_alias(type(outputs)), outputs)
    operator.inputs = inputs
    for name in outputs.names:
        operator.outputs.append(scope.declare_local_variable(name, real_type(inputs)()))
    return operator.outputs


def _parse_classifier(scope: Any, model: Any, inputs: Any) -> Any:
    """skl2onnx's own parser checks the options, and applies ``zipmap`` and ``output_class_labels``."""
    options = options_of(scope, model)
    outputs = Classifier(model, options)
    # ONNX has no map of float64 values.
    is_double_map = options.get("zipmap", True) is True and real_type(inputs) is DoubleTensorType
    if is_double_map or not outputs.can_be_map:
        options["zipmap"] = False
    set_options(scope, outputs, options)
    return _parse_sklearn(scope, outputs, inputs)


def _parse_targets(original: Parser, scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    variables = original(scope, model, inputs, custom_parsers=custom_parsers)
    outputs = ClassifierOfTargets(model, options_of(scope, model))
    scope.replace_raw_operator(model, outputs, get_model_alias(ClassifierOfTargets))
    return variables


def _parse_union(original: Parser, scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    require_transformer(model)
    return original(scope, model, inputs, custom_parsers=custom_parsers)


def _parse_chain(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """The options of a Pipeline or a search are for its last estimator, whose own options come first."""
    options: dict[str, Any] = {}
    while is_chain(model):
        if is_classifier(model) or not isinstance(model, Pipeline):
            options |= options_of(scope, model)
        *transformers, model = steps_of(model)
        for step in transformers:
            require_transformer(step)
            inputs = _parse_sklearn(scope, step, inputs, custom_parsers=custom_parsers)
    options |= options_of(scope, model)
    set_options(scope, model, options)
    # An operator without inputs is converted before those that are declared after it.
    scope.declare_local_operator(get_model_alias(_Options), _Options(model, options))
    # The chain holds one of this package's estimators, though its last step may not.
    parse = _parse if type(model) in WRAPPERS else _parse_sklearn
    return parse(scope, model, inputs, custom_parsers=custom_parsers)


def _convert_options(scope: Any, operator: Any, container: Any) -> None:
    set_options(container, operator.raw_operator.model, operator.raw_operator.options)


def _set_shapes(operator: Any) -> None:
    _require_known_wrappers(operator.scope_inst)
    types = operator.raw_operator.types(operator.inputs[0].get_first_dimension(), real_type(operator.inputs))
    for output, kind in zip(operator.outputs, types, strict=True):
        output.type = kind


def _require_known_wrappers(scope: Any) -> None:
    """A wrapper that this module did not parse has a converter of its own, which may misread its members."""
    for operator in scope.operators.values():
        model = operator.raw_operator
        if type(model) not in SELECTORS and holds_ours(model):
            raise ValueError(
                f"{type(model).__name__} cannot be exported to ONNX around an estimator of "
                "sklearn_foundations, because the results could be wrong. Export the estimators that it "
                "holds and combine their outputs yourself, or ship the model by pickle or skops."
            )


def _convert(scope: Any, operator: Any, container: Any) -> None:
    graph = OperatorGraph(scope, operator, container)
    values = operator.raw_operator.values(Inputs(graph, list(operator.inputs)))
    for output, value in zip(operator.outputs, values, strict=True):
        graph.assign(output, value)
    graph.write()
