"""Sequential minimal optimisation on a small dense block, compiled.

Each step raises one variable and lowers another of its group by the same amount; two groups take turns. The
pair is chosen by the second-order rule of Fan, Chen and Lin (2005). Many variables never move, so a row of
the block may be left out until its first step. The block and the residuals may be in float32; β never is.

LLVM vectorises a maximum but not an arg-max. So each search takes the maximum of integer *keys*, which
sort as the values do and carry the row's position in their lowest bits. The bits of −0 are the least key.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from sklearn_foundations._core.types import Indices, Reals, Vector
from sklearn_foundations._gram.matrix import RowSource, write_row
from sklearn_foundations._native.compilation import compiled_with_fma, inlined, subroutine
from sklearn_foundations._solvers.dual.momentum import extrapolate, undo_if_worse

POSITION_MASK = 2**12 - 1
MAX_ROWS = POSITION_MASK + 1
STEPS_BETWEEN_CHECKS = 8
#: Going somewhat past a pair's own optimum shortens a zigzag; any factor below 2 still gains. The first steps
#: are exact, because they may be all that a tiny problem needs.
OVER_RELAXATION, EXACT_STEPS = 1.4, 32
#: A problem that outlasts one step for each variable goes on in runs of this many for each free one.
RUN_STEPS, LEAST_RUN, GREATEST_MOMENTUM = 0.35, 64, 0.85


@compiled_with_fma
def smo(
    source: RowSource,
    rows: Reals,
    slot_of: Indices,
    diagonal: Reals,
    beta: Vector,
    residual: Reals,
    lower: Vector,
    upper: Vector,
    groups: Indices,
    tol: float,
    max_steps: int,
) -> bool:
    """Improve `beta` and `residual` in place, and say whether the violation came within `tol`.

    Row k of the block is `rows[slot_of[k]]`. While its slot is negative, it is still to come from `source`.
    """
    if len(beta) > MAX_ROWS:
        raise ValueError("The block has more rows than SMO's keys can number.")
    last_beta, last_residual = beta.copy(), residual.copy()
    n_steps, n_runs, n_left = max(len(beta), 4 * LEAST_RUN), 0, max_steps
    while True:
        box, n_steps = (lower, upper, groups), min(n_steps, n_left)
        if _run(source, rows, slot_of, diagonal, beta, residual, box, tol, n_steps):
            return True
        is_undone = n_runs > 1 and undo_if_worse(beta, residual, last_beta, last_residual)
        n_left, n_runs, n_free = n_left - n_steps, 0 if is_undone else n_runs + 1, 0
        if n_left == 0:
            return False
        momentum = min(max(n_runs - 1, 0) / (n_runs + 1), GREATEST_MOMENTUM)
        extrapolate(momentum, rows, slot_of, beta, residual, last_beta, last_residual, lower, upper, groups)
        for k in range(len(beta)):
            n_free += (lower[k] < beta[k]) & (beta[k] < upper[k])
        n_steps = max(int(RUN_STEPS * n_free), LEAST_RUN)


@subroutine
def _run(
    source: RowSource,
    rows: Reals,
    slot_of: Indices,
    diagonal: Reals,
    beta: Vector,
    residual: Reals,
    box: tuple[Vector, Vector, Indices],
    tol: float,
    max_steps: int,
) -> bool:
    (lower, upper, groups), n_held, n_groups = box, 0, 1
    for k in range(len(beta)):
        n_held, n_groups = n_held + (slot_of[k] >= 0), 2 if groups[k] else n_groups
    # Added to a residual, a barrier of −∞ or +∞ hides a variable at that bound, or of the other group.
    rise_barriers = np.empty((n_groups, len(beta)), residual.dtype)
    fall_barriers = np.empty((n_groups, len(beta)), residual.dtype)
    for k in range(len(beta)):
        other = n_groups - 1 - groups[k]
        rise_barriers[other, k], fall_barriers[other, k] = -np.inf, np.inf
        rise_barriers[groups[k], k], fall_barriers[groups[k], k] = _barriers(beta[k], lower[k], upper[k])

    group = n_solved = 0
    i = _update_and_find_highest(residual, diagonal, diagonal, 0.0, rise_barriers[0])
    for step in range(max_steps):
        rise_barrier, fall_barrier = rise_barriers[group], fall_barriers[group]
        group = 0 if group + 1 == n_groups else group + 1
        highest, j, slope = residual[i] + rise_barrier[i], i, 0.0
        is_checked = n_solved > 0 or step % STEPS_BETWEEN_CHECKS == 0
        if not is_checked or _any_below(residual, fall_barrier, highest - tol):
            if slot_of[i] < 0:
                slot_of[i], n_held = n_held, n_held + 1
                write_row(source, i, rows[slot_of[i]])
            j = _best_partner(highest, rows[slot_of[i]], diagonal[i], diagonal, residual, fall_barrier)
            slope = highest - (residual[j] + fall_barrier[j])
        n_solved = 0 if 0.0 < slope < np.inf else n_solved + 1
        if n_solved == n_groups:
            return True
        if n_solved > 0:
            i = _update_and_find_highest(residual, diagonal, diagonal, 0.0, rise_barriers[group])
            continue
        if slot_of[j] < 0:
            slot_of[j], n_held = n_held, n_held + 1
            write_row(source, j, rows[slot_of[j]])
        row_i, row_j = rows[slot_of[i]], rows[slot_of[j]]
        curvature = max(row_i[i] + row_j[j] - 2.0 * row_i[j], _least_curvature(row_i[i], row_i))
        slack_i, slack_j = upper[i] - beta[i], beta[j] - lower[j]
        relaxation = 1.0 if step < EXACT_STEPS else OVER_RELAXATION
        length = min(relaxation * slope / curvature, slack_i, slack_j)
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
    Real, Key = residual.dtype.type, type(_bits(residual[0]))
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
    Real, Key = residual.dtype.type, type(_bits(residual[0]))
    best, floor = _bits(Real(-0.0)), Real(_least_curvature(own_diagonal, row))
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
    share, floor = (2.0**-23, 2.0**-84) if row.itemsize == 4 else (2.0**-52, 2.0**-681)
    return share * abs(diagonal_entry) + floor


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
