"""What the linear learners share: their input, their fitted weights, and prediction.

Inside, a model is a matrix of *weights*: one row for each score, with the intercept in the last column.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core import frames
from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.columns import checked_like_training, describe_columns, remember_columns
from sklearn_foundations._inputs.labels import MOST_CLASSES
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.primal.perceptron import perceptron_products
from sklearn_foundations.kernels._adapters import set_input_tags
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._rkhs import samples_like
from sklearn_foundations.linear._feature_space import (
    FeatureSpace,
    KernelChoice,
    checked_samples,
    feature_map,
    feature_space_for,
)

#: The score of a class that had no weight. It is finite, so that arithmetic on scores stays valid.
NEVER = -1e100


class Examples(NamedTuple):
    """The rows that a task learns from."""

    table: Table
    #: Real targets, or positions among the classes.
    targets: NDArray[Any]
    sample_weights: Vector
    #: Those times the class's weight.
    loss_weights: Vector


class LinearModel(VersionedEstimator):
    """Scores a sample by w·x + b, or under a kernel by w·φ(x) + b."""

    kernel: KernelChoice
    _expansion: Expansion | None

    def __getstate__(self) -> dict[str, Any]:
        """Store an expansion as its parts, so that no pickle depends on a private class."""
        state = super().__getstate__()
        function = state.get("_expansion")
        if function is None:
            return state
        return state | {
            "_expansion": frames.stored((function.kernel, function.centres, function.coefficients))
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_expansion") is not None:
            self._expansion = Expansion(*frames.restored(state["_expansion"]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags if self.kernel is None else set_input_tags(tags, feature_map(self.kernel).kernel)

    def _checked(self, X: Samples) -> Samples:
        return checked_samples(X, self.kernel, type(self).__name__)

    def _feature_space(
        self, X: Samples, samples: Samples, rows: Indices, weights: Vector, alpha: float = 0.0
    ) -> FeatureSpace:
        """Return the feature space for some `rows` of X, whose checked form is `samples`."""
        chosen = samples if np.array_equal(rows, np.arange(count(samples))) else take(samples, rows)
        with renumbered(rows):
            return feature_space_for(chosen, weights, describe_columns(X, samples), self.kernel, alpha)

    def _store(self, space: FeatureSpace, coef: Matrix, intercept: Vector | float, **others: object) -> None:
        """Replace the whole fitted state at once, so that a fit that fails changes nothing."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._expansion = space.expansion(coef) if space.has_kernel else None
        if not space.has_kernel:
            self.coef_ = coef
        self.intercept_ = intercept
        for name, value in others.items():
            setattr(self, name, value)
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
        if self._expansion is not None:
            samples = samples_like(self, X, self._expansion.kernel, self._expansion.centres)
            return self._expansion(samples) + self.intercept_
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


class PerceptronClassifier(LinearClassifier):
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
