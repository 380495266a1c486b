"""Least squares under a kernel: the choice of α, and the way to an exact fit, or to a refusal."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import EPSILON, Matrix, Table
from sklearn_foundations._inputs.storage import squared_lengths, stored_as
from sklearn_foundations._plan import kernelised as plan
from sklearn_foundations._solvers.kernelised.ridge import RidgeProblem, solve_by_factor, solve_by_iteration
from sklearn_foundations._solvers.primal.least_squares import LeastSquaresFit
from sklearn_foundations._solvers.primal.leave_one_out import Observations, alpha_for_gram, alpha_for_table
from sklearn_foundations.kernels._mercer import some_of
from sklearn_foundations.linear._feature_space import DualSpace, ProjectedSpace, warn_of_large_values
from sklearn_foundations.linear._gram_space import GramSpace
from sklearn_foundations.linear._least_squares_task import LeastSquaresTask

#: A table with more columns than this share of its rows has its spectrum found from its Gram matrix.
WIDE_SHARE = 0.5
#: If its columns' units differ too much for that, it may be made dense, up to so many entries.
MOST_DENSE_ENTRIES = 2**24
#: A penalty above this share of a feature's Σ weight · x² shrinks its weight noticeably.
NOTICEABLE = 0.01


def fit_under_kernel(
    space: DualSpace,
    task: LeastSquaresTask,
    repeats: Matrix | None,
    precision: float,
    monitor: Monitor,
) -> tuple[DualSpace, LeastSquaresFit, float]:
    """Return the fit, after the space that its weights belong to, and then α.

    The rows must be distinct. If their `repeats` are given, as by `RowGroups`, α is chosen here.
    """
    is_automatic = repeats is not None
    features = _features_for(space, task.alpha, is_automatic) if isinstance(space, GramSpace) else space
    if repeats is not None:
        task = replace(task, alpha=_least_left_out_error(features or space, task, repeats))
    if features is None:
        assert isinstance(space, GramSpace)
        return space, _on_gram(space, task, monitor), task.alpha
    fit = task.on_table(features.table, EPSILON if isinstance(features, ProjectedSpace) else precision)
    if features is space or not _is_cut_by_rounding(features, task.alpha):
        return features, fit, task.alpha
    # New samples can lie along the features that were cut. w = Σ weight · residual · φ(x) / α has them.
    beta = task.dual_solution(features.table, fit.weights, task.alpha)
    return space, fit._replace(weights=np.column_stack([beta, fit.weights[:, -1]])), task.alpha


def ridge_on_every_row(space: GramSpace, targets: Matrix, fit_intercept: bool) -> Matrix:
    """Return β and b for each target, at the automatic α."""
    task = LeastSquaresTask(targets, space.row_weights, fit_intercept)
    repeats = np.tile([1.0, 0.0], (len(targets), 1))
    fitted, fit, _ = fit_under_kernel(space, task, repeats, EPSILON, Monitor())
    order = np.argsort(space.rows)
    places = order[np.searchsorted(space.rows, fitted.rows, sorter=order)]
    weights = np.zeros((targets.shape[1], len(targets) + 1))
    weights[:, places] = fitted.beta(fit.weights[:, :-1])
    weights[:, -1] = fit.weights[:, -1]
    return weights


def _features_for(space: GramSpace, alpha: float, is_automatic: bool) -> ProjectedSpace | None:
    n_rows = len(space.rows)
    # A true low rank allows a smaller α than the Gram matrix does, which matters if the units differ.
    if is_automatic and plan.least_alpha(n_rows, space.trace) > NOTICEABLE * space.row_weights.sum():
        features = space.features(min(n_rows, plan.MOST_FEATURES))
        if features is None:
            warn_of_large_values(space.gram.diagonal.max())
        return features
    if is_automatic:
        return space.features(max(plan.most_quick_features(n_rows), min(n_rows // 2, plan.FEW_FEATURES)))
    is_faint = alpha <= space.faint_penalty
    return space.features(min(n_rows, plan.MOST_FEATURES) if is_faint else plan.most_quick_features(n_rows))


def _is_cut_by_rounding(features: DualSpace, alpha: float) -> bool:
    """Say whether α is above the rounding at which the features stop, on few enough rows to keep them all."""
    assert isinstance(features, ProjectedSpace)
    table = features.table
    is_above = alpha > plan.FAINT * squared_lengths(table).max()
    return bool(is_above and features.fades and table.shape[1] < len(table) <= plan.MOST_FEATURES)


def _least_left_out_error(space: DualSpace, task: LeastSquaresTask, repeats: Matrix) -> float:
    n_rows = len(task.row_weights)
    some = some_of(np.arange(n_rows), plan.ALPHA_ROWS)
    observed = Observations(task.targets[some], task.row_weights[some], task.fit_intercept, *repeats[some].T)
    if not isinstance(space, GramSpace):
        table = space.table[some]
        if table.shape[1] <= max(WIDE_SHARE * len(some), plan.FEW_FEATURES) or _has_mixed_units(table):
            return alpha_for_table(stored_as(table, as_sparse=False), observed)
        return alpha_for_gram(stored_as(table @ table.T, as_sparse=False), observed, plan.LEAST_ALPHA)
    with space.design(0.0, reads_often=False) as design:
        gram = design.matrix.block(some, some)
    alpha = alpha_for_gram(gram, observed, plan.LEAST_ALPHA)
    return max(alpha, plan.least_alpha(n_rows, space.trace), 1.01 * space.faint_penalty)


def _has_mixed_units(table: Table) -> bool:
    if table.shape[0] * table.shape[1] > MOST_DENSE_ENTRIES:
        return False
    squares = (table * table).sum(axis=0)
    return bool(plan.LEAST_ALPHA * squares.sum() > NOTICEABLE * squares[squares > 0.0].min(initial=np.inf))


def _on_gram(space: GramSpace, task: LeastSquaresTask, monitor: Monitor) -> LeastSquaresFit:
    n_rows = len(space.rows)
    has_factor = plan.is_factor_chosen(n_rows, task.alpha * n_rows / (space.trace or 1.0), task.diagnostics)
    is_faint = task.alpha <= space.faint_penalty
    if task.diagnostics and not has_factor:
        raise ValueError(
            f"diagnostics=True needs a factor of the Gram matrix, which is made for at most "
            f"{plan.MOST_FACTOR_ROWS:,} distinct rows; got {n_rows:,}. Use fewer rows, or pass a "
            "KernelFeatures as the kernel."
        )
    if is_faint and not has_factor:
        raise _unstable(space, task.alpha)
    with space.design(float(task.fit_intercept), reads_often=not has_factor) as design:
        problem = RidgeProblem(design, task.targets.T, task.row_weights, task.alpha)
        try:
            if has_factor:
                return solve_by_factor(problem, task.diagnostics, monitor)
            fit = solve_by_iteration(problem, plan.preconditioner_sizes(n_rows, 1, is_remade=False), monitor)
        except np.linalg.LinAlgError as error:
            is_rounding = is_faint or task.alpha <= 100.0 * design.matrix.precision * space.trace
            raise (_unstable(space, task.alpha) if is_rounding else space.indefinite()) from error
    if not fit.is_solved:
        warnings.warn(
            f"Least squares did not reach the minimum: alpha={task.alpha:g} is too small for an iteration on "
            f"{n_rows:,} rows. Raise alpha, or pass a KernelFeatures as the kernel.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return fit


def _unstable(space: GramSpace, alpha: float) -> ValueError:
    return ValueError(
        f"With alpha={alpha:g}, least squares under {space.kernel!r} has no stable solution: the kernel has "
        "a high rank on these rows, and rounding would decide the fit. Use alpha='auto' or a greater alpha; "
        "or pass a KernelFeatures as the kernel, which limits the rank."
    )
