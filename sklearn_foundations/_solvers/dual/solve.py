"""The way in: from a batch of dual problems to a certified solution."""

import math
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import EPSILON, Indices, Mask, Matrix, Vector
from sklearn_foundations._gram.stored import StoredGram, copy_of
from sklearn_foundations._plan.dual import has_costly_products, on_stored_values
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import FLOAT32_SEARCHES, Plan
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.best_model import without_dual
from sklearn_foundations._solvers.dual.driver import Driver, caps_of, iteration_limits
from sklearn_foundations._solvers.dual.optimality import certify, loose_gap_for, rounding_errors
from sklearn_foundations._solvers.dual.problem import DualProblem, Solution
from sklearn_foundations._solvers.dual.tracking import Observer, Stopped, Tracker, Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart

#: Relative to the dual: the gap at which a solver that has met `tol` is content.
SMALL_GAP = 5e-4
TIGHTENINGS = (1e-2, 1e-4, 1e-6, 1e-8)
#: Going on may then take as many iterations again, or this many.
LEAST_EXTRA_ITERATIONS = 100
#: A matrix's asymmetry counts as rounding error if it is this small, or its effect is this share of `tol`.
HARMLESS_ASYMMETRY = 16.0 * EPSILON
ASYMMETRY_SHARE = 0.01
#: If the first product would take over this share of the time, one that takes the second replaces it.
GREATEST_FIRST_SHARE = 0.8
SAMPLE_SHARE = 0.5
#: A product this short is always made, so that a fit in very short parts can go on.
LEAST_SECONDS = 0.2


def solve(
    problem: DualProblem,
    plan: Plan,
    tol: float | Vector,
    max_iter: int | Indices | None = None,
    warm_start: WarmStart | None = None,
    tracking: Tracking | None = None,
) -> Solution:
    """A problem that `tracking` stops gets the outcome STOPPED, and the best model so far."""
    problem = _symmetric_if_needed(problem, tol)
    tracking = tracking or Tracking()
    if not tracking.monitor.is_watching:
        return _solve(problem, plan, tol, max_iter, warm_start, Observer(problem, tracking.monitor))
    tracker = Tracker(problem, tol, tracking, has_costly_products(plan, int(problem.sizes.max())))
    if tracker.origin is None and problem.start.any() and not tracking.is_warm:
        seconds = tracker.seconds_for(problem.start)
        seconds_left = max(tracker.deadline.seconds_left, LEAST_SECONDS)
        if tracking.monitor.is_halted:
            return without_dual(problem, np.zeros(len(problem.start)))
        if seconds > GREATEST_FIRST_SHARE * seconds_left:
            stride = math.ceil(seconds / (SAMPLE_SHARE * seconds_left))
            sampling = Tracking(tracking.monitor, deadline=tracker.deadline.share(1.0 - SAMPLE_SHARE))
            return _on_sample(problem, plan, tol, stride, sampling)
    try:
        if tracker.origin is not None or not warm_start:
            tracker.stop_if_over()
        return tracker.finish(_solve(problem, plan, tol, max_iter, warm_start, tracker, tracker.origin))
    except Stopped:
        return tracker.best()


def _solve(
    problem: DualProblem,
    plan: Plan,
    tol: float | Vector,
    max_iter: int | Indices | None,
    warm_start: WarmStart | None,
    observer: Observer,
    resumed: Matrix | None = None,
) -> Solution:
    """Solve in units in which p is centred and the first residuals span about 2, as a classifier's do."""
    problem, plan = on_copy_if_planned(problem, plan, observer.methods)
    residual = _first_residual(problem) if resumed is None or not problem.start.any() else resumed[1]
    offset = 0.5 * float(problem.linear_term.max() + problem.linear_term.min())
    spread = 0.5 * np.ptp(residual)
    if np.isnan(spread):
        spread = np.abs(problem.start * problem.diagonal).max()
    # A power of two changes no digit.
    unit = 2.0 ** round(math.log2(spread or 1.0))
    is_standard = (offset, unit) == (0.0, 1.0)
    if not is_standard:
        problem = _in_units(problem, unit, offset)
        residual = (residual - offset) / unit
        warm_start = warm_start and warm_start.in_units(unit, offset)
    # With a very large C, the rounding error of a warm start can exceed tol, so start from zero.
    warm = warm_start.point_in(problem) if warm_start and resumed is None and not caps_of(problem) else None
    point = warm or problem.point(problem.start.copy(), residual)
    if resumed is not None:
        point = problem.point(resumed[0] / unit, (resumed[1] - offset) / unit)
    if warm or resumed is not None:
        observer.methods[Method.WARM_START] = None
    problem = observer.begin(problem, point, unit, offset)
    limits = iteration_limits(problem, max_iter)
    driver = Driver(problem, plan, point, limits, observer, warm is not None, resumed is not None)
    found = _with_small_gap(driver, np.full(len(problem.sizes), tol / unit))
    return found if is_standard else _from_units(found, problem, unit, offset)


def _on_sample(
    problem: DualProblem, plan: Plan, tol: float | Vector, stride: int, tracking: Tracking
) -> Solution:
    """Every feasible β of a ν problem has many non-zeros. Without time for their product, solve for a few."""
    groups = range(problem.n_groups)
    some = np.concatenate([np.flatnonzero(problem.groups == group)[::stride] for group in groups])
    beta = np.zeros(len(problem.start))
    beta[some] = solve(problem.part(some), plan, tol, tracking=tracking).beta
    return without_dual(problem, beta)


