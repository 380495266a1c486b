"""One pass over the active rows, shared by stopping, shrinking and the choice of a working set."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._compilation import compiled
from sklearn_foundations._solvers.problem import Point
from sklearn_foundations._types import Mask, Vector


@dataclass(frozen=True)
class Survey:
    """Which rows break the KKT conditions, and by how much."""

    #: The greatest residual that can rise, less the least that can fall.
    violation: float
    #: The best guess at the intercept: the mean residual of the free rows, if there are any.
    intercept: float
    n_free: int
    #: Marks the rows that belong to some violating pair. The others are likely to stay at their bounds.
    in_play: Mask
    n_in_play: int

    @classmethod
    def of(cls, point: Point) -> "Survey":
        in_play = np.empty(len(point.beta), dtype=bool)
        violation, intercept, n_free = _survey(point.beta, point.residual, point.lower, point.upper, in_play)
        return cls(violation, intercept, n_free, in_play, int(np.count_nonzero(in_play)))


@compiled
def _survey(
    beta: Vector, residual: Vector, lower: Vector, upper: Vector, in_play: Mask
) -> tuple[float, float, int]:
    highest, lowest, free_total, n_free = -np.inf, np.inf, 0.0, 0
    for k in range(len(beta)):
        # Bitwise operators, because a branch on a row's bound would be mispredicted half the time.
        can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
        if can_rise & (residual[k] > highest):
            highest = residual[k]
        if can_fall & (residual[k] < lowest):
            lowest = residual[k]
        free_total += residual[k] * (can_rise & can_fall)
        n_free += can_rise & can_fall
    for k in range(len(beta)):
        can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
        in_play[k] = (can_rise & (residual[k] >= lowest)) | (can_fall & (residual[k] <= highest))
    return highest - lowest, free_total / n_free if n_free else 0.5 * (highest + lowest), n_free
