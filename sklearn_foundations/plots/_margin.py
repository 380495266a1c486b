"""A classifier's boundary in the plane, with an SVM's margins and support vectors."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.utils import get_tags

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations.linear import LinearSVMClassifier
from sklearn_foundations.plots._axes import Display, legend_on_top
from sklearn_foundations.plots._plane import BINARY_COLOURS, GRID_RESOLUTION, Plane
from sklearn_foundations.theory._margins import rows_within_margin
from sklearn_foundations.theory._wrapped import unwrap

SHADE = 0.15


class MarginDisplay(Display):
    """A classifier's regions in the plane; for an SVM, also its margins and support vectors.

    Make it with :meth:`from_estimator`. The margins, where the score is ±1, are drawn for two classes only.

    Examples
    --------
    >>> from sklearn_foundations import KernelSVC
    >>> from sklearn_foundations.datasets import make_disc
    >>> from sklearn_foundations.plots import MarginDisplay
    >>> X, y = make_disc(random_state=0)
    >>> MarginDisplay.from_estimator(KernelSVC().fit(X, y), X, y).ax_.get_legend_handles_labels()[1]
    ['boundary', 'margin', '-1', '1', 'support vector']
    """

    def __init__(self, *, _regions: DecisionBoundaryDisplay, _plane: Plane, _support: Indices | None) -> None:
        self._regions, self._plane, self._support = _regions, _plane, _support

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, X: Samples, y: ArrayLike, *, ax: Axes | None = None
    ) -> Self:
        """Draw a fitted classifier and its training rows.

        Parameters
        ----------
        estimator : fitted classifier
            With a ``decision_function``. It may end a Pipeline or a search.
        X : array-like of shape (n_samples, 2)
            The rows. Support vectors are circled if these are the training rows, in their order in ``fit``.
            For a ``LinearSVMClassifier``, the rows on or inside a margin are.
        y : array-like of shape (n_samples,)
            Their labels.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        """
        model = unwrap(estimator)
        if not (is_classifier(model.learner) and hasattr(estimator, "decision_function")):
            raise ValueError(f"estimator must be a classifier with a decision_function; got {estimator!r}.")
        if get_tags(estimator).input_tags.pairwise:
            raise ValueError(
                "With a precomputed kernel, estimator cannot score new points. Pass it a kernel."
            )
        plane = Plane.of(X, y, model.learner.classes_, "MarginDisplay")
        regions = DecisionBoundaryDisplay.from_estimator(
            estimator,
            plane.like(X, plane.corners),
            eps=0.0,
            grid_resolution=GRID_RESOLUTION,
            response_method="decision_function" if len(plane.classes) == 2 else "predict",
            # It insists on drawing at once.
            ax=Figure().subplots(),
        )
        support = None
        if hasattr(model.learner, "support_vectors_"):
            is_training = model.has_support_in(X, plane.classes[plane.labels])
            support = model.learner.support_ if is_training else np.arange(0)
        elif isinstance(model.learner, LinearSVMClassifier):
            support = np.flatnonzero(
                rows_within_margin(model.learner, model.features(X), plane.classes[plane.labels])
            )
        return cls(_regions=regions, _plane=plane, _support=support).plot(ax)

    def _draw(self, ax: Axes) -> None:
        self._plane.draw(ax, self._draw_scores(ax) if len(self._plane.classes) == 2 else self._draw_votes(ax))
        if self._support is not None and len(self._support):
            style: dict[str, Any] = {"s": 90, "facecolors": "none", "edgecolors": "black", "linewidths": 0.8}
            ax.scatter(*self._plane.points[self._support].T, label="support vector", zorder=4, **style)
        legend_on_top(ax, n_columns=max(3, min(6, len(self._plane.classes) // 2 + 1)))

    def _draw_scores(self, ax: Axes) -> tuple[str, str]:
        grid, scores = (self._regions.xx0, self._regions.xx1), self._regions.response
        reach = np.abs(scores).max() + 1.0
        self._regions.plot(ax=ax, levels=[-reach, 0.0, reach], colors=BINARY_COLOURS, alpha=SHADE)
        curves = [("boundary", [0.0], "solid", 1.5), ("margin", [-1.0, 1.0], "dashed", 1.0)]
        for name, levels, style, width in curves[: 1 if self._support is None else 2]:
            if crossed := [level for level in levels if scores.min() < level < scores.max()]:
                ax.contour(*grid, scores, levels=crossed, colors="black", linestyles=style, linewidths=width)
                ax.plot([], [], color="black", linestyle=style, linewidth=width, label=name)
        return BINARY_COLOURS

    def _draw_votes(self, ax: Axes) -> Any:
        n_classes = len(self._plane.classes)
        # Contours would paint every class in between along the border of two others.
        limits = {"vmin": -0.5, "vmax": n_classes - 0.5}
        surface = self._regions.plot(ax=ax, plot_method="pcolormesh", alpha=SHADE, **limits).surface_
        return surface.to_rgba(np.arange(n_classes))