def on_copy_if_planned(
    problem: DualProblem, plan: Plan, methods: dict[Method, None]
) -> tuple[DualProblem, Plan]:
    if len(problem.rows) > plan.most_copied:
        return problem, plan
    methods[Method.COPY] = None
    rows, positions = np.unique(problem.rows, return_inverse=True)
    original = problem.matrix
    matrix = StoredGram(copy_of(original, rows, plan.band_width), original.workers, original.precision)
    features = problem.features
    copied = replace(
        problem, matrix=matrix, rows=positions, features=features and (lambda at: features(rows[at]))
    )
    return copied, on_stored_values(plan)


def _symmetric_if_needed(problem: DualProblem, tol: float | Vector) -> DualProblem:
    """Keep an asymmetric matrix only if no feasible β could make its error count beside `tol`."""
    if problem.matrix.precision <= HARMLESS_ASYMMETRY:
        return problem
    with np.errstate(over="ignore", invalid="ignore"):
        is_harmless = (rounding_errors(problem, problem.upper - problem.lower) <= ASYMMETRY_SHARE * tol).all()
    return problem if is_harmless else replace(problem, matrix=problem.matrix.symmetric())


def _first_residual(problem: DualProblem) -> Vector:
    """SMO on a batch computes its own, far sooner than one product for each problem would."""
    if len(problem.sizes) > 1 and problem.start.any():
        return np.full(len(problem.start), np.nan)
    return problem.residual(problem.start)


def _in_units(problem: DualProblem, unit: float, offset: float) -> DualProblem:
    return replace(
        problem,
        linear_term=(problem.linear_term - offset) / unit,
        lower=problem.lower / unit,
        upper=problem.upper / unit,
        start=problem.start / unit,
    )


def _from_units(found: Solution, problem: DualProblem, unit: float, offset: float) -> Solution:
    shift = offset * unit * np.add.reduceat(found.beta, problem.ends[:-1])
    figures = found.figures
    figures = figures._replace(
        intercept=unit * figures.intercept + offset,
        half_distance=unit * figures.half_distance,
        squared_norm=unit**2 * figures.squared_norm,
        primal=unit**2 * figures.primal + shift,
        dual=unit**2 * figures.dual + shift,
        violation=unit * figures.violation,
    )
    return Solution(unit * found.beta, unit * found.residual + offset, np.array(figures), found.methods)


def _with_small_gap(driver: Driver, tol: Vector) -> Solution:
    """Solve and certify. At a large C, a violation within `tol` can leave the primal far off, so go on."""
    problem = driver.problem
    limits = driver.n_left.copy()
    driver.solve(tol)
    loose_gap = loose_gap_for(tol) if problem.features is None else SMALL_GAP
    best, is_loose = _certified(driver, tol, loose_gap)
    outcome = best.figures.outcome
    outcome[(outcome == Outcome.ROUNDING) & (driver.n_left == 0)] = Outcome.BUDGET_SPENT
    if is_loose.any() and problem.features is None:
        n_used = limits - driver.n_left
        driver.n_left = np.minimum(driver.n_left, np.maximum(n_used, LEAST_EXTRA_ITERATIONS))
        limits = n_used + driver.n_left
        if not driver.methods.keys().isdisjoint(FLOAT32_SEARCHES):
            driver.point.residual[:] = problem.residual(driver.point.beta)
    driver.is_warm = True
    for factor in TIGHTENINGS:
        is_loose &= driver.n_left > 0
        if not is_loose.any():
            break
        driver.methods[Method.TIGHTENING] = None
        driver.follow_plan(np.where(is_loose, factor * tol, np.inf))
        tighter, is_still_loose = _certified(driver, tol, SMALL_GAP)
        _keep_better(best, tighter, is_loose, problem)
        is_loose &= is_still_loose
    best.figures.n_iter[:] = limits - driver.n_left
    best.methods.update(driver.methods)
    return best


def _certified(driver: Driver, tol: Vector, loose_gap: float | Vector) -> tuple[Solution, Mask]:
    """Also mark the problems that have converged, but with a gap above this share of the dual."""
    problem = driver.problem
    found = certify(problem, driver.point.beta, driver.point.residual, tol)
    is_loose = _is_loose(problem, found, loose_gap)
    if not is_loose.any() or problem.start.any():
        return found, is_loose
    # If no variable is near its bound, lengthening w by the violation leaves no loss for C to magnify.
    factors = np.repeat(1.0 + found.figures.violation * is_loose, problem.sizes)
    beta = factors * found.beta
    is_feasible = np.logical_and.reduceat(
        (problem.lower <= beta) & (beta <= problem.upper), problem.ends[:-1]
    )
    if (is_loose & is_feasible).any():
        residual = problem.linear_term - factors * (problem.linear_term - found.residual)
        _keep_better(found, certify(problem, beta, residual, tol), is_loose & is_feasible, problem)
    return found, _is_loose(problem, found, loose_gap)


def _is_loose(problem: DualProblem, found: Solution, relative_gap: float | Vector) -> Mask:
    figures = found.figures
    is_loose = (figures.outcome == Outcome.CONVERGED) & (
        figures.primal - figures.dual > relative_gap * np.abs(figures.dual)
    )
    if not is_loose.any():
        return is_loose
    if problem.features is None:
        is_loose &= np.logical_or.reduceat(found.beta != 0.0, problem.ends[:-1])
    # Without a linear term the optimum may be w = 0, whose objective is 0: no gap is small beside that.
    return is_loose if problem.linear_term.any() else is_loose & (figures.primal < 0.0)


def _keep_better(best: Solution, other: Solution, is_tried: Mask, problem: DualProblem) -> None:
    is_better = (
        is_tried & (other.figures.outcome == Outcome.CONVERGED) & (other.figures.primal < best.figures.primal)
    )
    variables = np.repeat(is_better, problem.sizes)
    best.put(is_better, variables, other.take(is_better, variables))
