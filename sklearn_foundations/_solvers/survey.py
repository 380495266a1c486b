"""One pass over the active rows, shared by stopping, shrinking and the choice of a working set."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._compilation import compiled
from sklearn_foundations._solvers.problem import Point
from sklearn_foundations._types import Mask, Matrix, Vector


@dataclass(frozen=True)
class Survey:
    """The residuals as seen by rows that can rise, and by rows that can fall."""

    #: −∞ at the upper bound.
    rising: Vector
    #: +∞ at the lower bound.
    falling: Vector
    free: Mask
    highest: float
    lowest: float

    @classmethod
    def of(cls, point: Point) -> "Survey":
        rising, falling = _hide_bounded(point.beta, point.residual, point.lower, point.upper)
        return cls(rising, falling, rising == falling, float(rising.max()), float(falling.min()))

    @property
    def violation(self) -> float:
        return self.highest - self.lowest

    @property
    def middle(self) -> float:
        """The best guess at the intercept."""
        return 0.5 * (self.highest + self.lowest)

    def in_play(self) -> Mask:
        """Mark the rows that belong to some violating pair. The others are likely to stay at their bounds."""
        return (self.rising >= self.lowest) | (self.falling <= self.highest)


@compiled
def _hide_bounded(beta: Vector, residual: Vector, lower: Vector, upper: Vector) -> Matrix:
    # Compiled because np.where branches on each row, and is ten times slower on a mask without a pattern.
    seen = np.empty((2, len(beta)))
    for k in range(len(beta)):
        value = residual[k]
        seen[0, k] = value if beta[k] < upper[k] else -np.inf
        seen[1, k] = value if beta[k] > lower[k] else np.inf
    return seen
