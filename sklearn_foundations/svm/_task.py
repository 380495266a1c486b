"""The classifiers' tasks: from parameters and rows to each pair's dual problem, and its solution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Mask, Samples, Vector
from sklearn_foundations._inputs.labels import ClassWeight
from sklearn_foundations._inputs.parameters import check_choice, check_flags, check_positive
from sklearn_foundations._inputs.training import TrainingRows, training_rows
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.batch import Solutions, solve_each
from sklearn_foundations._solvers.dual.problem import DualProblem, Settings
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._hard_margin import inseparable, refuse_contradictions
from sklearn_foundations.svm._kernel_task import KernelTask, shared_parameters
from sklearn_foundations.svm._layout import classifier_attributes
from sklearn_foundations.svm._one_vs_one import Classes, Variables, all_pairs
from sklearn_foundations.svm._warm_starts import from_model

#: So many classes make eight million pairs, each with a problem of its own.
MOST_PAIRED_CLASSES = 4000
#: A trial of a hard margin on a few rows needs only to show an overlap.
TRIAL = Settings(tol=0.1, max_iter=200)


def wants_probability(model: Any) -> bool:
    """ "deprecated" is the default of ``SVC``."""
    return not isinstance(model.probability, str) and bool(model.probability)


def check_classifier(model: Any) -> None:
    check_choice(model.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
    is_default = isinstance(model.probability, str) and model.probability == "deprecated"
    check_flags(model, "break_ties", *["probability"] * (not is_default))


@dataclass(frozen=True)
class Batch:
    """Some pairs of classes that are solved in one call."""

    #: Their places among all pairs.
    pairs: Indices
    variables: Variables
    #: For each variable, its row's weight.
    weights: Vector
    #: The steps of SMO that each may take in that call.
    n_steps: int

    @property
    def places(self) -> tuple[Indices, Indices]:
        """The variables' slots and rows."""
        return self.variables.slots, self.variables.rows

    def problem(self, gram: Gram, costs: Vector) -> DualProblem:
        """State the duals one after another, each with its own C."""
        bounds = np.repeat(costs, np.diff(self.variables.ends)) * self.weights
        return dual_problem(gram, self.variables.rows, self.variables.is_positive, bounds)


