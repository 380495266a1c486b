"""The estimators' predictions, as graphs. Each function follows the method that it stands for."""

from typing import Any

import numpy as np
from onnx import TensorProto

from sklearn_foundations._core.types import Matrix
from sklearn_foundations.kernels._adapters import is_precomputed
from sklearn_foundations.onnx._graph import OperatorGraph, Tensor
from sklearn_foundations.onnx._kernels import block, dots
from sklearn_foundations.svm._base import KernelSVM
from sklearn_foundations.svm._one_vs_one import pair_of, require_layout, signs_of, slots_of
from sklearn_foundations.svm._probability import LEAST_PROBABILITY

#: The score of a class without weight must stay finite in float32.
LEAST_SCORE = -1e38


def scores(graph: OperatorGraph, model: Any) -> Tensor:
    """Return a column for each of a linear model's scores, or each pair of a kernel SVM's classes."""
    sums = _kernel_sums(graph, model) if isinstance(model, KernelSVM) else _linear_sums(graph, model)
    return sums + np.maximum(model.intercept_, LEAST_SCORE, dtype=np.float64)


def features(graph: OperatorGraph, model: Any) -> Tensor:
    return block(graph, model._kernel, model._landmarks) @ model._projection


def _linear_sums(graph: OperatorGraph, model: Any) -> Tensor:
    if model._expansion is None:
        return dots(graph.read(np.arange(graph.width)), _by_score(model.coef_, graph.width))
    kernel, landmarks, coefficients = model._expansion
    return block(graph, kernel, landmarks) @ coefficients.reshape(len(coefficients), -1)


def _by_score(coef: Any, width: int) -> Any:
    return coef.reshape(1, width) if coef.ndim == 1 else coef


def _kernel_sums(graph: OperatorGraph, model: Any) -> Tensor:
    if model._coef is not None:
        return dots(graph.read(np.arange(graph.width)), model._coef)
    if len(model.support_) == 0:
        return graph.zeros()
    if is_precomputed(model.kernel_):
        K = graph.read(model.support_)
    else:
        K = block(graph, model.kernel_, model.support_vectors_)
    beta = model.dual_coef_.T
    if len(model.intercept_) == 1:
        return K @ beta
    n_classes = len(model.classes_)
    require_layout(model.n_support_, len(model.support_), model.dual_coef_, n_classes)
    runs = np.split(np.arange(len(beta)), np.cumsum(model.n_support_)[:-1])
    by_class = (K.take(run) @ beta[run] if len(run) else graph.zeros() + 0.0 * beta[0] for run in runs)
    by_slot = graph.apply("Concat", *by_class, axis=1)
    return graph.apply("Add", *map(by_slot.take, slots_of(n_classes)))


def classification(graph: OperatorGraph, model: Any, wants_probabilities: bool) -> list[Tensor]:
    """Return the labels, and the probabilities or else the scores. A binary score s gives −s and s."""
    found, n_classes, is_by_pair = scores(graph, model), len(model.classes_), isinstance(model, KernelSVM)
    if n_classes == 2:
        # Of two equal scores, the first wins.
        ranked = shown = found * np.array([-1.0, 1.0])
    elif is_by_pair:
        ranked = shown = _class_scores(found, n_classes, bool(model.break_ties))
        if not wants_probabilities and model.decision_function_shape == "ovo":
            shown = found
        elif not (wants_probabilities or model.break_ties):
            shown = _class_scores(found, n_classes, True)
    else:
        ranked = shown = found
    if wants_probabilities and is_by_pair:
        shown = _pair_probabilities(found, model._sigmoids, n_classes)
    elif wants_probabilities:
        shown = _logistic(shown) if n_classes == 2 else shown.apply("Softmax", axis=1)
    winners = ranked.apply("ArgMax", axis=1, keepdims=0)
    return [graph.apply("Gather", labels_of(model), winners), shown]


def labels_of(model: Any) -> Any:
    labels = np.array(model.classes_.tolist())
    return labels.astype(np.int64 if labels.dtype.kind in "biuf" else str)


def novelty(graph: OperatorGraph, model: Any) -> list[Tensor]:
    decisions = scores(graph, model)
    is_inside = (decisions > 0.0).apply("Cast", to=TensorProto.INT64)
    return [graph.apply("Gather", np.array([-1, 1], dtype=np.int64), is_inside), decisions]


def _class_scores(decisions: Tensor, n_classes: int, break_ties: bool) -> Tensor:
    def by_class(values: Tensor) -> Tensor:
        return (values.take(pair_of(n_classes)) * signs_of(n_classes)).sum(n_classes - 1)

    wins = (decisions < 0.0).apply("Not") if break_ties else decisions > 0.0
    votes = by_class(wins.as_numbers()) + np.arange(float(n_classes))
    if not break_ties:
        return votes
    confidence = by_class(decisions)
    return votes + confidence / ((confidence.apply("Abs") + 1.0) * 3.0)


def _logistic(log_odds: Tensor) -> Tensor:
    """Runtimes approximate their own Sigmoid, and lose small probabilities."""
    return ((log_odds * -1.0).apply("Exp") + 1.0).apply("Reciprocal")


def _pair_probabilities(decisions: Tensor, sigmoids: Matrix, n_classes: int) -> Tensor:
    if n_classes == 2:
        return _logistic((sigmoids[1] - decisions * sigmoids[0]) * np.array([-1.0, 1.0]))
    by_pair = _logistic(-sigmoids[1] - decisions * sigmoids[0])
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
