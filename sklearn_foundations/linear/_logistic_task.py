"""From a table and its labels to a logistic solver, and what to say about how that ended."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.progress import Status, relative, share_of_way
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._inputs.monitoring import out_of_time
from sklearn_foundations._inputs.storage import require_moderate_columns
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._plan.kernelised import (
    MOST_FEATURES,
    most_quick_features,
    preconditioner_sizes,
)
from sklearn_foundations._plan.primal import LassoPlan, LogisticPlan, logistic_plan
from sklearn_foundations._solvers.kernelised import descent as kernel_descent
from sklearn_foundations._solvers.kernelised.cross_entropy import KernelCrossEntropy
from sklearn_foundations._solvers.kernelised.design import KernelDesign
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy, losses_and_errors
from sklearn_foundations._solvers.primal.descent import gradient_descent, quasi_newton
from sklearn_foundations._solvers.primal.logistic_dual import dual_bound
from sklearn_foundations._solvers.primal.logistic_l1 import minimise_with_l1
from sklearn_foundations._solvers.primal.sgd import GREATEST_SGD_SLOPE, Experience, sgd
from sklearn_foundations._solvers.primal.stopping import Descent, Iterate, Standardised, error_shares, follow
from sklearn_foundations._solvers.primal.visits import RandomDraws
from sklearn_foundations.linear._base import Examples, generator_from, n_scores_for
from sklearn_foundations.linear._feature_space import FeatureSpace
from sklearn_foundations.linear._gram_space import GramSpace
from sklearn_foundations.linear._paths import PathRecorder
from sklearn_foundations.svm._certificate import Certificate

#: Newton's method holds a square matrix with a row for each weight.
MAX_WEIGHTS_FOR_NEWTON = 15_000
#: Noise may leave SGD's loss a little above that of w = 0, but not by this factor.
WORSE_THAN_ZERO = 1.1
DIVERGENCE = (
    "The loss rose instead of falling: the descent diverges at this learning rate. Lower learning_rate, "
    "or scale the features."
)
SEPARATION = (
    "The classes are linearly separable, wholly or in part, so without a penalty the loss has no minimum and "
    "the weights would grow for ever. Use a finite C."
)


@dataclass(frozen=True)
class LogisticTask:
    C: float
    l1_ratio: float
    solver: str
    rate: float | None
    max_iter: int
    tol: float
    is_cyclic: bool
    x0: float
    random_state: Any

    def needs_merging(self, rows: TrainingRows, has_kernel: bool) -> bool:
        """Newton and gradient descent take the same steps for weights as for repeats without it."""
        if self.solver == "sgd":
            return not self.is_cyclic
        if has_kernel or self.l1_ratio > 0.0:
            return True
        weights = rows.weights[rows.merged_row] * rows.shares
        plan = self._plan(DesignMatrix(rows.samples), weights, n_scores_for(len(rows.classes)))
        return self.solver != "gd" and plan.needs_merging

    def features_for(self, space: GramSpace) -> FeatureSpace:
        """Return exact features if they are few, or if the penalty is too faint for the Gram matrix."""
        n_rows = len(space.rows)
        is_faint = space.faint_penalty >= 1.0 / self.C
        return (
            space.features(min(n_rows, MOST_FEATURES) if is_faint else most_quick_features(n_rows)) or space
        )

    def fit(
        self,
        space: FeatureSpace,
        examples: Examples,
        start: Matrix,
        experience: Experience,
        path: PathRecorder,
        monitor: Monitor,
        snapshot: Callable[[Matrix], Any],
    ) -> tuple[Descent, dict[str, Any]]:
        """Minimise from the better of `start` and zero. Return the verdict too, and warn if that is bad."""
        slopes = []

        def status(iterate: Iterate) -> Status:
            slopes.append(iterate.slope)
            greatest = max([slope for slope in slopes if math.isfinite(slope)], default=0.0)
            done = max(share_of_way(greatest, iterate.slope, self.tol), monitor.n_steps / self.max_iter)
            gradient = f", gradient {iterate.slope:.2g}" if math.isfinite(iterate.slope) else ""
            return done, f"{monitor.n_steps:,} iterations, loss {iterate.loss:.6g}{gradient}"

        def record(iterate: Iterate) -> None:
            if path.kept:
                path.append(iterate.user_weights)
            monitor.count()
            monitor.snapshot = lambda: snapshot(iterate.user_weights)
            monitor.report(partial(status, iterate))

        with self._design(space, start.size) as design:
            objective = self._objective(design, examples, len(start), experience)
            if self.solver != "sgd" and isinstance(design, DesignMatrix):
                require_moderate_columns(design.table, objective.moments[1, :-1])
            weights = design.from_user(start)
            if not objective.is_better_than_zero(weights):
                weights.fill(0.0)
            start = design.to_user(weights)
            path.append(start)
            iterates = self._iterates(objective, examples, start, experience, monitor.deadline)
            descent = follow(iterates, self.max_iter, self.tol, record, monitor)
            converged = not descent.stopped and self._check_convergence(descent, objective)
            verdict: dict[str, Any] = {"converged_": converged}
            proof: tuple[float, ...] = ()
            if objective.penalty > 0.0:
                verdict["certificate_"] = found = self._certificate(objective, descent.last, converged)
                proof = found.gap, found.primal
            if descent.stopped and not monitor.is_halted:
                warnings.warn(out_of_time("LogisticClassifier", *proof), stacklevel=3)
            monitor.conclude(lambda: status(descent.last)[1] + (f", gap {relative(*proof)}" if proof else ""))
            return descent, verdict

    def dual_solution(self, examples: Examples, weights: Matrix) -> Matrix:
        """Return the β that go with these optimal weights: C · weight · (label − probability)."""
        scores = weights[:, :-1] @ examples.table.T + weights[:, -1:]
        return self.C * examples.loss_weights * losses_and_errors(scores, examples.targets)[1]

    @contextmanager
    def _design(self, space: FeatureSpace, n_weights: int) -> Iterator[Any]:
        if isinstance(space, GramSpace):
            try:
                with space.design(self.x0) as on_gram:
                    yield on_gram
            except np.linalg.LinAlgError as error:
                raise space.indefinite() from error
            return
        if self.solver == "newton" and n_weights > MAX_WEIGHTS_FOR_NEWTON:
            raise ValueError(
                f"solver='newton' holds a square matrix of all weights, and takes at most "
                f"{MAX_WEIGHTS_FOR_NEWTON:,}; this model has {n_weights:,}. Use solver='lbfgs'."
            )
        with borrow_blas_threads() as workers:
            design = DesignMatrix(space.table, workers, self.x0)
            # The automatic rates of the textbook's methods depend on the width, so those keep every column.
            yield design if self.solver in ("gd", "sgd") else design.without_empty_columns()

    def _certificate(self, objective: CrossEntropy, last: Iterate, converged: bool) -> Certificate:
        """Its objective is E times CN, which is ``LogisticRegression``'s."""
        objective = replace(objective, design=last.design)
        primal = last.loss / objective.penalty
        last = _with_slope(objective, last)
        with np.errstate(over="ignore", invalid="ignore"):
            dual = dual_bound(objective, last, self.l1_ratio) / objective.penalty
        return Certificate(primal, dual, max(primal - dual, 0.0), last.slope, converged)

    def one_pass(self, examples: Examples, start: Matrix, experience: Experience) -> Iterate:
        """Take a step of SGD on each row in turn. If that overflows, stay at the start."""
        design = DesignMatrix(examples.table, x0=self.x0)
        objective = self._objective(design, examples, len(start), experience)
        reached = next(sgd(objective, start, self.rate, experience, examples.loss_weights, draws=None))
        # A pass should leave its own batch no worse than before, or else not far worse than w = 0 does.
        if reached.loss <= 2.0 * math.log(objective.n_classes):
            return reached
        before = Iterate(design, start, objective.at(start).loss)
        if not reached.loss <= 2.0 * before.loss:
            warnings.warn(DIVERGENCE, ConvergenceWarning, stacklevel=3)
        return reached if math.isfinite(reached.loss) else before

    def _objective(
        self, design: Any, examples: Examples, n_scores: int, experience: Experience
    ) -> CrossEntropy:
        """Return the objective on these rows, and add them to the `experience`."""
        total = float(examples.loss_weights.sum())
        penalty = 1.0 / (self.C * (experience.weight + total or 1.0))
        shares = examples.loss_weights / (total or 1.0)
        kind = KernelCrossEntropy if isinstance(design, KernelDesign) else CrossEntropy
        objective = kind(design, examples.targets, max(n_scores, 2), shares, penalty)
        experience.add(objective, total)
        return objective

    def _plan(self, design: DesignMatrix, sample_weights: Vector, n_scores: int) -> LogisticPlan:
        if self.solver == "auto":
            return logistic_plan(design, sample_weights, n_scores, self.max_iter, math.isfinite(self.C))
        return LogisticPlan(1 if self.solver == "newton" else math.inf)

    def _iterates(
        self,
        objective: CrossEntropy,
        examples: Examples,
        start: Matrix,
        experience: Experience,
        deadline: Deadline,
    ) -> Iterator[Iterate]:
        if self.solver == "sgd":
            rng = generator_from(self.random_state)
            # A fit that goes on from another must not repeat its draws.
            rng.bit_generator.advance(int(experience.n_steps))  # type: ignore[attr-defined]
            draws = None if self.is_cyclic else RandomDraws(examples.loss_weights, rng)
            loss = objective.at(start).loss if start.any() else math.log(objective.n_classes)
            epochs = sgd(objective, start, self.rate, experience, examples.loss_weights, draws)
            return chain([Iterate(objective.design, objective.design.from_user(start), loss)], epochs)
        # SGD that goes on from an optimum must not start at its highest rate.
        experience.n_steps = experience.weight
        if isinstance(objective, KernelCrossEntropy):
            return self._kernel_iterates(objective, start, deadline)
        if self.l1_ratio > 0.0 and objective.penalty > 0.0:
            return minimise_with_l1(objective, start, LassoPlan(), self.l1_ratio)
        if self.solver == "gd":
            return gradient_descent(objective, start, self.rate, self.tol)
        plan = self._plan(objective.design, examples.sample_weights, len(start))
        return quasi_newton(objective, start, plan, self.tol)

    def _kernel_iterates(
        self, objective: KernelCrossEntropy, start: Matrix, deadline: Deadline
    ) -> Iterator[Iterate]:
        if self.solver == "gd":
            return kernel_descent.gradient_descent(objective, start, self.rate, self.tol)
        # Without a penalty, Newton's system is singular.
        if self.solver == "lbfgs" or (self.solver == "auto" and objective.penalty == 0.0):
            return kernel_descent.quasi_newton(objective, start, self.tol)
        sizes = preconditioner_sizes(objective.design.n_rows, len(start), is_remade=True)
        return kernel_descent.newton(objective, start, sizes, self.tol, deadline)

    def _check_convergence(self, descent: Descent, objective: CrossEntropy) -> bool:
        """If the descent has not converged, warn with the cause, unless `tol=0` asked for every step."""
        is_sgd = self.solver == "sgd"
        is_worse = descent.last.loss > WORSE_THAN_ZERO * max(descent.losses[0], math.log(objective.n_classes))
        # At a rate that suits the curvature, every step of gradient descent lowers the loss.
        if descent.overflowed or (is_sgd and is_worse) or (self.solver == "gd" and descent.has_risen):
            warnings.warn(DIVERGENCE, ConvergenceWarning, stacklevel=4)
        elif objective.has_no_minimum(descent.last.user_weights, descent.previous.user_weights):
            warnings.warn(SEPARATION, ConvergenceWarning, stacklevel=4)
        elif descent.settled and not (
            is_sgd and _with_slope(objective, descent.last).slope > GREATEST_SGD_SLOPE
        ):
            return True
        elif self.tol > 0.0:
            way_out = "lower C" if self.solver in ("auto", "newton") else "try another solver"
            warnings.warn(
                f"Logistic regression by {self.solver!r} did not converge in {len(descent.losses) - 1} "
                f"iterations. Scale the features, raise max_iter or tol, or {way_out}.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return False


def _with_slope(objective: CrossEntropy, iterate: Iterate) -> Iterate:
    """On badly scaled features SGD's loss also stops falling, but its slope stays large."""
    if math.isfinite(iterate.slope):
        return iterate
    here = objective.at(iterate.weights)
    if isinstance(objective, KernelCrossEntropy):
        slope = objective.slope(here)
    else:
        slope = Standardised(objective, error_shares(objective, here), far=math.inf).slope(here.gradient)
    return replace(iterate, slope=slope, errors=here.errors)
