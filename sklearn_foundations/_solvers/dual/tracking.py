"""Following a solver from outside, so that it can be stopped at any step, and resumed.

While a solver runs, its residuals may be in float32, or out of date for the variables that it has set aside.
But β is always feasible. So only β is copied, and stopping takes one product with K, in float64.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sklearn_foundations._core import deadlines
from sklearn_foundations._core.deadlines import NEVER, Deadline
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget, Outcome
from sklearn_foundations._solvers.dual.best_model import RunningMeans, best_mixture, stopped_at
from sklearn_foundations._solvers.dual.optimality import certify, loose_gap_for
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Solution
from sklearn_foundations._solvers.dual.status import Estimates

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


class Checkpoint(NamedTuple):
    """Where one problem stands. Each point is a β above its residual."""

    last: Matrix
    best: Matrix
    is_finished: bool
    #: Whether the residuals are to be computed again, since the kernel may have changed.
    is_stale: bool = False


@dataclass(frozen=True)
class Tracking:
    """What a fit knows of its problems. A copy by `of` serves some of them, and shares that knowledge."""

    monitor: Monitor = field(default_factory=Monitor)
    #: By key.
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    #: Whether the problems start from an earlier model, which must not be lost for lack of time.
    is_warm: bool = False
    #: One for each problem of a batch, and the end of the batch's share of the time.
    keys: Indices = field(default_factory=lambda: np.zeros(1, np.intp))
    deadline: Deadline = NEVER
    running: set["Tracker"] = field(default_factory=set)

    def of(self, keys: Indices, deadline: Deadline = NEVER) -> "Tracking":
        return replace(self, keys=keys, deadline=min(deadline, self.deadline))

    @property
    def is_unfinished(self) -> bool:
        """Whether some problem of the batch has a point to go on from."""
        return not all(one.is_finished for one in self.saved)

    @property
    def saved(self) -> list[Checkpoint]:
        return [self.checkpoints[key] for key in self.keys.tolist() if key in self.checkpoints]

    def save(self, checkpoints: Iterable[Checkpoint]) -> None:
        self.checkpoints.update(zip(self.keys.tolist(), checkpoints, strict=True))

    def halted(self) -> "Tracking":
        """Return a copy under which a solver takes no step, and so returns the best model so far."""
        halted = Tracking(Monitor(is_resumable=True, is_halted=True), dict(self.checkpoints), self.is_warm)
        for tracker in self.running:
            halted.of(tracker.keys).save(tracker.checkpoints())
        return halted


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
        self.keys = tracking.keys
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
        self._estimates = Estimates(problem, point, self._tol[0] / unit, unit) if is_shown else None
        self._tracking.running.add(self)
        return replace(problem, places=np.arange(len(self._beta)))

    def count(self, n_steps: int = 1) -> None:
        self._n_steps += n_steps
        super().count(n_steps)

    def observe(self, part: DualProblem, point: Point, may_stop: bool = True) -> None:
        self._beta[part.places] = self._unit * point.beta
        if self._estimates:
            self._estimates.update(part, point)
        if self._n_steps > self._n_reported:
            self._n_reported = self._n_steps
            self._means.add(self._beta)
            self._reserve = SEVERAL_COLUMNS * self.seconds_for(self._beta - self._known[0])
            status = self._estimates.status if self._estimates else lambda: (0.0, "")
            self.monitor.report(status, int(self.keys[0]))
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
        tracking = self._tracking
        if len(tracking.saved) < len(problem.sizes):
            return
        if tracking.saved[0].is_stale:
            tracking.save(
                [
                    _recomputed(problem.part(span), one)
                    for span, one in zip(problem.spans, tracking.saved, strict=True)
                ]
            )
        last, self._best = _joined(tracking.saved)
        # A caller that starts from a solved point wants a lower tol, for which float32 left too little.
        is_tightening = not tracking.is_unfinished and np.array_equal(last[0], problem.start)
        if not is_tightening or self.monitor.is_over(self.deadline, self.seconds_for(problem.start)):
            self.origin = last
            self.has_stopped = is_tightening

    def checkpoints(self) -> list[Checkpoint]:
        """Return each problem's present state. The solver is not disturbed."""
        earlier = self.origin if self._best is None else self._best
        betas = np.array([*self._means.means, self._beta])
        known_beta, known_residual = self._known
        found = []
        for span in self.problem.spans:
            scores = self.problem.scores(span, span, (betas[:, span] - known_beta[span]).T)
            points = np.stack([betas[:, span], known_residual[span] - scores.T], axis=1)
            points = points if earlier is None else np.concatenate([earlier[None, :, span], points])
            found.append(Checkpoint(points[-1].copy(), best_mixture(self.problem.part(span), points), False))
        return found

    def finish(self, found: Solution) -> Solution:
        """Record a solution that the solver returned."""
        tracking = self._tracking
        # A stopped point's residuals are all exact, so it is kept for a caller that goes on to a lower tol.
        if self._n_steps or not tracking.is_unfinished:
            point = np.array([found.beta, found.residual])
            tracking.save(Checkpoint(point[:, span], point[:, span], True) for span in self.problem.spans)
        tracking.running.discard(self)
        self.monitor.mark_done(*self.keys.tolist())
        return found

    def best(self) -> Solution:
        """Record where the solver was stopped. Return the best model, with the dual of the last point."""
        problem = self.problem
        tracking = self._tracking
        if self._best is None or self._n_steps:
            tracking.save(self.checkpoints())
        tracking.running.discard(self)
        last_point, best_point = _joined(tracking.saved)
        last = certify(problem, last_point[0], last_point[1], self._tol)
        found = stopped_at(problem, best_point[0], best_point[1])
        found.figures.dual[:] = last.figures.dual
        figures = last.figures
        is_tight = figures.primal - figures.dual <= loose_gap_for(self._tol) * np.abs(figures.dual)
        is_tight |= [one.is_finished for one in tracking.saved]
        is_settled = (figures.outcome == Outcome.UNBOUNDED) | (
            (figures.outcome == Outcome.CONVERGED) & is_tight
        )
        variables = np.repeat(is_settled, problem.sizes)
        found.put(is_settled, variables, last.take(is_settled, variables))
        found.figures.n_iter[:] = -(-self._n_steps // len(problem.sizes))
        found.methods.update(self.methods)
        return found


def _joined(checkpoints: list[Checkpoint]) -> tuple[Matrix, Matrix]:
    """Return the last point of a batch, and its best."""
    return np.hstack([one.last for one in checkpoints]), np.hstack([one.best for one in checkpoints])


def _recomputed(problem: DualProblem, checkpoint: Checkpoint) -> Checkpoint:
    last, best = (
        np.array([beta, problem.residual(beta)]) for beta in (checkpoint.last[0], checkpoint.best[0])
    )
    return Checkpoint(last, best, checkpoint.is_finished)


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
