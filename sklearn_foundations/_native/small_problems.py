"""SMO on all the variables of each of many small problems, in one call."""

import numpy as np

from sklearn_foundations._native.compilation import compiled_with_fma, subroutine
from sklearn_foundations._native.row_source import RowSource, restricted, write_row
from sklearn_foundations._native.smo import smo
from sklearn_foundations._native.types import Indices, Matrix, Vector
from sklearn_foundations._native.variables import STAGE_SHARE, Stages, Variables


@compiled_with_fma
def smo_on_each(
    source: RowSource,
    variables: Variables,
    linear_term: Vector,
    ends: Indices,
    stages: Stages,
    memory: Matrix,
) -> None:
    """Improve the variables between each two `ends`. `memory` has room for the largest problem's block.

    The residuals are computed afresh before and after each stage, so that SMO's rounding does not add up.
    """
    all_rows, diagonal, all_beta, all_residual, lower, upper, groups = variables
    slot_of = np.empty(len(memory), np.intp)
    rows = source.rows
    block = source
    for index in range(len(ends) - 1):
        if stages.n_left[index] == 0:
            continue
        span = slice(ends[index], ends[index + 1])
        # The folds of one problem have the same rows, and so share its block.
        is_same = len(rows) == span.stop - span.start
        for k in range(len(rows) if is_same else 0):
            is_same &= rows[k] == all_rows[span.start + k]
        if not is_same:
            rows = all_rows[span]
            block = restricted(source, rows)
            for k in range(len(rows)):
                slot_of[k] = -1
        beta = all_beta[span]
        residual = all_residual[span]
        own = Variables(rows, diagonal[span], beta, residual, lower[span], upper[span], groups[span])
        goal = stages.violations[index]
        is_solved = True
        while True:
            _rescore(block, memory, slot_of, beta, linear_term[span], residual)
            if not is_solved or goal <= stages.goals[index] or stages.n_left[index] == 0:
                break
            goal = max(STAGE_SHARE * goal, stages.goals[index])
            stages.n_left[index] -= 1
            is_solved = smo(block, memory, slot_of, own, goal, stages.max_steps)


@subroutine
def _rescore(
    block: RowSource, rows: Matrix, slot_of: Indices, beta: Vector, linear_term: Vector, residual: Vector
) -> None:
    n_written = 0
    for k in range(len(beta)):
        residual[k] = linear_term[k]
        n_written += slot_of[k] >= 0
    for i in range(len(beta)):
        if beta[i] == 0.0:
            continue
        is_new = slot_of[i] < 0
        slot_of[i] = n_written if is_new else slot_of[i]
        row = rows[slot_of[i]]
        if is_new:
            write_row(block, i, row)
            n_written += 1
        coefficient = beta[i]
        for k in range(len(beta)):
            residual[k] -= coefficient * row[k]


@compiled_with_fma
def clip_to_zero_sums(beta: Vector, lower: Vector, upper: Vector, ends: Indices) -> None:
    """Clip β to narrower bounds. Restore each Σβ = 0 by moving few variables, as each costs kernel values."""
    for index in range(len(ends) - 1):
        excess = 0.0
        for k in range(ends[index], ends[index + 1]):
            beta[k] = min(max(beta[k], lower[k]), upper[k])
            excess += beta[k]
        for k in range(ends[index], ends[index + 1]):
            if beta[k] * excess > 0.0:
                step = beta[k] if abs(beta[k]) <= (1.0 + 1e-12) * abs(excess) else excess
                beta[k] -= step
                excess -= step
