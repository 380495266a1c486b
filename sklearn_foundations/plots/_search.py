"""The scores of a search: a heat map for a grid, and points for random draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.types import Vector
from sklearn_foundations._inputs.parameters import check_choice
from sklearn_foundations.plots._axes import Display, legend_on_top, literal
from sklearn_foundations.plots._parameters import MAX_LABELLED, Parameter, chosen_parameters
from sklearn_foundations.theory._wrapped import all_results, final_step, is_search


class SearchDisplay(Display):
    """The mean validation score of a search over two of its parameters, with the best marked in red.

    Make it with :meth:`from_estimator`. A grid is drawn as a heat map. If further parameters vary, a cell
    shows the best of its candidates, and it is blank if none of them has a score.

    A random search is drawn as a point for each candidate, coloured by its score. A parameter gets a log
    scale if that spreads its values more evenly. If only one parameter varies, the y axis is the score.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_foundations import KernelSVC
    >>> from sklearn_foundations.datasets import make_disc
    >>> from sklearn_foundations.plots import SearchDisplay
    >>> search = GridSearchCV(KernelSVC(), {"C": [1, 10, 100], "gamma": [0.1, 1]}, cv=2)
    >>> ax = SearchDisplay.from_estimator(search.fit(*make_disc(random_state=0))).ax_
    >>> ax.get_xlabel(), ax.get_ylabel(), ax.images[0].get_array().shape
    ('C', 'gamma', (2, 3))
    """

    def __init__(self, *, _picture: "_HeatMap | _Points") -> None:
        self._picture = _picture

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        x: str | None = None,
        y: str | None = None,
        score: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the ``cv_results_`` of a fitted search.

        Parameters
        ----------
        estimator : fitted search
            ``PathSearchCV``, ``GridSearchCV`` or the like. It may end a Pipeline. Of a search by halving, the
            first round is drawn, since only that scores every candidate.
        x : str, default=None
            The parameter along the x axis. None takes one that varies: C and gamma come first, under any
            prefix such as ``svm__``, and then the others by name.
        y : str, default=None
            The parameter along the y axis. None takes another in the same way, if any other varies.
        score : str, default=None
            Which of several scorers to draw. None takes the one that ``refit`` names, or else the first.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        """
        check_is_fitted(estimator)
        search = final_step(estimator)
        if not is_search(search):
            raise ValueError(
                f"estimator must be a search, but {type(search).__name__} keeps no validation scores."
            )
        results = all_results(search)
        kept = np.flatnonzero(np.equal(results.get("iter", np.zeros(len(results["params"]))), 0))
        along_x, along_y = chosen_parameters([results["params"][position] for position in kept], x, y)
        score = _chosen_score(search, score)
        scores = np.asarray(results[f"mean_test_{score}"], dtype=np.float64)[kept]
        if not np.isfinite(scores).any():
            raise ValueError(
                "No candidate of estimator has a score. Fit it with error_score='raise' to see why."
            )
        kind = _Points if _is_random(search) else _HeatMap
        return cls(_picture=kind(along_x, along_y, scores, literal(f"mean validation {score}"))).plot(ax)

    def _draw(self, ax: Axes) -> None:
        self._picture.draw(ax)


@dataclass(frozen=True)
class _HeatMap:
    x: Parameter
    y: Parameter
    scores: Vector
    score_name: str

    def draw(self, ax: Axes) -> None:
        table = np.full((len(self.y.values), len(self.x.values)), np.nan)
        np.fmax.at(table, (self.y.positions, self.x.positions), self.scores)
        image = ax.imshow(table, origin="lower", aspect="auto", cmap="viridis")
        n_cells = len(set(zip(self.y.positions, self.x.positions, strict=True)))
        remark = ", the best in each cell" if n_cells < len(self.scores) else ""
        ax.figure.colorbar(image, ax=ax, label=self.score_name + remark)
        self.x.label_positions(ax.xaxis)
        self.y.label_positions(ax.yaxis)
        ax.set(xlabel=literal(self.x.name), ylabel=literal(self.y.name))
        if max(table.shape) <= MAX_LABELLED:
            size = "medium" if len(self.x.values) <= 8 else "x-small"
            for row, column in np.argwhere(np.isfinite(table)):
                value = table[row, column]
                colour = "black" if value > np.mean(image.get_clim()) else "white"
                ax.text(column, row, f"{value:#.3g}", color=colour, size=size, ha="center", va="center")
        best = np.nanargmax(self.scores)
        corner = (self.x.positions[best] - 0.5, self.y.positions[best] - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="red", lw=2, clip_on=False))


@dataclass(frozen=True)
class _Points:
    x: Parameter
    y: Parameter
    scores: Vector
    score_name: str

    def draw(self, ax: Axes) -> None:
        x = self.x.coordinates
        y = self.y.coordinates if self.y.name else self.scores
        has_score = np.isfinite(self.scores)
        # Where points coincide, the better one is drawn last, and so on top.
        order = np.flatnonzero(has_score)[np.argsort(self.scores[has_score])]
        style: dict[str, Any] = {"cmap": "viridis", "edgecolors": "black", "linewidths": 0.5, "zorder": 2}
        points = ax.scatter(x[order], y[order], s=60, c=self.scores[order], **style)
        best = np.nanargmax(self.scores)
        label = f"best: {self.scores[best]:#.3g}"
        ax.scatter(x[best], y[best], s=200, facecolors="none", edgecolors="red", linewidths=2, label=label)
        if self.y.name:
            ax.figure.colorbar(points, ax=ax, label=self.score_name)
        if self.y.name and not has_score.all():
            ax.scatter(x[~has_score], y[~has_score], marker="x", color="gray", label="no score")
        self._label_axes(ax)
        legend_on_top(ax, marker_scale=0.6)

    def _label_axes(self, ax: Axes) -> None:
        ax.set(xscale=self.x.scale, yscale=self.y.scale)
        ax.set(xlabel=literal(self.x.name), ylabel=literal(self.y.name) or self.score_name)
        if not self.x.is_numeric:
            self.x.label_positions(ax.xaxis)
        if self.y.name and not self.y.is_numeric:
            self.y.label_positions(ax.yaxis)
        # This keeps the top free for the legend.
        ax.margins(x=0.06, y=0.16)


def _is_random(search: Any) -> bool:
    return hasattr(search, "param_distributions") or getattr(search, "n_iter", None) is not None


def _chosen_score(search: Any, score: str | None) -> str:
    names = [key.removeprefix("mean_test_") for key in search.cv_results_ if key.startswith("mean_test_")]
    if score is None:
        return search.refit if getattr(search, "refit", None) in names else names[0]
    check_choice(score, "score", names)
    return score
