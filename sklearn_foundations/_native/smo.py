"""Sequential minimal optimisation on a small dense block of K.

Each step raises one variable and lowers another of its group by the same amount; two groups take turns. The
pair is chosen by the second-order rule of Fan, Chen and Lin (2005). Many variables never move, so a row of
the block is computed only at its first step. The block and the residuals may be in float32; β never is.

LLVM vectorises a maximum but not an arg-max. So each search takes the maximum of integer *keys*, which
sort as the values do and carry the row's position in their lowest bits. The bits of −0 are the least key.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from sklearn_foundations._native.compilation import inlined, subroutine
from sklearn_foundations._native.momentum import extrapolate, undo_if_worse
from sklearn_foundations._native.row_source import RowSource, write_row
from sklearn_foundations._native.types import Indices, Reals
from sklearn_foundations._native.variables import STAGE_SHARE, Variables

POSITION_MASK = 2**12 - 1
MAX_ROWS = POSITION_MASK + 1
STEPS_BETWEEN_CHECKS = 8
#: Going somewhat past a pair's own optimum shortens a zigzag; any factor below 2 still gains.
OVER_RELAXATION = 1.4
#: The first steps are exact, because they may be all that a tiny problem needs.
EXACT_STEPS = 32
#: A problem that outlasts one step for each variable goes on in *runs* of this many steps for each free one,
#: with momentum between them.
RUN_STEPS = 0.35
LEAST_RUN = 64
GREATEST_MOMENTUM = 0.85


@subroutine
def smo(
    block: RowSource,
    rows: Reals,
    slot_of: Indices,
    variables: Variables,
    violation: float,
    tol: float,
    max_steps: int,
    max_stages: int,
) -> tuple[int, int]:
    """Lower the violation to `tol`. Return the stages, and the steps of the last, or −1 if it failed.

    Row k of the block is `rows[slot_of[k]]`. While its slot is negative, it is still to be written.
    """
    beta = variables.beta
    residual = variables.residual
    if len(beta) > MAX_ROWS:
        raise ValueError("The block has more rows than SMO's keys can number.")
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
        while not _run(block, rows, slot_of, variables, violation, min(length, max_steps - n_steps)):
            is_undone = n_runs > 1 and undo_if_worse(beta, residual, last_beta, last_residual)
            n_runs = 0 if is_undone else n_runs + 1
            n_steps += length
            if n_steps >= max_steps:
                return n_stages, -1
            momentum = min(max(n_runs - 1, 0) / (n_runs + 1), GREATEST_MOMENTUM)
            n_free = extrapolate(momentum, rows, slot_of, variables, last_beta, last_residual)
            length = max(int(RUN_STEPS * n_free), LEAST_RUN)
    return n_stages, n_steps


@subroutine
def _run(
    block: RowSource, rows: Reals, slot_of: Indices, variables: Variables, tol: float, max_steps: int
) -> bool:
    """Take up to so many steps, and say whether the violation came within `tol`."""
    _, diagonal, beta, residual, lower, upper, groups = variables
    n_written = 0
    n_groups = 1
    for k in range(len(beta)):
        n_written += slot_of[k] >= 0
        n_groups = 2 if groups[k] else n_groups
    # Added to a residual, a barrier of −∞ or +∞ hides a variable at that bound, or of the other group.
    rise_barriers = np.empty((n_groups, len(beta)), residual.dtype)
    fall_barriers = np.empty((n_groups, len(beta)), residual.dtype)
    for k in range(len(beta)):
        other = n_groups - 1 - groups[k]
        rise_barriers[other, k] = -np.inf
        fall_barriers[other, k] = np.inf
        rise_barriers[groups[k], k], fall_barriers[groups[k], k] = _barriers(beta[k], lower[k], upper[k])

    group = n_solved = 0
    i = _update_and_find_highest(residual, diagonal, diagonal, 0.0, rise_barriers[0])
    for step in range(max_steps):
        rise_barrier = rise_barriers[group]
        fall_barrier = fall_barriers[group]
        group = 0 if group + 1 == n_groups else group + 1
        highest = residual[i] + rise_barrier[i]
        j = i
        slope = 0.0
        is_checked = n_solved > 0 or step % STEPS_BETWEEN_CHECKS == 0
        if not is_checked or _any_below(residual, fall_barrier, highest - tol):
            if slot_of[i] < 0:
                slot_of[i] = n_written
                n_written += 1
                write_row(block, i, rows[slot_of[i]])
            j = _best_partner(highest, rows[slot_of[i]], diagonal[i], diagonal, residual, fall_barrier)
            slope = highest - (residual[j] + fall_barrier[j])
        n_solved = 0 if 0.0 < slope < np.inf else n_solved + 1
        if n_solved == n_groups:
            return True
        if n_solved > 0:
            i = _update_and_find_highest(residual, diagonal, diagonal, 0.0, rise_barriers[group])
            continue
        if slot_of[j] < 0:
            slot_of[j] = n_written
            n_written += 1
            write_row(block, j, rows[slot_of[j]])
        row_i = rows[slot_of[i]]
        row_j = rows[slot_of[j]]
        curvature = max(row_i[i] + row_j[j] - 2.0 * row_i[j], _least_curvature(row_i[i], row_i))
        slack_i = upper[i] - beta[i]
        slack_j = beta[j] - lower[j]
        relaxation = 1.0 if step < EXACT_STEPS else OVER_RELAXATION
        length = min(relaxation * slope / curvature, min(slack_i, slack_j))
        # A variable that reaches its bound must equal it exactly, or it would still count as free.
        beta[i] = upper[i] if length == slack_i else min(beta[i] + length, upper[i])
        beta[j] = lower[j] if length == slack_j else max(beta[j] - length, lower[j])
        rise_barrier[i], fall_barrier[i] = _barriers(beta[i], lower[i], upper[i])
        rise_barrier[j], fall_barrier[j] = _barriers(beta[j], lower[j], upper[j])
        i = _update_and_find_highest(residual, row_i, row_j, length, rise_barriers[group])
    return False


@subroutine
def _update_and_find_highest(
    residual: Reals, raised_row: Reals, lowered_row: Reals, length: float, barrier: Reals
) -> int:
    """Apply a step to the residuals, and return the variable with the greatest that can rise."""
    Real = residual.dtype.type
    Key = type(_bits(residual[0]))
    best = least = _bits(Real(-0.0))
    for k in range(len(residual)):
        residual[k] = updated = residual[k] - Real(length) * (raised_row[k] - lowered_row[k])
        bits = _bits(updated + barrier[k])
        # As integers, the bits of negative floats sort backwards.
        ordered = Key(bits ^ ~least) if bits < 0 else bits
        best = max(best, Key((ordered & ~POSITION_MASK) | k))
    return best & POSITION_MASK


@subroutine
def _best_partner(
    highest: float,
    row: Reals,
    own_diagonal: float,
    diagonal: Reals,
    residual: Reals,
    barrier: Reals,
) -> int:
    """Return the row whose fall lowers the objective most: by slope² / (2 curvature), bounds aside."""
    Real = residual.dtype.type
    Key = type(_bits(residual[0]))
    best = _bits(Real(-0.0))
    floor = Real(_least_curvature(own_diagonal, row))
    for k in range(len(residual)):
        slope = highest - (residual[k] + barrier[k])
        curvature = own_diagonal + diagonal[k] - Real(2.0) * row[k]
        # The bits of a positive float are nearly its logarithm: near enough to choose by, with no division.
        log_slope = _bits(slope if slope > Real(0.0) else Real(0.0))
        log_curvature = _bits(curvature if curvature > floor else floor)
        best = max(best, Key(((log_slope - (log_curvature >> 1)) & ~POSITION_MASK) | k))
    return best & POSITION_MASK


@subroutine
def _any_below(residual: Reals, barrier: Reals, level: float) -> bool:
    is_found = False
    for k in range(len(residual)):
        is_found |= residual[k] + barrier[k] < residual.dtype.type(level)
    return is_found


@inlined
def _least_curvature(diagonal_entry: float, row: Reals) -> float:
    """Equal rows or an indefinite kernel make the curvature zero or negative; this keeps a step finite."""
    if row.itemsize == 4:
        return 2.0**-23 * abs(diagonal_entry) + 2.0**-84
    return 2.0**-52 * abs(diagonal_entry) + 2.0**-681


@inlined
def _barriers(beta: float, lower: float, upper: float) -> tuple[float, float]:
    return (0.0 if beta < upper else -np.inf), (0.0 if beta > lower else np.inf)


@intrinsic
def _bits(typing: Any, value: Any) -> Any:
    """Return a float's bits, as an integer of the same width."""
    integer = types.int32 if value == types.float32 else types.int64

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(integer))

    return integer(value), write
