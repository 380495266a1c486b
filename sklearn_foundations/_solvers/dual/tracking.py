"""Following a solver from outside, so that it can be stopped at any step, and resumed.

While a solver runs, its residuals may be in float32, or out of date for the variables that it has set aside.
But β is always feasible. So only β is copied, and stopping takes one product with K, in float64.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from sklearn_foundations._core import deadlines
from sklearn_foundations._core.deadlines import NEVER, Deadline
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.progress import Status, relative, share_of_way
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget, Outcome
from sklearn_foundations._solvers.dual.best_model import RunningMeans, best_intercepts, best_mixture, gap_at
from sklearn_foundations._solvers.dual.kkt import violation
from sklearn_foundations._solvers.dual.optimality import certify
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Solution

#: Products of these sizes are timed, until one takes so many seconds.
TIMED_COLUMNS = 256
TIMED_ROWS = (256, 2048, 16384, 65536)
LONG_ENOUGH = 0.02
#: A product with the columns of several β takes this many times as long as with one.
SEVERAL_COLUMNS = 1.4
#: In seconds: a call of the compiled loop, if it solves a large set through many stages.
LONGEST_CALL = 3.0


class Stopped(Exception):
    """Leaves a solver at once, however deep it is in subproblems."""


@dataclass(frozen=True)
class Tracking:
    """What a fit knows of its problems. A copy by `of` serves some of them, and shares that knowledge."""

    monitor: Monitor = field(default_factory=Monitor)
    #: By key: the last β and its residual; and below them, if the problem was stopped, those of the best
    #: model. Residuals that are NaN are to be computed again.
    checkpoints: dict[int, Matrix] = field(default_factory=dict)
    #: One for each problem of a batch, and the end of the batch's share of the time.
    keys: Indices = field(default_factory=lambda: np.zeros(1, np.intp))
    deadline: Deadline = NEVER
    running: set["Tracker"] = field(default_factory=set)

    def of(self, keys: Indices, deadline: Deadline = NEVER) -> "Tracking":
        return replace(self, keys=keys, deadline=min(deadline, self.deadline))

    @property
    def is_unfinished(self) -> bool:
        """Whether some problem of the batch has a point to go on from."""
        return bool(self.checkpoints) and any(len(self.checkpoints.get(key, ())) > 2 for key in self.keys)

    def halted(self) -> "Tracking":
        """Return a copy under which a solver takes no step, and so returns the best model so far."""
        checkpoints = dict(self.checkpoints)
        for tracker in self.running:
            checkpoints |= tracker.checkpoints()
        return Tracking(Monitor(is_resumable=True, is_halted=True), checkpoints)


class Observer:
    """Hears of a solver's steps, and stops it when the fit is over. It keeps nothing."""

    def __init__(self, problem: DualProblem, monitor: Monitor) -> None:
        self.problem = problem
        self.monitor = monitor
        #: An ordered set of those that have run.
        self.methods: dict[Method, None] = {}
        self.has_stopped = False

    def budget(self, limit: int) -> Budget:
        return Budget(
            limit, self.count, self.methods, lambda: self.has_stopped, self._is_nearly_over, self.observe
        )

    def begin(self, problem: DualProblem, point: Point, unit: float, offset: float) -> DualProblem:
        """Hear of the problem in the solver's units, and return it as the solver should have it."""
        return problem

    def count(self, n_steps: int = 1) -> None:
        self.problem.matrix.workers.stop_if_abandoned()
        self.monitor.count(n_steps)
        self.has_stopped = self.has_stopped or self._is_over()

    def observe(self, part: DualProblem, point: Point, may_stop: bool = True) -> None:
        if may_stop:
            self.stop_if_over()

    def stop_if_over(self) -> None:
        if self.has_stopped or self._is_over():
            raise Stopped

    def _is_over(self) -> bool:
        return self.monitor.is_over()

    def _is_nearly_over(self) -> bool:
        return self.monitor.deadline.seconds_left <= LONGEST_CALL


