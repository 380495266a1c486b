"""A model's boundary or tube in the plane, with an SVM's margins and support vectors."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier, is_outlier_detector, is_regressor
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.utils import get_tags

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations.linear import LinearSVMClassifier
from sklearn_foundations.plots._axes import Display, legend_on_top
from sklearn_foundations.plots._plane import BINARY_COLOURS, GRID_RESOLUTION, Plane
from sklearn_foundations.plots._tube import Tube
from sklearn_foundations.theory._margins import rows_within_margin
from sklearn_foundations.theory._wrapped import Unwrapped, unwrap

SHADE = 0.15
ONE_CLASS_NAMES = np.array(["outlier", "inlier"])


class MarginDisplay(Display):
    """A classifier's regions in the plane; for an SVM, also its margins and support vectors.

    Make it with :meth:`from_estimator`. The margins, where the score is ±1, are drawn for two classes only.
    For a one-class SVM it draws the boundary, and for a regressor on one feature, the ε-tube.

    Examples
    --------
    >>> from sklearn_foundations import KernelSVC
    >>> from sklearn_foundations.datasets import make_disc
    >>> from sklearn_foundations.plots import MarginDisplay
    >>> X, y = make_disc(random_state=0)
    >>> MarginDisplay.from_estimator(KernelSVC().fit(X, y), X, y).ax_.get_legend_handles_labels()[1]
    ['boundary', 'margin', '-1', '1', 'support vector']
    """

    def __init__(
        self,
        *,
        _points: Plane | Tube,
        _regions: DecisionBoundaryDisplay | None,
        _support: Indices | None,
        _has_margins: bool,
    ) -> None:
        self._points, self._regions, self._support, self._has_margins = (
            _points,
            _regions,
            _support,
            _has_margins,
        )

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, X: Samples, y: ArrayLike | None = None, *, ax: Axes | None = None
    ) -> Self:
        """Draw a fitted model and its training rows.

        Parameters
        ----------
        estimator : fitted classifier, one-class SVM or support vector regressor
            A classifier needs a ``decision_function``. It may end a Pipeline or a search.
        X : array-like of shape (n_samples, 2), or (n_samples, 1) for a regressor
            The rows. Support vectors are circled if these are the training rows, in their order in ``fit``.
            For a ``LinearSVMClassifier``, the rows on or inside a margin are.
        y : array-like of shape (n_samples,), default=None
            Their labels or targets. A one-class SVM needs none: its rows are marked as it predicts them.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        """
        model = unwrap(estimator)
        is_one_class, has_tube = is_outlier_detector(model.learner), is_regressor(model.learner)
        if not (
            has_tube
            or ((is_one_class or is_classifier(model.learner)) and hasattr(estimator, "decision_function"))
        ):
            raise ValueError(
                f"estimator must be a classifier with a decision_function, or an SVM; got {estimator!r}."
            )
        if get_tags(estimator).input_tags.pairwise:
            raise ValueError(
                "With a precomputed kernel, estimator cannot score new points. Pass it a kernel."
            )
        if has_tube:
            tube = Tube.of(estimator, X, y, "MarginDisplay")
            support = _support(model, X, tube.points[:, 1])
            return cls(_points=tube, _regions=None, _support=support, _has_margins=False).plot(ax)
        classes = ONE_CLASS_NAMES if is_one_class else model.learner.classes_
        plane = Plane.of(
            X, classes[1 * (estimator.predict(X) > 0)] if is_one_class else y, classes, "MarginDisplay"
        )
        regions = DecisionBoundaryDisplay.from_estimator(
            estimator,
            plane.like(X, plane.corners),
            eps=0.0,
            grid_resolution=GRID_RESOLUTION,
            response_method="decision_function" if len(plane.classes) == 2 else "predict",
            # It insists on drawing at once.
            ax=Figure().subplots(),
        )
        support = _support(model, X, plane.classes[plane.labels])
        has_margins = support is not None and not is_one_class
        return cls(_points=plane, _regions=regions, _support=support, _has_margins=has_margins).plot(ax)

    def _draw(self, ax: Axes) -> None:
        points, n_classes = self._points, len(getattr(self._points, "classes", ()))
        if isinstance(points, Tube):
            points.draw(ax)
        else:
            points.draw(
                ax,
                self._draw_scores(ax, self._regions)
                if n_classes == 2
                else _draw_votes(ax, self._regions, n_classes),
            )
        if self._support is not None and len(self._support):
            style: dict[str, Any] = {"s": 90, "facecolors": "none", "edgecolors": "black", "linewidths": 0.8}
            ax.scatter(*points.points[self._support].T, label="support vector", zorder=4, **style)
        legend_on_top(ax, n_columns=max(3, min(6, n_classes // 2 + 1)))

    def _draw_scores(self, ax: Axes, regions: Any) -> tuple[str, str]:
        grid, scores = (regions.xx0, regions.xx1), regions.response
        reach = np.abs(scores).max() + 1.0
        regions.plot(ax=ax, levels=[-reach, 0.0, reach], colors=BINARY_COLOURS, alpha=SHADE)
        curves = [("boundary", [0.0], "solid", 1.5), ("margin", [-1.0, 1.0], "dashed", 1.0)]
        for name, levels, style, width in curves[: 1 + self._has_margins]:
            if crossed := [level for level in levels if scores.min() < level < scores.max()]:
                ax.contour(*grid, scores, levels=crossed, colors="black", linestyles=style, linewidths=width)
                ax.plot([], [], color="black", linestyle=style, linewidth=width, label=name)
        return BINARY_COLOURS


def _draw_votes(ax: Axes, regions: Any, n_classes: int) -> Any:
    # Contours would paint every class in between along the border of two others.
    limits = {"vmin": -0.5, "vmax": n_classes - 0.5}
    return regions.plot(ax=ax, plot_method="pcolormesh", alpha=SHADE, **limits).surface_.to_rgba(
        np.arange(n_classes)
    )


def _support(model: Unwrapped, X: Samples, y: NDArray[Any]) -> Indices | None:
    if hasattr(model.learner, "n_support_"):
        return model.learner.support_ if model.has_support_in(X, y) else np.arange(0)
    if isinstance(model.learner, LinearSVMClassifier):
        return np.flatnonzero(rows_within_margin(model.learner, model.features(X), y))
    return None
