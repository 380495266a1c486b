"""Nesterov's momentum between runs of SMO, with the restarts of O'Donoghue and Candès (2015).

At a large C, SMO's steps mostly undo one another, and their sum drifts slowly towards the optimum. Going on
along that drift halves the steps. The residuals are linear in β, so they need no product with K, but only a
row for each variable that a bound keeps from following.
"""

import numpy as np

from sklearn_foundations._core.types import Indices, Reals, Vector
from sklearn_foundations._native.compilation import subroutine


@subroutine
def extrapolate(
    momentum: float,
    rows: Reals,
    slot_of: Indices,
    beta: Vector,
    residual: Reals,
    last_beta: Vector,
    last_residual: Reals,
    lower: Vector,
    upper: Vector,
    groups: Indices,
) -> None:
    """Move on by `momentum` times the way from the last point, whose place the present one then takes."""
    steps, excess = np.zeros(len(beta)), np.zeros(2)
    for k in range(len(beta)):
        if lower[k] < beta[k] < upper[k]:
            steps[k] = min(max(momentum * (beta[k] - last_beta[k]), lower[k] - beta[k]), upper[k] - beta[k])
            excess[groups[k]] += steps[k]
    # Steps that are shortened, until each sum is as it was, stay within the bounds.
    for k in range(len(beta)):
        cut = min(max(excess[groups[k]], min(steps[k], 0.0)), max(steps[k], 0.0))
        steps[k], excess[groups[k]] = steps[k] - cut, excess[groups[k]] - cut
    Real = residual.dtype.type
    for k in range(len(beta)):
        change, last_residual[k] = residual[k] - last_residual[k], residual[k]
        residual[k] += Real(momentum) * change
    for i in range(len(beta)):
        drift, last_beta[i] = beta[i] - last_beta[i], beta[i]
        # Compared before it is subtracted, since a fused operation would leave the product's rounding error.
        if momentum * drift != steps[i]:
            row, shortfall = rows[slot_of[i]], momentum * drift - steps[i]
            for k in range(len(beta)):
                residual[k] += Real(shortfall) * row[k]
        # A variable that reaches its bound must equal it exactly, or it would still count as free.
        is_low, is_high = steps[i] == lower[i] - beta[i], steps[i] == upper[i] - beta[i]
        beta[i] = (
            lower[i] if is_low else upper[i] if is_high else min(max(beta[i] + steps[i], lower[i]), upper[i])
        )


@subroutine
def undo_if_worse(beta: Vector, residual: Reals, last_beta: Vector, last_residual: Reals) -> bool:
    """Go back to the last point unless the objective has fallen since, and say whether that was done."""
    gain = 0.0
    for k in range(len(beta)):
        gain += (beta[k] - last_beta[k]) * (residual[k] + last_residual[k])
    if gain > 0.0:
        return False
    for k in range(len(beta)):
        beta[k], residual[k] = last_beta[k], last_residual[k]
    return True