class Tracker(Observer):
    """Also keeps β, in the task's units, and stops in time to compute its residuals."""

    def __init__(
        self, problem: DualProblem, tol: float | Vector, tracking: Tracking, is_costly: bool
    ) -> None:
        """`is_costly` says whether a product with K takes long enough to plan for."""
        super().__init__(problem, tracking.monitor)
        self._tracking = tracking
        self._tol = np.full(len(problem.sizes), tol)
        self.deadline = min(tracking.deadline, tracking.monitor.deadline)
        self._seconds_per_column = _seconds_per_column(problem) if is_costly and self.deadline.is_set else 0.0
        self._reserve = 0.0
        self._n_steps = self._n_reported = 0
        self._means = RunningMeans()
        #: A β above its exact residual: where this solve began, and the best model before it.
        self.origin: Matrix | None = None
        self._best: Matrix | None = None
        self._read_checkpoints()
        self._beta = problem.start.copy() if self.origin is None else self.origin[0].copy()

    def seconds_for(self, beta: Vector) -> float:
        """Return the time of a product with K."""
        if not self._seconds_per_column:
            return 0.0
        return self._seconds_per_column * np.count_nonzero(np.bincount(self.problem.rows, beta))

    def begin(self, problem: DualProblem, point: Point, unit: float, offset: float) -> DualProblem:
        self._unit = unit
        self.problem = replace(self.problem, matrix=problem.matrix, rows=problem.rows)
        self._beta = unit * point.beta
        if not np.isnan(point.residual[0]):
            self.origin = np.array([self._beta, unit * point.residual + offset])
        # The problems of a batch are small, so the bar only counts them.
        is_shown = self.monitor.bar and len(problem.sizes) == 1
        self._progress = _Progress(problem, point, self._tol[0] / unit, unit) if is_shown else None
        self._tracking.running.add(self)
        return replace(problem, places=np.arange(len(self._beta)))

    def count(self, n_steps: int = 1) -> None:
        self._n_steps += n_steps
        super().count(n_steps)

    def observe(self, part: DualProblem, point: Point, may_stop: bool = True) -> None:
        self._beta[part.places] = self._unit * point.beta
        if self._progress:
            self._progress.update(part, point)
        if self._n_steps > self._n_reported:
            self._n_reported = self._n_steps
            self._means.add(self._beta)
            self._reserve = SEVERAL_COLUMNS * self.seconds_for(self._beta - self._known[0])
            status = self._progress.status if self._progress else lambda: (0.0, "")
            self.monitor.report(status, int(self._tracking.keys[0]))
        super().observe(part, point, may_stop)

    def _is_over(self) -> bool:
        return self.monitor.is_over(self.deadline, self._reserve)

    def _is_nearly_over(self) -> bool:
        return self.deadline.seconds_left <= self._reserve + LONGEST_CALL

    @property
    def _known(self) -> Matrix:
        """A β whose residual is known, feasible or not."""
        return np.array([0.0 * self._beta, self.problem.linear_term]) if self.origin is None else self.origin

    def _read_checkpoints(self) -> None:
        problem = self.problem
        checkpoints = self._tracking.checkpoints
        saved = [checkpoints[key] for key in self._tracking.keys.tolist() if key in checkpoints]
        if len(saved) < len(problem.sizes):
            return
        points = np.hstack([one[[0, 1, -2, -1]] for one in saved])
        if np.isnan(points[1]).any():
            points[1::2] = self._residuals(np.array([0.0 * points[0], problem.linear_term]), points[::2])
            for one, span in zip(saved, problem.spans, strict=True):
                one[:] = points[: len(one), span]
        self._best = points[2:]
        # A caller that starts from a solved point wants a lower tol, for which float32 left too little.
        is_tightening = not self._tracking.is_unfinished and np.array_equal(points[0], problem.start)
        if not is_tightening or self.monitor.is_over(self.deadline, self.seconds_for(problem.start)):
            self.origin = points[:2]
            self.has_stopped = is_tightening

    def _residuals(self, known: Matrix, betas: Matrix) -> Matrix:
        problem = self.problem
        changes = (betas - known[0]).T
        return known[1] - np.vstack([problem.scores(span, span, changes[span]) for span in problem.spans]).T

    def checkpoints(self) -> dict[int, Matrix]:
        """Return each problem's present state. The solver is not disturbed."""
        problem = self.problem
        betas = np.array([*self._means.means, self._beta])
        points = np.stack([betas, self._residuals(self._known, betas)], axis=1)
        earlier = self.origin if self._best is None else self._best
        points = points if earlier is None else np.concatenate([earlier[None], points])
        return {
            key: np.vstack([points[-1, :, span], best_mixture(problem.part(span), points[:, :, span])])
            for key, span in zip(self._tracking.keys.tolist(), problem.spans, strict=True)
        }

    def finish(self, found: Solution) -> Solution:
        """Record a solution that the solver returned."""
        tracking = self._tracking
        if self._n_steps or not tracking.is_unfinished:
            point = np.array([found.beta, found.residual])
            for key, span in zip(tracking.keys.tolist(), self.problem.spans, strict=True):
                tracking.checkpoints[key] = point[:, span]
        tracking.running.discard(self)
        self.monitor.mark_done(*tracking.keys.tolist())
        return found

    def best(self) -> Solution:
        """Record where the solver was stopped. Return the best model, with the dual of the last point."""
        problem = self.problem
        tracking = self._tracking
        if self._best is None or self._n_steps:
            tracking.checkpoints.update(self.checkpoints())
        tracking.running.discard(self)
        saved = np.hstack([tracking.checkpoints[key][[0, 1, -2, -1]] for key in tracking.keys.tolist()])
        last = certify(problem, saved[0], saved[1], self._tol)
        found = stopped_at(problem, saved[2], saved[3], self._tol)
        found.figures.dual[:] = last.figures.dual
        is_settled = last.figures.outcome != Outcome.ROUNDING
        variables = np.repeat(is_settled, problem.sizes)
        found.put(is_settled, variables, last.take(is_settled, variables))
        found.figures.n_iter[:] = -(-self._n_steps // len(problem.sizes))
        found.methods.update(self.methods)
        return found


class _Progress:
    """Estimates for the bar, from the residuals that each variable had when the solver last used it."""

    def __init__(self, problem: DualProblem, point: Point, tol: float, unit: float) -> None:
        self._problem = problem
        self._point = problem.point(point.beta.copy(), point.residual.copy())
        self._tol = tol
        self._unit = unit
        self._dual = 0.5 * float(point.beta @ (problem.linear_term + point.residual))
        self._first_violation = 0.0

    def update(self, part: DualProblem, point: Point) -> None:
        assert part.places is not None
        self._dual += point.gain_over(self._point.take(part.places))
        self._point.put(part.places, point)
        if len(part.places) == len(self._point.beta):
            self._dual = 0.5 * float(point.beta @ (part.linear_term + point.residual))
            self._first_violation = max(self._first_violation, violation(point))

    def status(self) -> Status:
        point = self._point
        worst = violation(point)
        gap = gap_at(self._problem, point.beta, point.residual)
        n_support = int(np.count_nonzero(np.bincount(self._problem.rows, point.beta)))
        figures = describe(self._unit * worst, gap, self._dual, n_support)
        return share_of_way(self._first_violation, worst, self._tol), figures


def describe(worst: float, gap: float, dual: float, n_support: int) -> str:
    return f"violation {worst:.2g}, gap {relative(gap, max(abs(dual), abs(dual + gap)))}, {n_support:,} SVs"


def stopped_at(problem: DualProblem, beta: Vector, residual: Vector, tol: Vector) -> Solution:
    """Return the figures of a model that need not be the optimum, under the intercepts that suit it."""
    intercepts = None
    if not problem.is_hard_margin:
        intercepts = np.array(
            [best_intercepts(problem.part(span), residual[span]) for span in problem.spans]
        ).T
    found = certify(problem, beta, residual, tol, intercepts)
    found.figures.outcome[found.figures.outcome == Outcome.ROUNDING] = Outcome.STOPPED
    return found


def _seconds_per_column(problem: DualProblem) -> float:
    rows = np.unique(problem.rows)
    columns = rows[:TIMED_COLUMNS]
    for some in (rows[:n_rows] for n_rows in TIMED_ROWS):
        started = deadlines.now()
        problem.matrix.matvec(some, columns, np.ones(len(columns)))
        seconds = deadlines.now() - started
        if seconds > LONG_ENOUGH:
            break
    return seconds / len(columns) * len(rows) / len(some)
