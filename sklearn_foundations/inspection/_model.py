"""Any fitted model of this package as its steps, and one expansion for the scores that are explained."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor

from sklearn_foundations._core.types import Indices, Matrix, Samples, Vector
from sklearn_foundations._inputs.columns import checked_like_training
from sklearn_foundations._inputs.samples import as_container, is_two_dimensional
from sklearn_foundations.inspection._columns import owners_after
from sklearn_foundations.kernels import Linear
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._rkhs import samples_like
from sklearn_foundations.linear._base import LinearModel
from sklearn_foundations.linear._feature_space import checked_samples
from sklearn_foundations.svm._base import KernelSVM
from sklearn_foundations.svm._expansions import require_layout
from sklearn_foundations.svm._one_vs_one import signs_by_pair, signs_of
from sklearn_foundations.theory._wrapped import Unwrapped, unwrap

#: A transform of the target counts as a scaling if it acts as one on these values.
PROBES = np.array([0.0, 1.0, -1.0, 0.37, 30.0, -30.0])


@dataclass(frozen=True)
class Features:
    """What an explanation is given by. Each stands for some of the columns that the learner reads."""

    names: list[str]
    #: For each of the learner's columns.
    owners: Indices
    are_users: bool


@dataclass(frozen=True)
class Model:
    parts: Unwrapped
    #: Its coefficients have a column for each score. Under a linear kernel, its centres are the w.
    scores: Expansion
    #: The same function with training rows for centres, if the model keeps any.
    on_samples: Expansion | None
    output_names: list[str]

    def read(self, X: Samples) -> Samples:
        """Return the checked samples that the learner gets for X."""
        first = [*self.parts.steps, self.parts.learner][0]
        if getattr(X, "ndim", 2) == 1 and getattr(first, "n_features_in_", 1) > 1:
            raise ValueError(
                "X must be a table. For one row, pass X.iloc[[row]] or X[[row]], in double brackets."
            )
        return self.checked(self.parts.features(X))

    def checked(self, given: Samples) -> Samples:
        learner = self.parts.learner
        if self.on_samples is None:
            return checked_like_training(
                learner, given, partial(checked_samples, kernel=None, user="The model")
            )
        return samples_like(learner, given, self.scores.kernel, self.scores.centres)

    def features(self, X: Samples, n_read: int) -> Features:
        """`n_read` is the number of columns that the learner reads."""
        table = as_container(X, "An explanation", lists_stay_lists=False)
        first = (self.parts.steps or [self.parts.learner])[0]
        fitted_names = getattr(first, "feature_names_in_", None)
        given_names = getattr(table, "columns", fitted_names)
        names = given_names if fitted_names is None else fitted_names
        owners = None
        if is_two_dimensional(table):
            owners = owners_after(self.parts.steps, table.shape[1] if names is None else len(names))
        if owners is not None and len(owners) == n_read:
            own_names = _named(given_names, table.shape[1])
            if fitted_names is not None and set(fitted_names[owners]) <= set(own_names):
                # A ColumnTransformer selects by name, so X may have other columns, in another order.
                place_of = {name: place for place, name in enumerate(own_names)}
                owners = np.array([place_of[name] for name in fitted_names[owners]])
            return Features(own_names, owners, are_users=True)
        for step in self.parts.steps:
            names = _names_after(step, names)
        return Features(_named(names, n_read), np.arange(n_read), are_users=False)


def model_of(estimator: Any) -> Model:
    parts = unwrap(estimator)
    learner = parts.learner
    if isinstance(learner, TransformedTargetRegressor):
        inner = model_of(learner.regressor_)
        joined = replace(inner.parts, steps=parts.steps + inner.parts.steps)
        return _in_targets_units(replace(inner, parts=joined), learner.transformer_)
    on_samples: Expansion | None
    if isinstance(learner, KernelSVM):
        scores, on_samples = _of_svm(learner)
    elif isinstance(learner, LinearModel):
        scores, on_samples = _of_linear_model(learner)
    else:
        raise ValueError(
            f"Only this package's learners can be explained, alone or at the end of a Pipeline or a search; "
            f"got {type(learner).__name__}. For any other, use shap or sklearn.inspection."
        )
    return Model(parts, scores, on_samples, _output_names(learner, scores.coefficients.shape[1]))


def _of_svm(svm: Any) -> tuple[Expansion, Expansion]:
    """Among several classes, one's score is the sum of its pairs' decisions, signed in its favour."""
    require_layout(svm)
    function = svm._expansion
    n_classes = len(getattr(svm, "classes_", ()))
    by_class = signs_by_pair(n_classes) if n_classes > 2 else sparse.eye_array(1, format="csr")
    beta = svm.dual_coef_.T
    if n_classes > 2:
        labels = np.arange(n_classes).repeat(svm.n_support_)
        signed = beta * signs_of(n_classes)[labels]
        is_own = labels[:, None] == np.arange(n_classes)
        beta = np.empty(is_own.shape)
        beta[is_own] = signed.sum(axis=1)
        beta[~is_own] = -signed.ravel()
    intercepts = by_class @ svm.intercept_
    if svm._coef is None:
        return (Expansion(function.kernel, function.centres, beta, intercepts),) * 2
    on_samples = Expansion(svm.kernel_, svm.support_vectors_, beta, intercepts)
    return _hyperplanes(by_class @ svm._coef, intercepts), on_samples


def _of_linear_model(learner: Any) -> tuple[Expansion, Expansion | None]:
    intercepts = np.atleast_1d(learner.intercept_)
    if not hasattr(learner, "dual_coef_"):
        return _hyperplanes(learner.coef_, intercepts), None
    on_samples = Expansion(learner.kernel_, learner.support_vectors_, learner.dual_coef_.T, intercepts)
    scores = _hyperplanes(learner._coef, intercepts) if hasattr(learner, "_coef") else on_samples
    if hasattr(learner, "_dual"):
        _, samples, beta = learner._dual
        on_samples = Expansion(learner.kernel_, samples, beta.T, intercepts)
    return scores, on_samples


def _hyperplanes(coef: Any, intercepts: Vector) -> Expansion:
    normals = sparse.csr_array(coef) if sparse.issparse(coef) else np.atleast_2d(coef)
    return Expansion(Linear(), normals, np.eye(len(intercepts)), intercepts)


def _output_names(learner: Any, n_scores: int) -> list[str]:
    if hasattr(learner, "classes_"):
        return [str(label) for label in learner.classes_[-n_scores:]]
    if hasattr(learner, "offset_"):
        return ["inlier"]
    return ["y"] if n_scores == 1 else [f"y{target}" for target in range(n_scores)]


def _in_targets_units(model: Model, transformer: Any) -> Model:
    scaling = _scaling(transformer, len(model.output_names))
    if scaling is None:
        return replace(model, output_names=[f"transformed {name}" for name in model.output_names])
    offsets, factors = scaling

    def mapped(function: Expansion) -> Expansion:
        intercepts = offsets + factors * function.intercepts
        return replace(function, coefficients=factors * function.coefficients, intercepts=intercepts)

    return replace(
        model, scores=mapped(model.scores), on_samples=model.on_samples and mapped(model.on_samples)
    )


@np.errstate(all="ignore")
def _scaling(transformer: Any, n_targets: int) -> Matrix | None:
    """Return the offset and the factor that undo the transform of each target, if that is all it takes."""
    probes = np.vstack([np.outer(PROBES, np.ones(n_targets)), np.arange(n_targets)])
    undone = np.asarray(transformer.inverse_transform(probes), dtype=np.float64)
    if undone.shape != probes.shape:
        return None
    factors = (undone[4] - undone[5]) / (PROBES[4] - PROBES[5])
    errors = np.abs(undone[0] + factors * probes - undone)
    is_scaling = np.isfinite(undone).all() and (errors <= 1e-12 * np.abs(undone).max(axis=0)).all()
    return np.array([undone[0], factors]) if is_scaling else None


def _names_after(step: Any, names: Any) -> Any:
    """A step may have no names for its output, and then its successors make up their own."""
    is_fitting = names is not None and len(names) == getattr(step, "n_features_in_", None)
    try:
        return step.get_feature_names_out(list(map(str, names)) if is_fitting else None)
    except AttributeError:
        return None


def _named(names: Any, count: int) -> list[str]:
    is_fitting = names is not None and len(names) == count
    return list(map(str, names)) if is_fitting else [f"x{position}" for position in range(count)]
