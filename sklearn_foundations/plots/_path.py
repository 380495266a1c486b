"""The weights that PLA, pocket or gradient descent went through."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Samples, Vector
from sklearn_foundations._inputs.labels import as_weights, encode_known_labels
from sklearn_foundations._inputs.parameters import check_choice
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._solvers.primal.perceptron import perceptron_products
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._rkhs import samples_like
from sklearn_foundations.linear import LogisticClassifier, PocketClassifier
from sklearn_foundations.linear._feature_space import checked_samples
from sklearn_foundations.linear._paths import joined
from sklearn_foundations.plots._axes import Display, legend_on_top, whole_ticks
from sklearn_foundations.plots._plane import BINARY_COLOURS, GRID_RESOLUTION, Plane
from sklearn_foundations.theory._margins import binary_classes
from sklearn_foundations.theory._wrapped import Unwrapped, unwrap

USER = "PathDisplay"
MAX_BOUNDARIES = 12
SCORES_AT_ONCE = 2**22
#: More iterates times entries of X would take minutes to score.
MAX_PRODUCTS = 10**11


class PathDisplay(Display):
    """How a linear classifier got to its weights: the boundaries on the way, or the errors.

    Make it with :meth:`from_estimator`.

    Examples
    --------
    >>> from sklearn_foundations import PLAClassifier
    >>> from sklearn_foundations.plots import PathDisplay
    >>> X, y = [[1], [3]], [-1, 1]
    >>> display = PathDisplay.from_estimator(PLAClassifier(keep_path=True).fit(X, y), X, y)
    >>> display.ax_.lines[0].get_ydata()
    array([0.5, 0.5, 0.5, 0. ])
    """

    def __init__(self, *, _picture: "_Boundaries | _Errors", _step_name: str) -> None:
        self._picture, self._step_name = _picture, _step_name

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Samples,
        y: ArrayLike,
        *,
        kind: str = "auto",
        sample_weight: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the path of a classifier that was fitted with ``keep_path=True``.

        Parameters
        ----------
        estimator : fitted PLAClassifier, PocketClassifier or LogisticClassifier
            Of two classes. It may end a Pipeline or a search.
        X : samples
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        kind : {"auto", "boundaries", "errors"}, default="auto"
            "boundaries" needs two features, and draws up to 12 iterates, evenly spaced, and the fitted model.
            "errors" draws each iterate's error on X, and for pocket also the least so far. "auto" is the
            first where it can be, except for pocket.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the errors; for pocket, those given to ``fit``.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        """
        check_choice(kind, "kind", ("auto", "boundaries", "errors"))
        classes, model = binary_classes(estimator, USER), unwrap(estimator)
        path = _path_of(model.learner)
        # Predicting is the model's own check of the columns of X.
        estimator.decision_function(X)
        if kind == "auto":
            is_plane = getattr(estimator, "n_features_in_", 0) == 2
            kind = "boundaries" if is_plane and not isinstance(model.learner, PocketClassifier) else "errors"
        picture = (
            _Boundaries.of(model, path, X, Plane.of(X, y, classes, "PathDisplay(kind='boundaries')"))
            if kind == "boundaries"
            else _Errors.of(model, path, X, y, sample_weight)
        )
        step_name = "iteration" if isinstance(model.learner, LogisticClassifier) else "update"
        return cls(_picture=picture, _step_name=step_name).plot(ax)

    def _draw(self, ax: Axes) -> None:
        self._picture.draw(ax, self._step_name)


def _path_of(learner: Any) -> Matrix:
    """Return a row of weights for each iterate, with the intercept last."""
    if hasattr(learner, "dual_coef_path_"):
        return joined(learner.dual_coef_path_, learner.intercept_path_)
    if not (hasattr(learner, "coef_path_") and hasattr(learner, "coef_")):
        raise ValueError(
            "estimator has no path. Fit PLAClassifier, PocketClassifier or LogisticClassifier with "
            "keep_path=True."
        )
    return joined(learner.coef_path_, learner.intercept_path_)


