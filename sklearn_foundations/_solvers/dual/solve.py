"""The way in: from a dual problem to a certified solution."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_foundations._gram.copies import CopiedGram
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget, Outcome
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.chunking import solve_transformed_chunks
from sklearn_foundations._solvers.dual.float32 import decompose_in_float32
from sklearn_foundations._solvers.dual.kkt import violation
from sklearn_foundations._solvers.dual.loop import decompose, smo_on_all
from sklearn_foundations._solvers.dual.on_features import interior_points_on_features, solve_on_features
from sklearn_foundations._solvers.dual.optimality import certify, is_unbounded, residual_error
from sklearn_foundations._solvers.dual.plain_smo import plain_smo
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Settings, Solution
from sklearn_foundations._solvers.dual.qp import solve_by_qp
from sklearn_foundations._solvers.dual.strategy import Phase
from sklearn_foundations._solvers.dual.subproblem import STAGE_SHARE, stages
from sklearn_foundations._solvers.dual.warm_start import WarmStart

LEAST_AUTOMATIC_BUDGET = 1000
#: In units of 1 / K(x, x). A variable above the last one would mean a margin that float64 cannot resolve.
CAPS = (1e5, 1e8, 1e11, 1e14)
#: A fit that misses `tol` by less than this still makes a better model than that of a smaller C.
USABLE_VIOLATION = 0.05
#: Relative to the dual: the gap at which a solver that has met `tol` is content.
SMALL_GAP = 5e-4
#: Where going on costs kernel values, it takes a gap above this many times `tol`, and above the second.
LOOSE_GAP_PER_TOL, LOOSE_GAP = 10.0, 0.01
TIGHTENINGS = (1e-2, 1e-4, 1e-6, 1e-8)
#: Going on may then take as many iterations again, or this many.
LEAST_EXTRA_ITERATIONS = 100


def solve(
    problem: DualProblem,
    settings: Settings,
    warm_start: WarmStart | None = None,
    on_iteration: Callable[[], object] = lambda: None,
) -> Solution:
    """Solve in units in which p is centred and the first residuals span about 2, as a classifier's do."""
    p = problem.linear_term
    budget = Budget(settings.max_iter or max(LEAST_AUTOMATIC_BUDGET, len(p)), on_iteration)
    n_rows = len(p) // (1 + problem.shares_rows)
    if strategy.is_worth_copying(n_rows, n_rows, problem.matrix.traits, settings, problem.shares_rows):
        rows, positions = np.unique(problem.rows, return_inverse=True)
        problem = replace(problem, matrix=CopiedGram(problem.matrix, rows), rows=positions)
        budget.record(Method.COPY)
    start = problem.point(problem.start, problem.residual(problem.start))
    # A power of two changes no digit.
    offset = 0.5 * float(p.max() + p.min())
    unit = 2.0 ** round(math.log2(0.5 * np.ptp(start.residual) or 1.0))
    if (offset, unit) == (0.0, 1.0):
        return _solve(problem, start, warm_start, settings, budget)
    bounds = {name: getattr(problem, name) / unit for name in ("lower", "upper", "start")}
    standard = replace(problem, linear_term=(p - offset) / unit, **bounds)
    settings = replace(settings, tol=settings.tol / unit)
    start = standard.point(standard.start, (start.residual - offset) / unit)
    found = _solve(standard, start, warm_start and warm_start.in_units(unit, offset), settings, budget)
    return found.in_units(unit, offset)


def _solve(
    problem: DualProblem, start: Point, warm_start: WarmStart | None, settings: Settings, budget: Budget
) -> Solution:
    caps = caps_of(problem)
    # With a very large C, the rounding error of a warm start can exceed tol, so start afresh.
    if warm_start and not caps and (warm := warm_start.point_in(problem)):
        start = warm
        budget.record(Method.WARM_START)
    if caps:
        point = _under_rising_caps(problem, start, caps, settings, budget)
    else:
        point = _follow_plan(problem, start, settings, budget)
    solution = _with_small_gap(problem, point, settings, budget)
    return replace(solution, n_iter=budget.used, methods=tuple(budget.methods))


def _follow_plan(problem: DualProblem, start: Point, settings: Settings, budget: Budget) -> Point:
    """Improve on a feasible point, within that point's own bounds. Each method leaves accurate residuals."""
    history = {"is_warm": start.beta is not problem.start, "is_capped": start.upper is not problem.upper}
    plan = strategy.plan(len(start.beta), problem.has_zero_sum, problem.matrix.traits, settings, **history)
    point, tol = start.moved_to(start.beta.copy(), start.residual.copy()), settings.tol
    for phase in plan.phases:
        if not (budget.left and violation(point) > tol):
            continue
        budget.record(phase.method)
        match phase.method:
            case Method.QP:
                point = solve_by_qp(problem, point, tol, budget)
            case Method.PLAIN_SMO:
                _by_plain_smo(problem, point, tol, budget, phase)
            case Method.SMO:
                smo_on_all(problem, point, tol, budget, phase)
            case Method.ON_FEATURES:
                point = solve_on_features(problem, point, tol, budget.part(phase.limit))
            case Method.INTERIOR_POINT:
                point = interior_points_on_features(problem, point, tol, budget)
            case Method.FLOAT32_DECOMPOSITION | Method.STORED_CHUNKS:
                decompose_in_float32(problem, point, tol, budget, plan, phase)
            case Method.TRANSFORMED_CHUNKS:
                solve_transformed_chunks(problem, point, tol, budget, plan)
            case Method.DECOMPOSITION:
                decompose(problem, point, tol, budget.part(phase.limit), plan, phase)
    return point


