"""Cross-validation of solved problems whose only sum is Σβ = 0. The folds are one more batch."""

from dataclasses import replace

import numpy as np

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import Matrix
from sklearn_foundations._native.small_problems import clip_to_zero_sums
from sklearn_foundations._plan.plan import Plan
from sklearn_foundations._solvers.dual.driver import Driver, iteration_limits
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.solve import on_copy_if_planned
from sklearn_foundations._solvers.dual.tracking import Observer


def fold_residuals(
    problem: DualProblem,
    plan: Plan,
    fit: Point,
    kept: Matrix,
    tol: float,
    max_iter: int | None,
    monitor: Monitor,
) -> Matrix:
    """Return p − Kβ by fold and variable, where β solves its problem with the bounds multiplied by `kept`.

    A variable that is held out has both bounds at 0, and still gets its residual. Folds start from `fit`.
    This raises `Stopped` once the fit is over.
    """
    observer = Observer(problem, monitor)
    observer.stop_if_over()
    problem, plan = on_copy_if_planned(problem, plan, observer.methods)
    is_batched = plan.is_batched(int(problem.sizes.max()))
    residuals = []
    for shares in [kept] if is_batched else kept[:, None]:
        # The folds of one problem stand together, since they can share its rows of K.
        owners = np.repeat(np.arange(len(problem.sizes)), problem.sizes)
        order = np.argsort(np.tile(owners, len(shares)), kind="stable")
        variables = order % len(owners)
        folds = problem.part(variables, np.repeat(problem.sizes, len(shares)))
        factors = shares.ravel()[order]
        lower, upper = (np.where(factors > 0.0, bound, 0.0) * factors for bound in (folds.lower, folds.upper))
        folds = replace(folds, lower=lower, upper=upper)
        beta = fit.beta[variables]
        clip_to_zero_sums(beta, lower, upper, folds.ends)
        residual = np.full(len(beta), np.nan)
        for span in () if is_batched else folds.spans:
            change = beta[span] - fit.beta[variables[span]]
            residual[span] = fit.residual[variables[span]] - folds.scores(span, span, change)
        limits = iteration_limits(folds, max_iter)
        driver = Driver(folds, plan, folds.point(beta, residual), limits, observer, is_warm=True)
        driver.solve(np.full(len(limits), tol))
        residual[order] = driver.point.residual.copy()
        residuals.append(residual.reshape(shares.shape))
    return np.concatenate(residuals)
