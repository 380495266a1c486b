"""Labelled points in the plane, and a window around them."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from sklearn_foundations._core.types import Indices, Matrix, Samples
from sklearn_foundations._inputs.labels import encode_known_labels
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations.plots._axes import literal

GRID_RESOLUTION = 200
#: The window reaches these shares of the points' range beyond them. The top makes room for the legend.
PADDING = np.array([[-0.1, -0.1], [0.1, 0.22]])
#: Blue and orange, which also differ for the colour-blind.
BINARY_COLOURS = ("#1f77b4", "#ff7f0e")
MARKERS = "os^Dv<>ph*"


@dataclass(frozen=True)
class Plane:
    points: Matrix
    #: Each point's position in `classes`.
    labels: Indices
    classes: NDArray[Any]
    #: The names of the two columns, if X is a data frame.
    names: list[Any] | None

    @classmethod
    def of(cls, X: Samples, y: ArrayLike | None, classes: NDArray[Any], user: str) -> "Plane":
        table = as_table(X, user)
        if table.shape[1] != 2:
            raise ValueError(
                f"{user} draws a plane, so X must have 2 features; got {table.shape[1]}. Fit the model on "
                "two columns, or on two principal components."
            )
        labels = encode_known_labels(y, classes, table.shape[0], user)
        names = list(X.columns) if hasattr(X, "columns") else None
        return cls(stored_as(table, as_sparse=False).copy(), labels, classes, names)

    @property
    def corners(self) -> Matrix:
        """Return the window's lower left and upper right."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        return np.array([low, high]) + PADDING * np.where(high > low, high - low, np.abs(high) + 1.0)

    def like(self, X: Samples, points: Matrix) -> Samples:
        """Return other points in the kind of table that X is, so that a model finds its column names."""
        return points if self.names is None else type(X)(dict(zip(self.names, points.T, strict=True)))

    def draw(self, ax: Axes, colours: Any) -> None:
        for position, (colour, marker) in enumerate(zip(colours, cycle(MARKERS))):
            x, y = self.points[self.labels == position].T
            name = literal(self.classes[position])
            ax.scatter(
                x, y, 24, color=colour, marker=marker, edgecolors="white", lw=0.5, zorder=3, label=name
            )
        first, second = map(literal, self.names or ("x₁", "x₂"))
        ax.set(xlim=self.corners[:, 0], ylim=self.corners[:, 1], xlabel=first, ylabel=second)
