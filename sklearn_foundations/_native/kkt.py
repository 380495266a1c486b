"""The KKT conditions: in a group, no variable that can rise has a greater residual than one that can fall."""

import numpy as np

from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.types import Indices, Mask, Matrix, Vector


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
    """Return the violation, and the number of free variables.

    For each group, write to `levels` the greatest residual that can rise, the least that can fall, and the
    intercept. Mark as `active` the variables of violating pairs: the others are likely to stay at a bound.
    """
    violation = 0.0
    n_free_in_all = group = last_group = 0
    while group <= last_group:
        highest = -np.inf
        lowest = np.inf
        free_total = 0.0
        n_free = 0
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
            active[k] = (active[k] & (groups[k] != group)) | ((rises | falls) & (groups[k] == group))
        # If no variable can move one way, the intercept's range has only one end.
        middle = lowest if highest == -np.inf else highest if lowest == np.inf else 0.5 * (highest + lowest)
        levels[0, group] = highest
        levels[1, group] = lowest
        levels[2, group] = free_total / n_free if n_free else middle
        # A residual that is not finite spoils the total, and must not pass for an optimum.
        violation = max(violation, highest - lowest) if free_total == free_total else np.inf
        n_free_in_all += n_free
        group += 1
    return violation, n_free_in_all
