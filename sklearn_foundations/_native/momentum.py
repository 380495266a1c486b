"""Nesterov's momentum between runs of SMO, with the restarts of O'Donoghue and Candès (2015).

At a large C, SMO's steps mostly undo one another, and their sum drifts slowly towards the optimum. Going on
along that drift halves the steps. The residuals are linear in β, so they need no product with K, but only a
row for each variable that a bound keeps from following.
"""

import numpy as np

from sklearn_foundations._native.compilation import subroutine
from sklearn_foundations._native.types import Indices, Reals, Vector
from sklearn_foundations._native.variables import Variables


@subroutine
def extrapolate(
    momentum: float,
    rows: Reals,
    slot_of: Indices,
    variables: Variables,
    last_beta: Vector,
    last_residual: Reals,
) -> int:
    """Move on by `momentum` times the way from the last point, and make the present point the last.

    Return the number of free variables.
    """
    _, _, beta, residual, lower, upper, groups = variables
    Real = residual.dtype.type
    steps = np.empty(len(beta))
    excess = np.empty(2)
    excess[0] = excess[1] = 0.0
    for k in range(len(beta)):
        step = min(max(momentum * (beta[k] - last_beta[k]), lower[k] - beta[k]), upper[k] - beta[k])
        steps[k] = step if lower[k] < beta[k] < upper[k] else 0.0
        excess[groups[k]] += steps[k]
        change = residual[k] - last_residual[k]
        last_residual[k] = residual[k]
        residual[k] += Real(momentum) * change
    n_free = 0
    for i in range(len(beta)):
        # Steps are shortened until each sum is as it was, which keeps them within the bounds.
        cut = min(max(excess[groups[i]], min(steps[i], 0.0)), max(steps[i], 0.0))
        excess[groups[i]] -= cut
        step = steps[i] - cut
        drift = beta[i] - last_beta[i]
        last_beta[i] = beta[i]
        # Compared before it is subtracted, since a fused operation would leave the product's rounding error.
        if momentum * drift != step:
            row = rows[slot_of[i]]
            shortfall = Real(momentum * drift - step)
            for k in range(len(beta)):
                residual[k] += shortfall * row[k]
        # A variable that reaches its bound must equal it exactly, or it would still count as free.
        if step == lower[i] - beta[i]:
            beta[i] = lower[i]
        elif step == upper[i] - beta[i]:
            beta[i] = upper[i]
        else:
            beta[i] = min(max(beta[i] + step, lower[i]), upper[i])
        n_free += lower[i] < beta[i] < upper[i]
    return n_free


@subroutine
def undo_if_worse(beta: Vector, residual: Reals, last_beta: Vector, last_residual: Reals) -> bool:
    """Go back to the last point unless the objective has fallen since, and say whether that was done."""
    gain = 0.0
    for k in range(len(beta)):
        gain += (beta[k] - last_beta[k]) * (residual[k] + last_residual[k])
    if gain > 0.0:
        return False
    for k in range(len(beta)):
        beta[k] = last_beta[k]
        residual[k] = last_residual[k]
    return True
