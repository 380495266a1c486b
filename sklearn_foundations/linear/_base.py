"""What the linear learners share: their input, their fitted weights, and prediction.

Inside, a model is a matrix of *weights*: one row for each score, with the intercept in the last column.
"""

import copy
from functools import partial
from typing import Any, NamedTuple, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core import frames
from sklearn_foundations._core.callbacks import CallbackSupport
from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.columns import checked_like_training, describe_columns, remember_columns
from sklearn_foundations._inputs.labels import MOST_CLASSES
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.parameters import check_positive
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.primal.perceptron import perceptron_products
from sklearn_foundations.kernels import Linear
from sklearn_foundations.kernels._adapters import set_input_tags
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.kernels._rkhs import samples_like
from sklearn_foundations.linear._feature_space import (
    DualSpace,
    FeatureSpace,
    KernelChoice,
    LinearKernelSpace,
    approximate_space,
    checked_samples,
    inner_kernel,
    some_samples,
)
from sklearn_foundations.linear._gram_space import gram_space
from sklearn_foundations.svm._gram import is_linear
from sklearn_foundations.svm._kernel_choice import chosen_kernel

#: The score of a class that had no weight. It is finite, so that arithmetic on scores stays valid.
NEVER = -1e100
#: The private attributes that only some fits set.
OPTIONAL = ("_coef", "_dual", "_checkpoints")


class Examples(NamedTuple):
    """The rows that a task learns from."""

    table: Table
    #: Real targets, or positions among the classes.
    targets: NDArray[Any]
    sample_weights: Vector
    #: Those times the class's weight.
    loss_weights: Vector


class LinearModel(VersionedEstimator):
    """Scores a sample by w·x + b, or under a kernel by Σ βᵢ K(xᵢ, x) + b."""

    kernel: KernelChoice
    gamma: float | str
    degree: int
    coef0: float
    cache_size: float
    coef_: Matrix
    _sample_attributes = ("support_vectors_", "_dual")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format 1 holds a kernel model as one tuple, and does not know which rows its centres were."""
        super().__setstate__({name: value for name, value in state.items() if name != "_expansion"})
        if state.get("_expansion") is not None:
            self.kernel_, self.support_vectors_, coefficients = frames.restored(state["_expansion"])
            self.dual_coef_ = np.atleast_2d(coefficients.T)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if self.kernel is None:
            return tags
        return set_input_tags(
            tags, self.kernel.kernel if isinstance(self.kernel, KernelFeatures) else self.kernel
        )

    @property
    def _expansion(self) -> Expansion | None:
        """The fitted function under a kernel, without its intercepts, with a column for each score."""
        if "dual_coef_" not in vars(self):
            return None
        if "_coef" in vars(self):
            return Expansion(self.kernel_, self._coef, np.eye(len(self._coef)))
        if self.dual_coef_.shape[1] != count(self.support_vectors_):
            raise ValueError("support_vectors_ and dual_coef_ disagree in size. Change them together.")
        beta = self.dual_coef_[0] if len(self.dual_coef_) == 1 else self.dual_coef_.T
        return Expansion(self.kernel_, self.support_vectors_, beta)

    def _checked(self, X: Samples) -> Samples:
        return checked_samples(X, self.kernel, type(self).__name__)

    def _feature_space(
        self, X: Samples, samples: Samples, rows: Indices, weights: Vector, needs_gram: bool = False
    ) -> FeatureSpace:
        """Return the space of some `rows` of X, whose checked form is `samples`."""
        columns = describe_columns(X, samples)
        if self.kernel is None:
            return FeatureSpace(some_samples(samples, rows), columns)
        check_positive(self.cache_size, "cache_size")
        is_map = isinstance(self.kernel, KernelFeatures)
        kernel = chosen_kernel(
            inner_kernel(self.kernel) if is_map else self.kernel,
            gamma=self.gamma,
            degree=self.degree,
            coef0=self.coef0,
            stacklevel=4,
        )
        if isinstance(self.kernel, KernelFeatures):
            with renumbered(rows):
                return approximate_space(self.kernel, samples, rows, weights, columns)
        if is_linear(kernel) and not needs_gram:
            table = checked_samples(some_samples(samples, rows), None, "The kernel Linear")
            return LinearKernelSpace(table, columns, Linear(), samples, rows)
        # A search lends its matrix for the length of one fit.
        source = getattr(self, "_gram_source", None)
        return gram_space(
            kernel, samples, rows, weights, columns, int(float(self.cache_size) * 2**20), source
        )

    def _is_on_exact_features(self, space: FeatureSpace) -> TypeGuard[DualSpace]:
        is_exact = isinstance(space, DualSpace) and not isinstance(self.kernel, KernelFeatures)
        return is_exact and space.table is not None

    def _store(self, space: FeatureSpace, coef: Matrix, intercept: Vector | float, **others: object) -> None:
        """Replace the whole fitted state at once, so that a fit that fails changes nothing."""
        fitted = space.attributes(coef, others.pop("coef_path_", None))
        dual = others.get("_dual")
        if isinstance(dual, tuple) and np.array_equal(dual[0], fitted["support_"]):
            # One copy of the samples serves both.
            others["_dual"] = dual[0], fitted["support_vectors_"], dual[2]
        for name in [name for name in vars(self) if name.endswith("_") or name in OPTIONAL]:
            delattr(self, name)
        self.intercept_ = intercept
        self.__dict__.update(fitted | others)
        remember_columns(self, space.columns)
        self._format_version = FORMAT_VERSION

    def _start(self, n_scores: int, n_features: int) -> Matrix:
        """Return the last fit's weights under ``warm_start``, if they have this shape, or else zeros."""
        if not (getattr(self, "warm_start", False) and hasattr(self, "coef_") and self.kernel is None):
            return np.zeros((n_scores, n_features + 1))
        last = np.column_stack([np.atleast_2d(stored_as(self.coef_, as_sparse=False)), self.intercept_])
        is_usable = last.shape == (n_scores, n_features + 1) and (last[:, -1] > NEVER).all()
        return last if is_usable else np.zeros((n_scores, n_features + 1))

    def _products(self, table: Table) -> Matrix:
        return table @ self.coef_.T

    def _scores(self, X: Samples) -> Matrix:
        check_is_fitted(self)
        function = self._expansion
        if function is not None:
            samples = samples_like(self, X, function.kernel, function.centres)
            return function(samples).reshape(-1, *np.shape(self.intercept_)) + self.intercept_
        check = partial(checked_samples, kernel=None, user=type(self).__name__)
        table = checked_like_training(self, X, check)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._products(table) + self.intercept_
        if not np.isfinite(scores).all():
            raise ValueError("The scores of these samples overflow. Scale the features as they were in fit.")
        return scores


