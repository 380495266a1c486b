"""Cross-validated scores of solved problems whose only sum is Σβ = 0. Each fold starts from the solution."""

from collections.abc import Callable

import numpy as np

from sklearn_foundations._core.compilation import compiled
from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._gram.matrix import ROW_PADDING, RowSource
from sklearn_foundations._solvers.batch import block_of
from sklearn_foundations._solvers.decomposition.smo import smo
from sklearn_foundations._solvers.kkt import scan
from sklearn_foundations._solvers.optimality import negligible_steps
from sklearn_foundations._solvers.problem import DualProblem, Point, Settings
from sklearn_foundations._solvers.solve import caps_of, solve
from sklearn_foundations._solvers.warm_start import WarmStart


def held_out_scores(
    problem: DualProblem,
    ends: Indices,
    fit: Point,
    folds: Indices,
    settings: Settings,
    n_steps: int,
    advance: Callable[..., object],
) -> Vector:
    """Return each variable's Kβ + b, from the solution of its problem without the variables of its fold.

    A problem has the variables between two `ends`. Those that SMO does not end in `n_steps` go one by one.
    """
    scores = np.full(len(folds), np.nan)
    if n_steps and not caps_of(problem):
        source = problem.matrix.row_source(problem.rows[:0], in_float32=False)
        variables = problem.rows, problem.diagonal, problem.linear_term, fit.lower, fit.upper, fit.groups
        solution = fit.beta, fit.residual, negligible_steps(problem, fit.beta, ends)
        _smo_on_folds(source, ends, variables, solution, folds, settings.tol, n_steps, scores)
        advance(len(ends) - 1)
    for index in np.flatnonzero(np.isnan(np.add.reduceat(scores, ends[:-1]))):
        span = slice(ends[index], ends[index + 1])
        for fold in np.unique(folds[span]):
            is_held = folds[span] == fold
            scores[span][is_held] = _scores_of(is_held, problem.part(span), fit.take(span), settings, advance)
    return scores


def _scores_of(
    is_held: Mask, problem: DualProblem, fit: Point, settings: Settings, advance: Callable[..., object]
) -> Vector:
    others, beta = problem.part(~is_held), _without(is_held, fit.beta)
    moved = np.flatnonzero(change := beta - fit.beta)
    residual = fit.residual[~is_held] - problem.times(others.rows, problem.rows[moved], change[moved])
    found = solve(others, settings, WarmStart(beta[~is_held], residual), advance)
    beta[~is_held] = found.beta
    moved = np.flatnonzero(change := beta - fit.beta)
    effect = problem.times(problem.rows[is_held], problem.rows[moved], change[moved])
    return (problem.linear_term - fit.residual)[is_held] + effect + found.intercepts[0]


@compiled
def _smo_on_folds(
    source: RowSource,
    ends: Indices,
    variables: tuple[Indices, Vector, Vector, Vector, Vector, Indices],
    solution: tuple[Vector, Vector, Vector],
    folds: Indices,
    tol: float,
    n_steps: int,
    scores: Vector,
) -> None:
    """A problem's folds share its kernel rows. A held variable has both bounds at 0, and keeps a residual."""
    rows, diagonal, linear_term, lower, upper, all_groups = variables
    (fitted_beta, fitted_residual, rounding), largest = solution, np.diff(ends).max()
    memory, levels = np.empty(largest * (largest + ROW_PADDING)), np.empty((3, 2))
    for index in range(len(ends) - 1):
        span, n = slice(ends[index], ends[index + 1]), ends[index + 1] - ends[index]
        fitted, lengths, groups = fitted_beta[span], diagonal[span], all_groups[span]
        part, block, slot_of = block_of(source, rows[span], fitted, memory)
        for fold in range(folds[span].max() + 1):
            is_held = folds[span] == fold
            beta, residual = _without(is_held, fitted), fitted_residual[span].copy()
            low, high = lower[span].copy(), upper[span].copy()
            for i in range(n):
                if is_held[i]:
                    low[i] = high[i] = 0.0
                if beta[i] != fitted[i]:
                    row, change = block[slot_of[i]], beta[i] - fitted[i]
                    for k in range(n):
                        residual[k] -= change * row[k]
            if not smo(part, block, slot_of, lengths, beta, residual, low, high, groups, tol, n_steps):
                break
            for i in range(n):
                if min(beta[i] - low[i], high[i] - beta[i]) <= rounding[span.start + i]:
                    beta[i] = low[i] if beta[i] - low[i] < high[i] - beta[i] else high[i]
            scan(beta, residual, low, high, groups, levels, np.zeros(n, np.bool_))
            for i in range(n):
                if is_held[i]:
                    scores[span.start + i] = linear_term[span.start + i] - residual[i] + levels[2, 0]


@compiled
def _without(is_held: Mask, fitted: Vector) -> Vector:
    """Set some variables to 0, and restore Σβ = 0 by moving few others, since each costs kernel values."""
    beta, excess = fitted.copy(), 0.0
    for k in range(len(beta)):
        beta[k] *= not is_held[k]
        excess += beta[k]
    for k in range(len(beta)):
        if beta[k] * excess > 0.0:
            step = beta[k] if abs(beta[k]) <= (1.0 + 1e-12) * abs(excess) else excess
            beta[k], excess = beta[k] - step, excess - step
    return beta
