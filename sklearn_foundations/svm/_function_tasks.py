"""What the tasks whose model is one function share, and that of the one-class SVM."""

from abc import ABC
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.types import Samples, Vector
from sklearn_foundations._inputs.labels import as_single_target
from sklearn_foundations._inputs.parameters import check_share
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.training import TrainingRows, rows_with_targets
from sklearn_foundations._plan.plan import Sizes
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.problem import Solution
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart, with_total
from sklearn_foundations._solvers.dual.working_sets import DRIFT_SHARE
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import KernelTask, shared_parameters
from sklearn_foundations.svm._layout import function_attributes
from sklearn_foundations.svm._warm_starts import from_function

#: A score that is computed again may differ by this many times the worst error of its kernel values.
ROUNDINGS = 16.0


@dataclass(frozen=True)
class FunctionTask(KernelTask, ABC):
    def training_rows(
        self, X: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None = None, is_shared: bool = False
    ) -> TrainingRows:
        samples = self.checked(X, is_shared)
        targets = self._targets(y, count(samples))
        return self.within_limits(rows_with_targets(samples, targets, sample_weight, self.can_merge))

    def attributes(self, rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
        return function_attributes(rows, gram, solution)

    def start_from(self, model: Any, rows: TrainingRows, kernel: Kernel) -> WarmStart:
        return from_function(model, rows, kernel)

    def _targets(self, y: ArrayLike | None, n_rows: int) -> Vector:
        return as_single_target(y, n_rows, self.name)


@dataclass(frozen=True)
class OneClassTask(FunctionTask):
    """Minimise ½‖w‖² with 0 ≤ β ≤ weight, and Σβ = ν times the total weight."""

    nu: float
    may_shift: ClassVar[bool] = False
    remedy: ClassVar[str] = "use a kernel whose values are smaller"

    @classmethod
    def of(cls, model: Any) -> "OneClassTask":
        check_share(model.nu, "nu")
        return cls(*shared_parameters(model), float(model.nu))

    def attributes(self, rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
        return super().attributes(rows, gram, solution) | {"offset_": -solution.figures.intercept}

    def cautions(self, gram: Gram, solution: Solution) -> list[Warning]:
        found = super().cautions(gram, solution)
        has_margin = solution.figures.intercept[0] < 0.0
        if found or has_margin or not gram.is_mercer:
            return found
        message = (
            f"{self.name} found w = 0, so its predictions mean nothing: under this kernel the rows surround "
            "the origin. Do not centre the features, or use kernel='rbf'."
        )
        return [ConvergenceWarning(message)]

    def sizes(self, rows: TrainingRows) -> Sizes:
        return Sizes(len(rows.labels), len(rows.labels), has_zero_sum=False)

    def _targets(self, y: ArrayLike | None, n_rows: int) -> Vector:
        return np.zeros(n_rows)

    def solve(self, rows: TrainingRows, gram: Gram, start: WarmStart | None, tracking: Tracking) -> Solution:
        weights = rows.weights
        zeros = np.zeros(len(weights))
        total = self.nu * float(weights.sum())
        # A bound far above the total can never hold, and would only cost the solver its sense of scale.
        bounds = np.minimum(weights, 2.0 * total)
        # Where all scores are far below 1, tol is relative to the greatest that there can be.
        unit = min(total, 1.0) * min(float(np.abs(gram.diagonal).max()) or 1.0, 1.0)
        first = with_total(np.maximum(start.beta[0], 0.0) if start else zeros, bounds, total)
        problem = gram.problem(np.arange(len(weights)), zeros, zeros, bounds, start=first)
        found = solve(problem, gram.plan, unit * self.settings.tol, self.settings.max_iter, None, tracking)
        scores = -found.residual
        figures = found.figures
        is_stopped = figures.outcome[0] == Outcome.STOPPED
        offset = (
            -figures.intercept[0] if is_stopped else self._offset(gram, found.beta, scores, weights, unit)
        )
        figures.intercept[:] = -offset
        figures.primal[:] = (
            0.5 * figures.squared_norm - total * offset + weights @ np.maximum(offset - scores, 0.0)
        )
        figures.violation[:] /= unit
        return replace(found, beta=found.beta[None])

    def _offset(self, gram: Gram, beta: Vector, scores: Vector, weights: Vector, unit: float) -> float:
        """Only rows at their bound may lie below it. Those weigh at most ν, however loose `tol` is."""
        is_below_bound = beta < weights
        if not is_below_bound.any():
            return float(scores.max())
        lengths = np.sqrt(np.abs(gram.diagonal))
        rounding = ROUNDINGS * gram.matrix.precision * lengths.max() * float(beta @ lengths)
        return (
            float(scores[is_below_bound].min()) - rounding - DRIFT_SHARE * unit * min(self.settings.tol, 1e-3)
        )
