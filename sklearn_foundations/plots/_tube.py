"""A regressor's curve over one feature, with its ε-tube."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sklearn_foundations._core.types import Matrix, Samples, Vector
from sklearn_foundations._inputs.labels import as_single_target
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations.plots._axes import literal
from sklearn_foundations.plots._plane import BINARY_COLOURS, GRID_RESOLUTION
from sklearn_foundations.theory._wrapped import unwrap

#: The axes reach this share of the picture's height above it.
LEGEND_ROOM = 0.15


@dataclass(frozen=True)
class Tube:
    #: Each sample's feature and target.
    points: Matrix
    grid: Vector
    curve: Vector
    epsilon: float
    name: str

    @classmethod
    def of(cls, estimator: Any, X: Samples, y: ArrayLike | None, user: str) -> "Tube":
        table, learner = stored_as(as_table(X, user), as_sparse=False), unwrap(estimator).learner
        if (epsilon := getattr(learner, "epsilon_", getattr(learner, "epsilon", None))) is None:
            way_out = " Draw its regressor_, with the transformed targets." * hasattr(learner, "regressor_")
            raise ValueError(f"{user} needs a classifier or an SVM; got {learner!r}.{way_out}")
        if table.shape[1] != 1:
            raise ValueError(f"{user} draws a regressor over 1 feature; got {table.shape[1]}. Fit it on one.")
        points = np.column_stack([table, as_single_target(y, len(table), user)])
        grid, names = np.linspace(table.min(), table.max(), GRID_RESOLUTION), list(getattr(X, "columns", ()))
        curve = estimator.predict(type(X)({names[0]: grid}) if names else grid[:, None])
        return cls(points, grid, curve, float(epsilon), literal(names[0]) if names else "x")

    def draw(self, ax: Axes) -> None:
        edges = self.curve - self.epsilon, self.curve + self.epsilon
        ax.plot(self.grid, self.curve, color="black", linewidth=1.5, label="prediction")
        ax.fill_between(self.grid, *edges, color=BINARY_COLOURS[1], alpha=0.25, linewidth=0, label="tube")
        x, y = self.points.T
        ax.scatter(x, y, 24, color=BINARY_COLOURS[0], edgecolors="white", lw=0.5, zorder=3)
        ax.set(xlabel=self.name, ylabel="y")
        # This keeps the top free for the legend.
        low, high = ax.dataLim.intervaly
        ax.update_datalim([(self.grid[0], high + LEGEND_ROOM * (high - low))])
