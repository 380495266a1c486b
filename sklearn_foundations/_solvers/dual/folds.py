"""Cross-validation of solved problems whose only sum is Σβ = 0. Each fold starts from the solution."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import ROW_PADDING, RowSource
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._solvers.dual.batch import block_of
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Settings
from sklearn_foundations._solvers.dual.smo import smo
from sklearn_foundations._solvers.dual.solve import caps_of, solve
from sklearn_foundations._solvers.dual.warm_start import WarmStart


def fold_residuals(
    problem: DualProblem,
    ends: Indices,
    fit: Point,
    kept: Matrix,
    settings: Settings,
    n_steps: int,
    advance: Callable[..., object],
) -> Matrix:
    """Return p − Kβ by fold and variable, where β solves its problem with the bounds multiplied by `kept`.

    A problem has the variables between two `ends`. Those that SMO does not end in `n_steps` go one by one.
    """
    residuals = np.full(kept.shape, np.nan)
    if n_steps and not caps_of(problem):
        source = problem.matrix.row_source(problem.rows[:0], in_float32=False)
        variables = problem.rows, problem.diagonal, fit.beta, fit.residual, fit.lower, fit.upper, fit.groups
        _smo_on_folds(source, ends, variables, kept, settings.tol, n_steps, residuals)
        advance(len(ends) - 1)
    for fold, index in np.argwhere(np.isnan(residuals[:, ends[:-1]])):
        span = slice(ends[index], ends[index + 1])
        residuals[fold, span] = _solve_fold(
            problem.part(span), fit.take(span), kept[fold, span], settings, advance
        )
    return residuals


def _solve_fold(
    problem: DualProblem, fit: Point, kept: Vector, settings: Settings, advance: Callable[..., object]
) -> Vector:
    is_kept = kept > 0.0
    lower = np.where(is_kept, problem.lower, 0.0) * kept
    upper = np.where(is_kept, problem.upper, 0.0) * kept
    training = replace(problem, lower=lower, upper=upper).part(is_kept)
    beta = _within(lower, upper, fit.beta)
    residual = fit.residual.copy()
    residual[is_kept] -= _effect(problem, training.rows, beta - fit.beta)
    found = solve(training, settings, WarmStart(beta[is_kept], residual[is_kept]), advance)
    beta[is_kept] = found.beta
    residual[is_kept] = found.residual
    residual[~is_kept] -= _effect(problem, problem.rows[~is_kept], beta - fit.beta)
    return residual


def _effect(problem: DualProblem, rows: Indices, change: Vector) -> Vector:
    """Return what a change of β adds to the scores of some rows."""
    moved = np.flatnonzero(change)
    return problem.times(rows, problem.rows[moved], change[moved])


@compiled
def _smo_on_folds(
    source: RowSource,
    ends: Indices,
    variables: tuple[Indices, Vector, Vector, Vector, Vector, Vector, Indices],
    kept: Matrix,
    tol: float,
    n_steps: int,
    residuals: Matrix,
) -> None:
    """A problem's folds share its kernel rows. A variable with both bounds at 0 still gets its residual."""
    rows, diagonal, fitted_beta, fitted_residual, lower, upper, all_groups = variables
    largest = np.diff(ends).max()
    memory = np.empty(largest * (largest + ROW_PADDING))
    for index in range(len(ends) - 1):
        span = slice(ends[index], ends[index + 1])
        n = span.stop - span.start
        fitted, lengths, groups = fitted_beta[span], diagonal[span], all_groups[span]
        part, block, slot_of = block_of(source, rows[span], fitted, memory)
        for fold in range(len(kept)):
            low = lower[span] * kept[fold, span]
            high = upper[span] * kept[fold, span]
            beta = _within(low, high, fitted)
            residual = fitted_residual[span].copy()
            for i in range(n):
                if beta[i] != fitted[i]:
                    row, change = block[slot_of[i]], beta[i] - fitted[i]
                    for k in range(n):
                        residual[k] -= change * row[k]
            if not smo(part, block, slot_of, lengths, beta, residual, low, high, groups, tol, n_steps):
                break
            for k in range(n):
                residuals[fold, span.start + k] = residual[k]


@compiled
def _within(lower: Vector, upper: Vector, fitted: Vector) -> Vector:
    """Clip β to narrower bounds. Restore Σβ = 0 by moving few variables, since each costs kernel values."""
    beta = fitted.copy()
    excess = 0.0
    for k in range(len(beta)):
        beta[k] = min(max(beta[k], lower[k]), upper[k])
        excess += beta[k]
    for k in range(len(beta)):
        if beta[k] * excess > 0.0:
            step = beta[k] if abs(beta[k]) <= (1.0 + 1e-12) * abs(excess) else excess
            beta[k] -= step
            excess -= step
    return beta