class LinearClassifier(ClassifierMixin, LinearModel):
    """Has one score for two classes, and otherwise one for each class."""

    classes_: NDArray[Any]
    _most_classes = MOST_CLASSES

    def decision_function(self, X: Samples) -> Matrix:
        """Return w·x + b: with two classes one value, positive for ``classes_[1]``; or else one per class.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``.
        """
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Samples) -> NDArray[Any]:
        """Return the label with the highest score. A binary score of 0 gives ``classes_[0]``.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``.
        """
        positions = winners(self._scores(X))
        return self.classes_[positions]

    def _examples(self, X: Samples, rows: TrainingRows) -> tuple[FeatureSpace, Examples, Mask]:
        """Mark the classes that have weight, and return their rows, with positions among those classes."""
        present = rows.class_weight * rows.class_totals > 0.0
        # A slice spares the usual case several copies.
        kept = slice(None) if present.all() else present[rows.labels]
        labels = rows.labels if present.all() else (np.cumsum(present) - 1)[rows.labels[kept]]
        space = self._feature_space(X, rows.samples, rows.originals[kept], rows.weights[kept])
        return space, Examples(space.table, labels, rows.weights[kept], rows.loss_weights[kept]), present

    def _store_classifier(
        self, space: FeatureSpace, classes: NDArray[Any], weights: Matrix, **others: object
    ) -> None:
        self._store(space, weights[:, :-1].copy(), weights[:, -1].copy(), classes_=classes, **others)

    def _snapshot(self, space: FeatureSpace, classes: NDArray[Any], weights: Matrix) -> Self:
        """Return a copy that predicts by these weights."""
        copied = copy.copy(self)
        copied._store_classifier(space, classes, weights)
        return copied


class PerceptronClassifier(CallbackSupport, LinearClassifier):
    """Predicts by the sums that it trained by, so that a row found right in training stays right."""

    def _products(self, table: Table) -> Matrix:
        return perceptron_products(table, np.column_stack([self.coef_, self.intercept_]))


def generator_from(random_state: Any) -> np.random.Generator:
    """Follow scikit-learn's convention for `random_state`, but draw with NumPy's quicker generator."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def n_scores_for(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def winners(scores: Matrix) -> Indices:
    return (scores[:, 0] > 0.0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def scored_classes(present: Mask) -> Indices:
    """Return the classes that are each told from the rest. Of two, the second is enough."""
    classes = np.flatnonzero(present)
    return classes[1:] if len(classes) == 2 else classes


def signs_for(labels: Indices, positive: int) -> Vector:
    return 2.0 * (labels == positive) - 1.0


def with_absent_classes(weights: Matrix, present: Mask) -> Matrix:
    """From a row for each of the `scored_classes` to the model's rows, in which absent classes never win."""
    if present.all():
        return weights
    full = np.zeros((len(present), weights.shape[1]))
    full[scored_classes(present)] = weights
    full[~present, -1] = NEVER
    return full