def _scores_of(model: Unwrapped, X: Samples) -> tuple[Callable[[Matrix], Matrix], int]:
    """Return what gives the scores of some weights on X, a column for each; and the products for one."""
    learner = model.learner
    if not hasattr(learner, "dual_coef_"):
        table = checked_samples(model.features(X), None, USER)
        # These are the sums that the perceptron trained by, so a tie falls as it did then.
        return lambda weights: perceptron_products(table, weights) + weights[:, -1], table.size
    samples = samples_like(learner, model.features(X), learner.kernel_, learner.support_vectors_)

    def scores(weights: Matrix) -> Matrix:
        return Expansion(learner.kernel_, learner.support_vectors_, weights[:, :-1].T, weights[:, -1])(
            samples
        )

    return scores, count(samples) * len(learner.support_)


@dataclass(frozen=True)
class _Boundaries:
    plane: Plane
    grid: tuple[Matrix, ...]
    steps: Indices
    #: The scores on the grid at each of `steps`, and last those of the fitted model.
    scores: Matrix

    @classmethod
    def of(cls, model: Unwrapped, path: Matrix, X: Samples, plane: Plane) -> Self:
        low, high = plane.corners
        grid = tuple(np.meshgrid(*np.linspace(low, high, GRID_RESOLUTION).T))
        scores_of, _ = _scores_of(model, plane.like(X, np.column_stack([axis.ravel() for axis in grid])))
        steps = np.unique(np.linspace(0, len(path) - 1, MAX_BOUNDARIES).round().astype(np.intp))
        learner = model.learner
        coef = learner.dual_coef_ if hasattr(learner, "dual_coef_") else learner.coef_
        scores = scores_of(np.vstack([path[steps], joined(coef, learner.intercept_)]))
        return cls(plane, grid, steps, scores.T.reshape(-1, *grid[0].shape))

    def draw(self, ax: Axes, step_name: str) -> None:
        scale = ScalarMappable(Normalize(0, max(self.steps[-1], 1)), "viridis_r")
        styles = [(colour, 1.0) for colour in scale.to_rgba(self.steps)] + [("black", 2.0)]
        for scores, (colour, width) in zip(self.scores, styles, strict=True):
            # w = 0 has no boundary, and others may pass the window by.
            if scores.min() < 0.0 < scores.max():
                ax.contour(*self.grid, scores, levels=[0.0], colors=[colour], linewidths=width)
        ax.plot([], [], color="black", linewidth=2.0, label="fitted boundary")
        self.plane.draw(ax, BINARY_COLOURS)
        ax.figure.colorbar(scale, ax=ax, label=step_name, ticks=whole_ticks())
        legend_on_top(ax)


@dataclass(frozen=True)
class _Errors:
    errors: Vector
    has_pocket: bool

    @classmethod
    def of(cls, model: Unwrapped, path: Matrix, X: Samples, y: ArrayLike, weights: ArrayLike | None) -> Self:
        scores_of, n_products = _scores_of(model, X)
        n_rows = count(X)
        if len(path) * n_products > MAX_PRODUCTS:
            raise ValueError(
                f"Scoring {len(path):,} iterates on {n_rows:,} rows takes more than {MAX_PRODUCTS:g} "
                "products. Pass fewer rows in X, or fit with fewer updates."
            )
        is_positive = encode_known_labels(y, model.learner.classes_, n_rows, USER) == 1
        row_weights, errors = as_weights(weights, n_rows), np.empty(len(path))
        for span in spans(len(path), max(1, SCORES_AT_ONCE // n_rows)):
            is_wrong = (scores_of(path[span]) > 0.0) != is_positive[:, None]
            errors[span] = np.average(is_wrong, axis=0, weights=row_weights)
        return cls(errors, isinstance(model.learner, PocketClassifier))

    def draw(self, ax: Axes, step_name: str) -> None:
        if self.has_pocket:
            ax.plot(self.errors, linewidth=0.8, alpha=0.7, label="PLA's weights")
            best = np.minimum.accumulate(self.errors)
            ax.plot(best, linewidth=2.0, drawstyle="steps-post", label="the pocket's weights")
            legend_on_top(ax)
        else:
            ax.plot(self.errors)
        ax.set(xlabel=step_name, ylabel="error", ylim=(0.0, 1.15 * self.errors.max() or 1.0))
        ax.xaxis.set_major_locator(whole_ticks())
