"""Following a plan: its phases run in order on each problem of a batch, until the KKT conditions hold."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Vector
from sklearn_foundations._native.plain_smo import plain_smo
from sklearn_foundations._native.row_source import ROW_PADDING
from sklearn_foundations._native.small_problems import smo_on_each
from sklearn_foundations._native.variables import Stages
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import BATCH_METHODS, Phase, Plan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.chunking import search_stored_chunks, solve_transformed_chunks
from sklearn_foundations._solvers.dual.float32 import finish_in_float64, search_by_working_sets
from sklearn_foundations._solvers.dual.kkt import violation, violations
from sklearn_foundations._solvers.dual.on_features import interior_points_on_features, solve_on_features
from sklearn_foundations._solvers.dual.optimality import is_unbounded, residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Point
from sklearn_foundations._solvers.dual.qp import solve_by_qp
from sklearn_foundations._solvers.dual.tracking import Observer
from sklearn_foundations._solvers.dual.working_sets import WorkingSets, by_working_sets, on_subset

LEAST_AUTOMATIC_BUDGET = 1000
#: In units of 1 / K(x, x). A variable above the last one would mean a margin that float64 cannot resolve.
CAPS = (1e5, 1e8, 1e11, 1e14)
#: A fit that misses `tol` by less than this still makes a better model than that of a smaller C.
USABLE_VIOLATION = 0.05
#: That of a classifier at β = 0.
FIRST_VIOLATION = 2.0


@dataclass
class Driver:
    """Improves `point` in place. Its residuals may be NaN at first, if they have not been computed."""

    problem: DualProblem
    plan: Plan
    point: Point
    #: The iterations that each problem has left.
    n_left: Indices
    observer: Observer
    is_warm: bool = False
    #: Whether the point was reached on this very problem, and so is a start even under huge bounds.
    is_resumed: bool = False
    is_capped: bool = False

    @property
    def methods(self) -> dict[Method, None]:
        return self.observer.methods

    def solve(self, tol: Vector) -> None:
        """Bring each problem's violation within its `tol`, if the budget and rounding allow."""
        if not caps_of(self.problem):
            return self.follow_plan(tol)
        self.is_capped = True
        start = self.problem.start
        if not self.is_resumed:
            self.point = self.problem.point(start.copy(), self.problem.residual(start))
        self.point = replace(self.point, lower=self.point.lower.copy(), upper=self.point.upper.copy())
        for index, span in enumerate(self.problem.spans):
            own = slice(index, index + 1)
            one = replace(
                self, problem=self.problem.part(span), point=self.point.take(span), n_left=self.n_left[own]
            )
            one._under_rising_caps(tol[own])

    def follow_plan(self, tol: Vector) -> None:
        """Likewise, within the point's own bounds. Each method leaves residuals that can be certified."""
        problem = self.problem
        worst = violations(self.point, problem.ends, problem.n_groups)
        for phase in self.plan.phases_for(self.is_warm, self.is_capped):
            is_open = (worst > tol) & (self.n_left > 0)
            if not is_open.any():
                return
            is_open &= (phase.sizes.start <= problem.sizes) & (problem.sizes < phase.sizes.stop)
            if not is_open.any():
                continue
            self.observer.stop_if_over()
            self.methods[phase.method] = None
            if phase.method in BATCH_METHODS:
                self._smo_on_all(phase, is_open, worst, tol)
            else:
                for index in np.flatnonzero(is_open).tolist():
                    self._improve_one(phase, index, float(tol[index]))
            worst = violations(self.point, problem.ends, problem.n_groups)
            # Only an open problem may be stopped, since a solved one needs no more than its certificate.
            self.observer.observe(problem, self.point, may_stop=bool((worst > tol).any()))

    def _smo_on_all(self, phase: Phase, is_open: Mask, worst: Vector, tol: Vector) -> None:
        problem = self.problem
        goals = phase.aim * tol
        n_given = self.n_left * is_open
        starts = np.where(worst < np.inf, worst, FIRST_VIOLATION) if phase.is_staged else goals
        # Each takes at least one stage.
        starts = np.maximum(starts, 2.0 * goals)
        stages = Stages(starts, goals, n_given.copy(), phase.n_steps)
        variables = problem.variables(self.point)
        is_plain = phase.method is Method.PLAIN_SMO
        size = 0 if is_plain else problem.sizes[is_open].max()
        memory = np.empty((size, -(-size // ROW_PADDING) * ROW_PADDING))
        source = problem.matrix.row_source(problem.rows)
        (plain_smo if is_plain else smo_on_each)(
            source, variables, problem.linear_term, problem.ends, stages, memory
        )
        n_used = n_given - stages.n_left
        self.n_left -= n_used
        self.observer.count(int(n_used.sum()))

    def _improve_one(self, phase: Phase, index: int, tol: float) -> None:
        span = slice(self.problem.ends[index], self.problem.ends[index + 1])
        problem = self.problem.part(span)
        point = self.point.take(span)
        if np.isnan(point.residual[0]):
            point.residual[:] = problem.residual(point.beta)
        budget = self.observer.budget(min(int(self.n_left[index]), phase.limit))
        is_movable = point.lower < point.upper
        if is_movable.all():
            _run(phase, problem, point, tol, budget, self.plan)
        else:
            on_subset(
                problem, point, is_movable, lambda part, own: _run(phase, part, own, tol, budget, self.plan)
            )
        self.n_left[index] -= budget.used

    def _under_rising_caps(self, tol: Vector) -> None:
        """Solve one problem under a cap on its variables, and raise the cap until it does not bind.

        So a method never meets an infinite bound, and works at the scale of the answer rather than that of C.
        """
        problem = self.problem
        point = self.point
        usable = max(USABLE_VIOLATION, tol[0])
        for n_done, cap in enumerate(caps_of(problem) + ([] if problem.is_hard_margin else [np.inf])):
            if self.is_resumed and np.abs(point.beta - problem.start).max() > cap:
                continue
            has_fallback = n_done > 0 and point.beta.any()
            lower = np.maximum(problem.lower, problem.start - cap)
            upper = np.minimum(problem.upper, problem.start + cap)
            if has_fallback and not problem.is_hard_margin:
                # The variables of inseparable rows grow with their bounds, and so does the residuals' error.
                grown = np.clip(point.beta * ((upper - lower).max() / np.abs(point.beta).max()), lower, upper)
                if residual_error(problem, grown) > 10.0 * usable:
                    return
            found = Point(point.beta.copy(), point.residual.copy(), lower, upper, point.groups)
            replace(self, point=found).follow_plan(tol)
            uncapped = problem.point(found.beta, found.residual)
            is_last = is_unbounded(problem, uncapped)
            is_usable = max(violation(found), residual_error(problem, found.beta)) <= usable
            if has_fallback and not (is_last or is_usable):
                # The optimum for a smaller C makes a better model than this.
                return
            point.put(slice(None), found)
            point.lower[:] = lower
            point.upper[:] = upper
            if is_last or not self.n_left[0] or violation(uncapped) <= tol[0]:
                return


def iteration_limits(problem: DualProblem, max_iter: int | Indices | None) -> Indices:
    if max_iter is None:
        return np.maximum(problem.sizes, LEAST_AUTOMATIC_BUDGET)
    return np.zeros(len(problem.sizes), np.intp) + max_iter


def _run(phase: Phase, problem: DualProblem, point: Point, tol: float, budget: Budget, plan: Plan) -> None:
    match phase.method:
        case Method.QP:
            point.put(slice(None), solve_by_qp(problem, point, tol, budget))
        case Method.ON_FEATURES:
            point.put(slice(None), solve_on_features(problem, point, tol, budget))
        case Method.INTERIOR_POINT:
            point.put(slice(None), interior_points_on_features(problem, point, tol, budget))
        case Method.FLOAT32_WORKING_SETS:
            error_bound = search_by_working_sets(problem, point, tol, budget, plan)
            finish_in_float64(problem, point, error_bound, tol, budget, plan)
        case Method.STORED_CHUNKS:
            error_bound = search_stored_chunks(problem, point, tol, budget, plan)
            finish_in_float64(problem, point, error_bound, tol, budget, plan)
        case Method.TRANSFORMED_CHUNKS:
            solve_transformed_chunks(problem, point, tol, budget, plan)
        case Method.WORKING_SETS:
            by_working_sets(problem, point, tol, WorkingSets(plan, budget, n_steps=phase.n_steps))


def caps_of(problem: DualProblem) -> list[float]:
    widest = float((problem.upper - problem.lower).max())
    typical_entry = float(np.abs(problem.diagonal).mean()) or 1.0
    return [cap / typical_entry for cap in CAPS if cap < widest * typical_entry]
