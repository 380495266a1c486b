"""The classifiers' tasks: from parameters and rows to each pair's dual problem, and its solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Samples, Vector
from sklearn_foundations._inputs.labels import ClassWeight
from sklearn_foundations._inputs.parameters import check_choice, check_flags, check_positive
from sklearn_foundations._inputs.training import TrainingRows, training_rows
from sklearn_foundations._plan.dual import hard_margin_samples
from sklearn_foundations._plan.plan import Settings, Sizes
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.problem import DualProblem, Solution
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._hard_margin import inseparable, refuse_contradictions
from sklearn_foundations.svm._kernel_task import KernelTask, shared_parameters
from sklearn_foundations.svm._layout import classifier_attributes
from sklearn_foundations.svm._one_vs_one import Classes, Variables, all_pairs
from sklearn_foundations.svm._warm_starts import from_pairs

#: So many classes make eight million pairs, each with a problem of its own.
MOST_PAIRED_CLASSES = 4000
#: A trial of a hard margin on a few rows needs only to show an overlap.
TRIAL = Settings(tol=0.1, max_iter=200, needs_every_residual=True)


def wants_probability(model: Any) -> bool:
    """ "deprecated" is the default of ``SVC``."""
    return not isinstance(model.probability, str) and bool(model.probability)


def check_classifier(model: Any) -> None:
    check_choice(model.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
    is_default = isinstance(model.probability, str) and model.probability == "deprecated"
    check_flags(model, "break_ties")
    if not is_default:
        check_flags(model, "probability")


@dataclass(frozen=True)
class Batch:
    """Some pairs of classes that are solved in one call."""

    #: Their places among all pairs.
    pairs: Indices
    variables: Variables
    #: For each variable, its row's weight.
    weights: Vector

    @property
    def places(self) -> tuple[Indices, Indices]:
        """The variables' slots and rows."""
        return self.variables.slots, self.variables.rows

    def problem(self, gram: Gram, costs: Vector) -> DualProblem:
        """State each pair's dual for β = αy, with its own C: p = y, 0 ≤ α ≤ C · weight, and Σβ = 0."""
        variables = self.variables
        bounds = np.repeat(costs, np.diff(variables.ends)) * self.weights
        return gram.problem(
            variables.rows,
            linear_term=np.where(variables.is_positive, 1.0, -1.0),
            lower=np.where(variables.is_positive, 0.0, -bounds),
            upper=np.where(variables.is_positive, bounds, 0.0),
            ends=variables.ends,
            is_hard_margin=bool(np.isinf(bounds).any()),
        )


