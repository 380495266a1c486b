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
from sklearn_foundations._native.row_source import RowSource, write_row
from sklearn_foundations._native.types import Indices, Reals
from sklearn_foundations._native.variables import Variables

POSITION_MASK = 2**12 - 1
MAX_ROWS = POSITION_MASK + 1
STEPS_BETWEEN_CHECKS = 8
#: Going somewhat past a pair's own optimum shortens a zigzag; any factor below 2 still gains.
OVER_RELAXATION = 1.4
#: The first steps are exact, because they may be all that a tiny problem needs.
EXACT_STEPS = 32


@subroutine
def smo(
    block: RowSource, rows: Reals, slot_of: Indices, variables: Variables, tol: float, max_steps: int
) -> bool:
    """Take up to so many steps, and say whether the violation came within `tol`.

    Row k of the block is `rows[slot_of[k]]`. While its slot is negative, it is still to be written.
    """
    _, diagonal, beta, residual, lower, upper, groups = variables
    if len(beta) > MAX_ROWS:
        raise ValueError("The block has more rows than SMO's keys can number.")
    n_written = 0
    n_groups = 1
    for k in range(len(beta)):
        n_written += slot_of[k] >= 0
        n_groups = 2 if groups[k] else n_groups
    # Added to a residual, a barrier of −∞ or +∞ hides a variable at that bound, or of the other group.
    barriers = np.empty((2 * n_groups, len(beta)), residual.dtype)
    for group in range(n_groups):
        for k in range(len(beta)):
            barriers[group, k] = 0.0 if (groups[k] == group) & (beta[k] < upper[k]) else -np.inf
            barriers[n_groups + group, k] = 0.0 if (groups[k] == group) & (beta[k] > lower[k]) else np.inf

    group = n_solved = 0
    # Each step reaches the residuals in the pass that begins the next.
    row_i = row_j = diagonal
    length = 0.0
    for step in range(max_steps + 1):
        rise_barrier = barriers[group]
        fall_barrier = barriers[n_groups + group]
        group = 0 if group + 1 == n_groups else group + 1
        i = _update_and_find_highest(residual, row_i, row_j, length, rise_barrier)
        if step == max_steps:
            break
        highest = residual[i] + rise_barrier[i]
        j = i
        slope = 0.0
        is_checked = n_solved > 0 or step % STEPS_BETWEEN_CHECKS == 0
        if not is_checked or _any_below(residual, fall_barrier, highest - tol):
            is_new = slot_of[i] < 0
            slot_of[i] = n_written if is_new else slot_of[i]
            row_i = rows[slot_of[i]]
            if is_new:
                write_row(block, i, row_i)
                n_written += 1
            j = _best_partner(highest, row_i, diagonal[i], diagonal, residual, fall_barrier)
            slope = highest - (residual[j] + fall_barrier[j])
        n_solved = 0 if 0.0 < slope < np.inf else n_solved + 1
        if n_solved == n_groups:
            return True
        if n_solved > 0:
            length = 0.0
            continue
        is_new = slot_of[j] < 0
        slot_of[j] = n_written if is_new else slot_of[j]
        row_j = rows[slot_of[j]]
        if is_new:
            write_row(block, j, row_j)
            n_written += 1
        curvature = max(row_i[i] + row_j[j] - 2.0 * row_i[j], _least_curvature(row_i[i], row_i))
        slack_i = upper[i] - beta[i]
        slack_j = beta[j] - lower[j]
        relaxation = 1.0 if step < EXACT_STEPS else OVER_RELAXATION
        length = min(relaxation * slope / curvature, min(slack_i, slack_j))
        # A variable that reaches its bound must equal it exactly, or it would still count as free.
        beta[i] = upper[i] if length == slack_i else min(beta[i] + length, upper[i])
        beta[j] = lower[j] if length == slack_j else max(beta[j] - length, lower[j])
        for k in (i, j):
            rise_barrier[k] = 0.0 if beta[k] < upper[k] else -np.inf
            fall_barrier[k] = 0.0 if beta[k] > lower[k] else np.inf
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


@intrinsic
def _bits(typing: Any, value: Any) -> Any:
    """Return a float's bits, as an integer of the same width."""
    integer = types.int32 if value == types.float32 else types.int64

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(integer))

    return integer(value), write