def _by_plain_smo(problem: DualProblem, point: Point, tol: float, budget: Budget, phase: Phase) -> None:
    ends = np.array([0, n := len(point.beta)])
    for goal in stages(violation(point), phase.aim * tol, budget):
        n_steps = strategy.lone_plain_steps(n, goal > STAGE_SHARE * tol, problem.matrix.traits)
        if not plain_smo(problem, ends, point, np.array([goal]), n_steps)[0]:
            break


def caps_of(problem: DualProblem) -> list[float]:
    widest = float((problem.upper - problem.lower).max())
    typical_entry = float(np.abs(problem.diagonal).mean()) or 1.0
    return [cap / typical_entry for cap in CAPS if cap < widest * typical_entry]


def _under_rising_caps(
    problem: DualProblem, point: Point, caps: list[float], settings: Settings, budget: Budget
) -> Point:
    """If the bounds are huge, solve under a cap on the variables, and raise it until it does not bind.

    So a method never meets an infinite bound, and works at the scale of the answer rather than that of C.
    """
    usable = max(USABLE_VIOLATION, settings.tol)
    for n_done, cap in enumerate(caps + ([] if problem.is_hard_margin else [np.inf])):
        has_fallback = n_done > 0 and point.beta.any()
        lower = np.maximum(problem.lower, problem.start - cap)
        upper = np.minimum(problem.upper, problem.start + cap)
        if has_fallback and not problem.is_hard_margin:
            # The variables of inseparable rows grow with their bounds, and so does the residuals' error.
            grown = np.clip(point.beta * ((upper - lower).max() / np.abs(point.beta).max()), lower, upper)
            if residual_error(problem, grown) > 10.0 * usable:
                break
        found = _follow_plan(problem, replace(point, lower=lower, upper=upper), settings, budget)
        uncapped = problem.point(found.beta, found.residual)
        is_last = is_unbounded(problem, uncapped)
        if has_fallback and not (
            is_last or max(violation(found), residual_error(problem, found.beta)) <= usable
        ):
            # The optimum for a smaller C makes a better model than this.
            break
        point = found
        if is_last or not budget.left or violation(uncapped) <= settings.tol:
            break
    return point


def _with_small_gap(problem: DualProblem, point: Point, settings: Settings, budget: Budget) -> Solution:
    """Certify the point. At a large C, a violation within `tol` can leave the primal far off, so go on."""
    best, limited = certify(problem, point, settings.tol, budget), budget
    # Without a linear term the optimum may be w = 0, whose objective is 0: no gap is small beside that.
    if best.primal >= 0.0 and not problem.linear_term.any():
        return best
    if problem.matrix.traits.n_features is None:
        if not (point.beta.any() and _is_loose(best, loose_gap(problem.matrix.traits, settings.tol))):
            return best
        limited = budget.part(max(budget.used, LEAST_EXTRA_ITERATIONS))
        if budget.methods.keys() & {Method.FLOAT32_DECOMPOSITION, Method.STORED_CHUNKS}:
            point = point.moved_to(point.beta, problem.residual(point.beta))
    for factor in TIGHTENINGS:
        if not (limited.left and _is_loose(best, SMALL_GAP)):
            break
        budget.record(Method.TIGHTENING)
        point = _follow_plan(problem, point, replace(settings, tol=factor * settings.tol), limited)
        tighter = certify(problem, point, settings.tol, budget)
        if tighter.outcome is not Outcome.CONVERGED:
            break
        best = min(best, tighter, key=lambda solution: solution.primal)
    # If no variable is near its bound, lengthening w by the violation leaves no loss for C to magnify.
    factor = 1.0 + best.violation
    beta, scores = factor * best.beta, factor * (problem.linear_term - best.residual)
    is_feasible = not problem.start.any() and ((problem.lower <= beta) & (beta <= problem.upper)).all()
    if _is_loose(best, SMALL_GAP) and is_feasible:
        longer = certify(problem, problem.point(beta, problem.linear_term - scores), settings.tol, budget)
        return longer if longer.outcome is Outcome.CONVERGED and longer.primal < best.primal else best
    return best


def loose_gap(traits: Traits, tol: float) -> float:
    """Return the gap, relative to the dual, above which a solver that has met `tol` goes on."""
    return max(LOOSE_GAP_PER_TOL * tol, LOOSE_GAP) if traits.n_features is None else SMALL_GAP


def _is_loose(solution: Solution, relative_gap: float) -> bool:
    gap = solution.primal - solution.dual
    return solution.outcome is Outcome.CONVERGED and gap > relative_gap * abs(solution.dual)
