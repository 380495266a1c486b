"""The KKT conditions: in a group, no variable that can rise has a greater residual than one that can fall."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._native.kkt import scan
from sklearn_foundations._solvers.dual.problem import Point


@dataclass(frozen=True)
class KKTState:
    #: For each group: the greatest residual that can rise, and the least that can fall.
    highest: Vector
    lowest: Vector
    #: For each group: the mean residual of its free variables; with none, the middle of those two.
    intercepts: Vector
    #: By how much `highest` exceeds `lowest` in the worst group; at least 0.
    violation: float

    @classmethod
    def of(cls, point: Point) -> "KKTState":
        levels = np.zeros((3, 2))
        active = np.zeros(len(point.beta), dtype=bool)
        worst, _ = scan(point.beta, point.residual, point.lower, point.upper, point.groups, levels, active)
        return cls(levels[0], levels[1], levels[2], worst)


def violations(point: Point, ends: Indices, n_groups: int) -> Vector:
    """Return that of each problem, without compiled code. It is infinite where a residual is not finite."""
    highest, lowest = extremes(point, ends, n_groups)
    is_finite = np.logical_and.reduceat(np.isfinite(point.residual), ends[:-1])
    return np.where(is_finite, np.fmax((highest - lowest).max(axis=0), 0.0), np.inf)


def violation(point: Point) -> float:
    return float(violations(point, np.array([0, len(point.beta)]), int(point.groups.max()) + 1)[0])


def extremes(point: Point, ends: Indices, n_groups: int) -> Matrix:
    """Return `highest` and `lowest` by group and problem."""
    found = np.empty((2, n_groups, len(ends) - 1))
    for group in range(n_groups):
        can_rise = point.beta < point.upper
        can_fall = point.beta > point.lower
        if n_groups > 1:
            can_rise &= point.groups == group
            can_fall &= point.groups == group
        found[0, group] = np.maximum.reduceat(np.where(can_rise, point.residual, -np.inf), ends[:-1])
        found[1, group] = np.minimum.reduceat(np.where(can_fall, point.residual, np.inf), ends[:-1])
    return found
