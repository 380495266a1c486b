"""The tasks whose model is one function: ε-SVR, ν-SVR and the one-class SVM.

Each takes an earlier β for each merged row, which is zero for a cold start, and returns one β for each.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.decomposition.loop import DRIFT_SHARE
from sklearn_foundations._solvers.problem import DualProblem, Solution
from sklearn_foundations._solvers.solve import solve
from sklearn_foundations._solvers.warm_start import WarmStart, with_total
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import KernelTask

#: A score that is computed again may differ by this many times the worst error of its kernel values.
ROUNDINGS = 16.0


@dataclass(frozen=True)
class SVRTask(KernelTask):
    """A row has a variable above zero, for the tube's upper edge, and one below. `nu` replaces `epsilon`."""

    C: float
    epsilon: float = 0.0
    nu: float | None = None
    variables_per_row: ClassVar[int] = 2
    remedy: ClassVar[str] = (
        "lower C. tol is in the units of y, so scale large targets with TransformedTargetRegressor"
    )

    def solve(
        self, rows: TrainingRows, gram: Gram, last: Vector, advance: Callable[..., object]
    ) -> tuple[Solution, float]:
        """Return the solution, and the tube's ε."""
        targets, bounds, zeros = rows.classes[rows.labels], self.C * rows.weights, np.zeros(len(last))
        above, below = np.maximum(last, 0.0), np.maximum(-last, 0.0)
        problem = DualProblem(
            matrix=gram.matrix,
            rows=np.tile(gram.rows, 2),
            diagonal=np.tile(gram.diagonal, 2),
            linear_term=np.append(targets - self.epsilon, targets + self.epsilon),
            lower=np.append(zeros, -bounds),
            upper=np.append(bounds, zeros),
            groups=np.repeat(np.array([0, self.nu is not None], dtype=np.int8), len(last)),
            start=np.append(zeros, zeros),
            shares_rows=True,
        )
        if self.nu is None:
            warm = WarmStart(np.append(above, -below)) if last.any() else None
            found, epsilon = solve(problem, self.settings, warm, advance), self.epsilon
        else:
            # From a cold start both sides fill the same rows, which cancel and so cost no kernel values.
            above, below = (with_total(side, bounds, 0.5 * self.nu * bounds.sum()) for side in (above, below))
            found = solve(replace(problem, start=np.append(above, -below)), self.settings, None, advance)
            epsilon = max(0.5 * float(found.intercepts[0] - found.intercepts[1]), 0.0)
        beta = found.beta.reshape(2, -1).sum(axis=0)
        return replace(found, beta=beta, intercepts=found.intercepts.mean(keepdims=True)), epsilon


@dataclass(frozen=True)
class OneClassTask(KernelTask):
    """Minimise ½‖w‖² with 0 ≤ β ≤ weight, and Σβ = ν times the total weight."""

    nu: float
    may_shift: ClassVar[bool] = False
    remedy: ClassVar[str] = "use a kernel whose values are smaller"

    def solve(self, rows: TrainingRows, gram: Gram, last: Vector, advance: Callable[..., object]) -> Solution:
        weights, zeros = rows.weights, np.zeros(len(last))
        total = self.nu * float(weights.sum())
        # A bound far above the total can never hold, and would only cost the solver its sense of scale.
        bounds, unit = np.minimum(weights, 2.0 * total), min(total, 1.0)
        start = with_total(np.maximum(last, 0.0), bounds, total)
        problem = DualProblem(
            gram.matrix, gram.rows, gram.diagonal, zeros, zeros, bounds, zeros.astype(np.int8), start
        )
        found = solve(problem, replace(self.settings, tol=unit * self.settings.tol), None, advance)
        scores = -found.residual
        offset = self._offset(gram, found.beta, scores, weights, unit)
        primal = 0.5 * found.squared_norm - total * offset + float(weights @ np.maximum(offset - scores, 0.0))
        return replace(found, intercepts=np.array([-offset]), primal=primal, violation=found.violation / unit)

    def _offset(self, gram: Gram, beta: Vector, scores: Vector, weights: Vector, unit: float) -> float:
        """Only rows at their bound may lie below it. Those weigh at most ν, however loose `tol` is."""
        if not (is_below_bound := beta < weights).any():
            return float(scores.max())
        lengths = np.sqrt(np.abs(gram.diagonal))
        rounding = ROUNDINGS * gram.matrix.traits.precision * lengths.max() * float(beta @ lengths)
        return (
            float(scores[is_below_bound].min()) - rounding - DRIFT_SHARE * unit * min(self.settings.tol, 1e-3)
        )
