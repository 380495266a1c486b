"""Nesterov's momentum between runs of SMO, with the restarts of O'Donoghue and Candès (2015).

At a large C, SMO's steps mostly undo one another, and their sum drifts slowly towards the optimum. Going on
along that drift halves the steps. The residuals are linear in β, so they need no product with K, but only a
row for each variable that a bound keeps from following.
"""

import numpy as np

from sklearn_foundations._native.compilation import subroutine
from sklearn_foundations._native.row_source import RowSource
from sklearn_foundations._native.smo import smo
from sklearn_foundations._native.types import Indices, Reals, Vector
from sklearn_foundations._native.variables import STAGE_SHARE, Variables

#: A problem that outlasts one step for each variable goes on in *runs* of this many steps for each free one,
#: with momentum between them.
RUN_STEPS = 0.35
LEAST_RUN = 64
GREATEST_MOMENTUM = 0.85


@subroutine
def smo_with_momentum(
    block: RowSource,
    rows: Reals,
    slot_of: Indices,
    variables: Variables,
    violation: float,
    tol: float,
    max_steps: int,
    max_stages: int,
) -> tuple[int, int]:
    """Lower the violation to `tol`. Return the stages, and the steps of the last, or −1 if it failed."""
    beta = variables.beta
    residual = variables.residual
    last_beta = np.empty(len(beta))
    last_residual = np.empty(len(beta), residual.dtype)
    n_stages = n_steps = 0
    while violation > tol and n_stages < max_stages:
        violation = max(STAGE_SHARE * violation, tol)
        n_stages += 1
        for k in range(len(beta)):
            last_beta[k] = beta[k]
            last_residual[k] = residual[k]
        n_runs = n_steps = 0
        length = max(len(beta), 4 * LEAST_RUN)
        while not smo(block, rows, slot_of, variables, violation, min(length, max_steps - n_steps)):
            is_undone = n_runs > 1 and _undo_if_worse(beta, residual, last_beta, last_residual)
            n_runs = 0 if is_undone else n_runs + 1
            n_steps += length
            if n_steps >= max_steps:
                return n_stages, -1
            momentum = min(max(n_runs - 1, 0) / (n_runs + 1), GREATEST_MOMENTUM)
            n_free = _extrapolate(momentum, rows, slot_of, variables, last_beta, last_residual)
            length = max(int(RUN_STEPS * n_free), LEAST_RUN)
    return n_stages, n_steps


@subroutine
def _extrapolate(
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
def _undo_if_worse(beta: Vector, residual: Reals, last_beta: Vector, last_residual: Reals) -> bool:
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