@dataclass(frozen=True)
class PairsTask(KernelTask, ABC):
    class_weight: ClassWeight

    def training_rows(
        self, X: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None = None, is_shared: bool = False
    ) -> TrainingRows:
        samples = self.checked(X, is_shared)
        rows = training_rows(samples, y, sample_weight, self.name, self.can_merge, MOST_PAIRED_CLASSES)
        return self.within_limits(rows).weighted(self.class_weight, self.name)

    def attributes(self, rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
        return classifier_attributes(rows, gram, solution)

    def start_from(self, model: Any, rows: TrainingRows, kernel: Kernel) -> WarmStart | None:
        return from_pairs(model, rows, kernel) if model.classes_.tolist() == rows.classes.tolist() else None

    def sizes(self, rows: TrainingRows) -> Sizes:
        largest = int(np.sort(np.bincount(rows.labels))[-2:].sum())
        return Sizes(len(rows.labels), largest, n_problems=len(all_pairs(len(rows.classes))))

    def solve(self, rows: TrainingRows, gram: Gram, start: WarmStart | None, tracking: Tracking) -> Solution:
        n_classes = len(rows.classes)
        pairs = all_pairs(n_classes)
        found = Solution.blank((n_classes - 1, len(rows.labels)), len(pairs))
        figures = found.figures
        has_first, has_second = (np.bincount(rows.labels, rows.loss_weights, n_classes)[pairs] > 0).T
        # A class without weight loses everywhere: w = 0 and b = ±1 is optimal, at no cost.
        figures.intercept[:] = 1.0 * has_first - has_second
        figures.outcome[:] = Outcome.CONVERGED

        def solve_batch(batch: Batch, tracking: Tracking) -> bool:
            # An inseparable pair settles the fit. Earlier ones still run, so that the first is the one named.
            if self.is_hard_margin and Outcome.UNBOUNDED in figures.outcome[: batch.pairs[0]]:
                return True
            solution = self._solve(gram, batch, start and start.part(batch.places), tracking)
            solution.figures.n_iter[:] += figures.n_iter[batch.pairs]
            found.put(batch.pairs, batch.places, solution)
            return Outcome.STOPPED not in solution.figures.outcome or not tracking.is_unfinished

        chosen = np.flatnonzero(has_first & has_second)
        # Only this process can watch a solver, or stop at the first pair that has no margin.
        if gram.on_workers and len(chosen) > 2 and not (tracking.monitor.is_watching or self.is_hard_margin):
            batches = [batch() for batch in self._batches(rows, gram, chosen)]
            pieces = [(batch, None, Tracking()) for batch in batches]
            for batch, solution in zip(batches, gram.on_workers(self._solve, pieces), strict=True):
                found.put(batch.pairs, batch.places, solution)
            return found
        tracking.monitor.expect(len(pairs))
        self.in_batches(rows, gram, chosen, solve_batch, tracking)
        return found

    def in_batches(
        self,
        rows: TrainingRows,
        gram: Gram,
        pairs: Indices,
        work: Callable[[Batch, Tracking], bool],
        tracking: Tracking,
    ) -> None:
        """Share some pairs out among the threads. `work` says whether it has finished its batch."""
        batches = self._batches(rows, gram, pairs)

        def run(position: int, deadline: Deadline) -> bool:
            batch = batches[position]()
            return work(batch, tracking.of(batch.pairs, deadline))

        tracking.monitor.share_time(run, len(batches), gram.matrix.workers, gram.plan.batches_at_once)

    def _batches(self, rows: TrainingRows, gram: Gram, pairs: Indices) -> list[Callable[[], Batch]]:
        """Each is built when it is needed, since all together hold a variable for each row and class."""
        n_classes = len(rows.classes)
        weights = rows.loss_weights
        classes = Classes(rows.labels, weights > 0.0, n_classes)

        def batch_of(own: Indices) -> Batch:
            variables = classes.variables(all_pairs(n_classes)[own])
            return Batch(own, variables, weights[variables.rows])

        size = gram.plan.batch_size if self._is_bounded(weights) else 1
        return [partial(batch_of, pairs[span]) for span in spans(len(pairs), size)]

    @property
    def is_hard_margin(self) -> bool:
        return False

    def _is_bounded(self, weights: Vector) -> bool:
        return True

    @abstractmethod
    def _solve(self, gram: Gram, batch: Batch, start: WarmStart | None, tracking: Tracking) -> Solution:
        """Return solutions in the units of the C-SVC, whose margins lie at ±1."""


@dataclass(frozen=True)
class SVCTask(PairsTask):
    C: float

    @classmethod
    def of(cls, model: Any) -> "SVCTask":
        """Check every parameter of a ``KernelSVC``."""
        check_positive(model.C, "C", allow_infinity=True)
        check_classifier(model)
        return cls(*shared_parameters(model), model.class_weight, float(model.C))

    @property
    def is_hard_margin(self) -> bool:
        return bool(np.isinf(self.C))

    def require_feasible(self, rows: TrainingRows) -> None:
        if self.is_hard_margin and self.can_merge:
            refuse_contradictions(rows)

    def solve(self, rows: TrainingRows, gram: Gram, start: WarmStart | None, tracking: Tracking) -> Solution:
        found = super().solve(rows, gram, start, tracking)
        is_unbounded = found.figures.outcome == Outcome.UNBOUNDED
        if is_unbounded.any():
            reason = f"they overlap under the kernel {gram.kernel!r}, or all but touch"
            raise inseparable(rows, all_pairs(len(rows.classes))[is_unbounded.argmax()], reason)
        return found

    def _is_bounded(self, weights: Vector) -> bool:
        return bool(np.isfinite(self.C * weights.max()))

    def _solve(self, gram: Gram, batch: Batch, start: WarmStart | None, tracking: Tracking) -> Solution:
        problem = batch.problem(gram, np.full(len(batch.pairs), self.C))
        if problem.is_hard_margin and _has_overlap(gram, problem):
            found = Solution.blank(problem.start.shape, 1)
            found.figures.outcome[:] = Outcome.UNBOUNDED
            return found
        found = solve(problem, gram.plan, self.settings.tol, self.settings.max_iter, start, tracking)
        found.figures.parameter[:] = self.C
        return found


def is_unbounded_on(gram: Gram, problem: DualProblem, some: Indices, tol: float) -> bool:
    """Try a hard margin on some of the variables. If those cannot meet it, nor can all."""
    plan = gram.replanned(Sizes(len(gram.rows), len(some)), TRIAL).plan
    return solve(problem.part(some), plan, tol, TRIAL.max_iter).figures.outcome[0] == Outcome.UNBOUNDED


def _has_overlap(gram: Gram, problem: DualProblem) -> bool:
    sides = np.flatnonzero(problem.linear_term > 0.0), np.flatnonzero(problem.linear_term < 0.0)
    for size in hard_margin_samples(len(problem.rows)):
        some = np.concatenate([side[:: -(-len(side) // size)] for side in sides])
        if is_unbounded_on(gram, problem, some, TRIAL.tol):
            return True
    return False
