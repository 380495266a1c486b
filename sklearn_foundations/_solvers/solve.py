"""The way in: from a dual problem and a method to a judged solution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sklearn_foundations._solvers.optimality import is_unbounded, judge, known_violation, rounding_error
from sklearn_foundations._solvers.problem import (
    Budget,
    DualProblem,
    DualSolution,
    Method,
    Outcome,
    Point,
    Settings,
    is_factored,
)
from sklearn_foundations._solvers.warm_start import Guess, warm_start

LEAST_AUTOMATIC_BUDGET = 1000
#: In units of 1 / K(x, x). A multiplier above the last one would mean a margin that float64 cannot resolve.
CEILINGS = (1e5, 1e8, 1e11, 1e14)
HOPELESS_VIOLATION = 0.05
GREATEST_RELATIVE_GAP = 5e-4
TIGHTENINGS = (1e-2, 1e-4, 1e-6)


def solve_dual(
    problem: DualProblem, method: Method, settings: Settings, guess: Guess | None = None
) -> DualSolution:
    """Solve the problem, under ever higher ceilings on the multipliers if its own bounds are huge.

    A solution that does not touch its ceiling is the optimum for every larger C. So a method never meets
    an infinite bound, and works at the scale of the answer rather than at the scale of C.
    """
    budget = Budget(
        settings.max_iter or max(LEAST_AUTOMATIC_BUDGET, len(problem.rows)), settings.on_iteration
    )
    ceilings = list(_ceilings(problem))
    # Under huge bounds, a guess could not be told from noise; the ladder then starts from zero.
    start = warm_start(problem, guess) if guess and len(ceilings) == 1 and not problem.hard_margin else None
    point = start or Point(np.zeros(len(problem.rows)), problem.targets.copy(), problem.lower, problem.upper)
    for rung, ceiling in enumerate(ceilings):
        has_lower_rung = rung > 0 and point.beta.any()
        if has_lower_rung and _would_be_noise(problem, point, ceiling):
            break
        lower, upper = np.maximum(problem.lower, -ceiling), np.minimum(problem.upper, ceiling)
        found = method(
            problem, Point(point.beta.copy(), point.residual.copy(), lower, upper), settings, budget
        )
        reached = Point(found.beta, found.residual, problem.lower, problem.upper)
        if has_lower_rung and _is_noise(problem, found) and not is_unbounded(problem, reached):
            # The optimum for a smaller C makes a better model than this.
            break
        point = reached
        if not budget.left or point.violation() <= settings.tol or is_unbounded(problem, point):
            break
    solution = judge(problem, point, budget.used, settings.tol, out_of_budget=not budget.left)
    if is_factored(problem.matrix):
        return _with_small_gap(
            problem, method, settings, budget, replace(point, lower=lower, upper=upper), solution
        )
    return solution


def _with_small_gap(
    problem: DualProblem,
    method: Method,
    settings: Settings,
    budget: Budget,
    point: Point,
    solution: DualSolution,
) -> DualSolution:
    """At a large C, a violation within `tol` can leave the primal far off. On w, going further is cheap."""
    for factor in TIGHTENINGS:
        is_loose = solution.primal - solution.dual > GREATEST_RELATIVE_GAP * solution.dual
        if not (is_loose and solution.outcome is Outcome.CONVERGED and budget.left):
            break
        start = replace(point, beta=point.beta.copy(), residual=point.residual.copy())
        point = method(problem, start, replace(settings, tol=factor * settings.tol), budget)
        unboxed = replace(point, lower=problem.lower, upper=problem.upper)
        tighter = judge(problem, unboxed, budget.used, settings.tol, out_of_budget=not budget.left)
        if tighter.outcome is not Outcome.CONVERGED or tighter.primal >= solution.primal:
            break
        solution = tighter
    return replace(solution, n_iter=budget.used)


def _would_be_noise(problem: DualProblem, point: Point, ceiling: float) -> bool:
    """Suppose that the multipliers grow with their ceiling, as those of inseparable rows do."""
    if problem.hard_margin:
        return False
    grown = np.clip(point.beta * (ceiling / np.abs(point.beta).max()), problem.lower, problem.upper)
    return rounding_error(problem.matrix.precision, problem.diagonal, grown) > 10.0 * HOPELESS_VIOLATION


def _is_noise(problem: DualProblem, point: Point) -> bool:
    return not known_violation(problem, point) <= HOPELESS_VIOLATION


def _ceilings(problem: DualProblem) -> Iterator[float]:
    widest = float((problem.upper - problem.lower).max())
    typical_entry = float(np.abs(problem.diagonal).mean()) or 1.0
    yield from (ceiling / typical_entry for ceiling in CEILINGS if ceiling < widest * typical_entry)
    if widest < np.inf:
        yield widest
