"""The KKT conditions: in a group, no variable that can rise has a greater residual than one that can fall."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._solvers.dual.problem import Point


@dataclass(frozen=True)
class KKTState:
    """One pass over a point, shared by stopping, shrinking and selection."""

    #: For each group: the greatest residual that can rise, and the least that can fall.
    highest: Vector
    lowest: Vector
    #: For each group: the mean residual of its free variables; with none, the middle of those two.
    intercepts: Vector
    #: By how much `highest` exceeds `lowest` in the worst group; at least 0.
    violation: float
    n_free: int
    #: Marks the variables that belong to some violating pair. The others are likely to stay at their bounds.
    active: Mask

    @classmethod
    def of(cls, point: Point) -> "KKTState":
        levels, active = np.zeros((3, 2)), np.zeros(len(point.beta), dtype=bool)
        worst, n_free = scan(
            point.beta, point.residual, point.lower, point.upper, point.groups, levels, active
        )
        return cls(levels[0], levels[1], levels[2], worst, n_free, active)


def violation(point: Point) -> float:
    highest, lowest = extremes(point, np.zeros(1, np.intp), int(point.groups.max()) + 1)
    return max(float((highest - lowest).max()), 0.0) if np.isfinite(point.residual).all() else np.inf


def extremes(point: Point, firsts: Indices, n_groups: int) -> Matrix:
    """Return `highest` and `lowest` by group and problem. A problem's variables start at one of `firsts`."""
    found = np.empty((2, n_groups, len(firsts)))
    for group in range(n_groups):
        can_rise, can_fall = point.beta < point.upper, point.beta > point.lower
        if n_groups > 1:
            can_rise, can_fall = can_rise & (point.groups == group), can_fall & (point.groups == group)
        found[0, group] = np.maximum.reduceat(np.where(can_rise, point.residual, -np.inf), firsts)
        found[1, group] = np.minimum.reduceat(np.where(can_fall, point.residual, np.inf), firsts)
    return found


@compiled
def scan(
    beta: Vector,
    residual: Vector,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    levels: Matrix,
    active: Mask,
) -> tuple[float, int]:
    worst, n_free_in_all, group, last_group = 0.0, 0, 0, 0
    while group <= last_group:
        highest, lowest, free_total, n_free = -np.inf, np.inf, 0.0, 0
        for k in range(len(beta)):
            last_group |= groups[k]
            # Bitwise operators, because a branch on a bound would be mispredicted half the time.
            can_rise = (beta[k] < upper[k]) & (groups[k] == group)
            can_fall = (beta[k] > lower[k]) & (groups[k] == group)
            if can_rise & (residual[k] > highest):
                highest = residual[k]
            if can_fall & (residual[k] < lowest):
                lowest = residual[k]
            free_total += residual[k] * (can_rise & can_fall)
            n_free += can_rise & can_fall
        for k in range(len(beta)):
            rises = (beta[k] < upper[k]) & (residual[k] >= lowest)
            falls = (beta[k] > lower[k]) & (residual[k] <= highest)
            active[k] |= (rises | falls) & (groups[k] == group)
        # If no variable can move one way, the intercept's range has only one end.
        middle = lowest if highest == -np.inf else highest if lowest == np.inf else 0.5 * (highest + lowest)
        levels[0, group], levels[1, group] = highest, lowest
        levels[2, group] = free_total / n_free if n_free else middle
        # A residual that is not finite spoils the total, and must not pass for an optimum.
        worst = max(worst, highest - lowest) if free_total == free_total else np.inf
        n_free_in_all, group = n_free_in_all + n_free, group + 1
    return worst, n_free_in_all