@dataclass(frozen=True)
class PairsTask(KernelTask, ABC):
    class_weight: ClassWeight

    def training_rows(
        self, X: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None = None, is_shared: bool = False
    ) -> TrainingRows:
        samples = self.checked(X, is_shared)
        rows = training_rows(samples, y, sample_weight, self.name, self.can_merge, MOST_PAIRED_CLASSES)
        return self.within_limits(rows).weighted(self.class_weight, self.name)

    def attributes(self, rows: TrainingRows, gram: Gram, solutions: Solutions) -> dict[str, Any]:
        return classifier_attributes(rows, gram, solutions)

    def start_from(self, model: Any, rows: TrainingRows) -> WarmStart | None:
        is_alike = model.classes_.tolist() == rows.classes.tolist()
        return from_model(model.support_, model.n_support_, model.dual_coef_, rows) if is_alike else None

    def problem_sizes(self, rows: TrainingRows) -> tuple[int, int]:
        return len(rows.classes) - 1, int(np.sort(np.bincount(rows.labels))[-2:].sum())

    def solve(
        self, rows: TrainingRows, gram: Gram, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        n_classes, weights = len(rows.classes), rows.loss_weights
        pairs, shape = all_pairs(n_classes), (n_classes - 1, len(weights))
        found = Solutions.blank(np.zeros(shape), np.zeros(shape), len(pairs))
        figures, (first, second) = found.figures, (np.bincount(rows.labels, weights, n_classes)[pairs] > 0).T
        # A class without weight loses everywhere: w = 0 and b = ±1 is optimal, at no cost.
        figures.intercept[:], figures.outcome[:] = 1.0 * first - second, Outcome.CONVERGED

        def solve_batch(batch: Batch, advance: Callable[..., object]) -> None:
            # An inseparable pair settles the fit. Earlier ones still run, so that the first is the one named.
            if self.is_hard_margin and Outcome.UNBOUNDED in figures.outcome[: batch.pairs[0]]:
                return
            solved = self._solve(gram, batch, start and start.part(batch.places), advance)
            found.beta[batch.places], found.residual[batch.places] = solved.beta, solved.residual
            found.table[batch.pairs], found.parameters[batch.pairs] = solved.table, solved.parameters
            found.methods.update(solved.methods)

        self.in_batches(rows, gram, np.flatnonzero(first & second), solve_batch, advance)
        return found

    def in_batches(
        self,
        rows: TrainingRows,
        gram: Gram,
        pairs: Indices,
        work: Callable[[Batch, Callable[..., object]], None],
        advance: Callable[..., object],
        n_fits: int = 1,
    ) -> None:
        """Share some pairs out among the threads. `work` solves `n_fits` problems for each."""
        n_classes, weights, workers = len(rows.classes), rows.loss_weights, gram.matrix.workers
        classes, size = Classes(rows.labels, weights > 0.0, n_classes), self.problem_sizes(rows)[1]
        n_steps = strategy.batch_steps(n_fits * len(pairs), size, gram.matrix.traits, self.settings)

        def on_iteration(count: int = 1) -> None:
            workers.stop_if_abandoned()
            advance(count)

        def run(span: slice) -> None:
            variables = classes.variables(all_pairs(n_classes)[pairs[span]])
            work(Batch(pairs[span], variables, weights[variables.rows], n_steps), on_iteration)

        batches = spans(len(pairs), strategy.batch_size(size) if n_steps and self._is_bounded(weights) else 1)
        workers.run(run, batches, strategy.problems_at_once(size, gram.matrix.traits, self.settings))

    @property
    def is_hard_margin(self) -> bool:
        return False

    def _is_bounded(self, weights: Vector) -> bool:
        return True

    @abstractmethod
    def _solve(
        self, gram: Gram, batch: Batch, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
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

    def greatest_bound(self) -> float:
        return self.C

    def solve(
        self, rows: TrainingRows, gram: Gram, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        found = super().solve(rows, gram, start, advance)
        if (is_unbounded := found.figures.outcome == Outcome.UNBOUNDED).any():
            reason = f"they overlap under the kernel {gram.kernel!r}, or all but touch"
            raise inseparable(rows, all_pairs(len(rows.classes))[is_unbounded.argmax()], reason)
        return found

    def _is_bounded(self, weights: Vector) -> bool:
        return bool(np.isfinite(self.C * weights.max()))

    def _solve(
        self, gram: Gram, batch: Batch, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        variables, costs = batch.variables, np.full(len(batch.pairs), self.C)
        problem = batch.problem(gram, costs)
        if problem.is_hard_margin and _has_overlap(gram, variables):
            found = Solutions.blank(problem.start, problem.linear_term, 1)
            found.figures.outcome[:] = Outcome.UNBOUNDED
            return found
        found = solve_each(problem, variables.ends, self.settings, batch.n_steps, start, advance)
        found.parameters[:] = costs
        return found


def dual_problem(gram: Gram, members: Indices, is_positive: Mask, bounds: Vector) -> DualProblem:
    """State the dual for β = αy: p = y, 0 ≤ α ≤ `bounds`, and Σβ = 0."""
    return DualProblem(
        matrix=gram.matrix,
        rows=gram.rows[members],
        diagonal=gram.diagonal[members],
        linear_term=np.where(is_positive, 1.0, -1.0),
        lower=np.where(is_positive, 0.0, -bounds),
        upper=np.where(is_positive, bounds, 0.0),
        groups=np.zeros(len(members), dtype=np.int8),
        start=np.zeros(len(members)),
        is_hard_margin=bool(np.isinf(bounds).any()),
    )


def _has_overlap(gram: Gram, pair: Variables) -> bool:
    """If some rows cannot be separated, nor can all."""
    sides = np.flatnonzero(pair.is_positive), np.flatnonzero(~pair.is_positive)
    for size in strategy.hard_margin_samples(len(pair.rows)):
        some = np.concatenate([side[:: -(-len(side) // size)] for side in sides])
        problem = dual_problem(gram, pair.rows[some], pair.is_positive[some], np.full(len(some), np.inf))
        if solve(problem, TRIAL).outcome is Outcome.UNBOUNDED:
            return True
    return False
