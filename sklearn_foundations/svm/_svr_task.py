"""The task of ε-SVR and ν-SVR."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar

import numpy as np

from sklearn_foundations._inputs.parameters import check_finite, check_positive, check_share
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.batch import Solutions
from sklearn_foundations._solvers.dual.problem import DualProblem, Settings
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.warm_start import WarmStart, with_total
from sklearn_foundations.svm._function_tasks import FunctionTask
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import shared_parameters
from sklearn_foundations.svm._task import TRIAL


@dataclass(frozen=True)
class SVRTask(FunctionTask):
    """A row has a variable above zero, for the tube's upper edge, and one below. `nu` replaces `epsilon`."""

    C: float
    epsilon: float = 0.0
    nu: float | None = None
    variables_per_row: ClassVar[int] = 2
    remedy: ClassVar[str] = (
        "lower C. tol is in the units of y, so scale large targets with TransformedTargetRegressor"
    )

    @classmethod
    def of(cls, model: Any) -> "SVRTask":
        check_positive(model.C, "C", allow_infinity=True)
        check_finite(model.epsilon, "epsilon", least=0.0)
        return cls(*shared_parameters(model), float(model.C), epsilon=float(model.epsilon))

    @classmethod
    def with_nu(cls, model: Any) -> "SVRTask":
        check_positive(model.C, "C")
        check_share(model.nu, "nu")
        return cls(*shared_parameters(model), float(model.C), nu=float(model.nu))

    def attributes(self, rows: TrainingRows, gram: Gram, solutions: Solutions) -> dict[str, Any]:
        found = {} if self.nu is None else {"epsilon_": float(solutions.parameters[0])}
        return super().attributes(rows, gram, solutions) | found

    def greatest_bound(self) -> float:
        return self.C

    def solve(
        self, rows: TrainingRows, gram: Gram, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        if inf == self.C:
            return self._solve_hard(rows, gram, advance)
        return self._solve(rows, gram, start, advance)

    def _solve_hard(self, rows: TrainingRows, gram: Gram, advance: Callable[..., object]) -> Solutions:
        """Ask for a slightly narrower tube, so that the solver's error leaves no target outside the true one.

        If that is too narrow, the model is feasible only to within `tol`, and so its primal is infinite.
        """
        tol = self.settings.tol
        if not self._fails_on_a_sample(rows, gram):
            for narrowing in sorted({min(0.25 * tol, self.epsilon), 0.0}, reverse=True):
                settings = replace(self.settings, tol=0.5 * narrowing or tol)
                narrower = replace(self, epsilon=self.epsilon - narrowing, settings=settings)
                found = narrower._solve(rows, gram, None, advance)
                if found.figures.outcome[0] != Outcome.UNBOUNDED:
                    return self._widened(found, narrowing)
        raise ValueError(
            f"Under the kernel {gram.kernel!r}, no function comes within epsilon={self.epsilon:g} of every "
            "target, or rounding hides the one that does. So C=inf has no solution in float64. Use a finite "
            "C, a greater epsilon, or a richer kernel."
        )

    def _fails_on_a_sample(self, rows: TrainingRows, gram: Gram) -> bool:
        """If no tube holds some of the rows, none holds all."""
        problem, n_rows = self._problem(rows, gram), len(rows.labels)
        trial = Settings(self.settings.tol, TRIAL.max_iter)
        for size in strategy.hard_margin_samples(n_rows):
            is_chosen = np.tile(np.arange(n_rows) % (n_rows // size) == 0, 2)
            if solve(problem.part(is_chosen), trial).outcome is Outcome.UNBOUNDED:
                return True
        return False

    def _widened(self, found: Solutions, narrowing: float) -> Solutions:
        """Restate the figures of a narrower hard tube for this one."""
        figures = found.figures
        figures.dual[:] -= narrowing * np.abs(found.beta).sum()
        figures.violation[:] += 2.0 * narrowing
        if figures.violation[0] <= self.settings.tol:
            figures.outcome[:] = Outcome.CONVERGED
        if np.abs(found.residual - figures.intercept).max() > self.epsilon:
            figures.primal[:] = inf
        return found

    def _problem(self, rows: TrainingRows, gram: Gram) -> DualProblem:
        targets = np.asarray(rows.targets)
        bounds = self.C * rows.weights
        zeros = np.zeros(len(targets))
        return DualProblem(
            matrix=gram.matrix,
            rows=np.tile(gram.rows, 2),
            diagonal=np.tile(gram.diagonal, 2),
            linear_term=np.append(targets - self.epsilon, targets + self.epsilon),
            lower=np.append(zeros, -bounds),
            upper=np.append(bounds, zeros),
            groups=np.repeat(np.array([0, self.nu is not None], dtype=np.int8), len(targets)),
            start=np.append(zeros, zeros),
            is_hard_margin=inf == self.C,
            shares_rows=True,
        )

    def _solve(
        self, rows: TrainingRows, gram: Gram, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        problem = self._problem(rows, gram)
        bounds = self.C * rows.weights
        last = start.beta[0] if start else np.zeros(len(bounds))
        above, below = np.maximum(last, 0.0), np.maximum(-last, 0.0)
        tube = np.repeat([-self.epsilon, self.epsilon], len(last))
        if self.nu is None:
            known = None if start is None or start.residual is None else np.tile(start.residual[0], 2) + tube
            warm = WarmStart(np.append(above, -below), known) if last.any() else None
            found, epsilon = solve(problem, self.settings, warm, advance), self.epsilon
        else:
            # From a cold start both sides fill the same rows, which cancel and so cost no kernel values.
            above, below = (with_total(side, bounds, 0.5 * self.nu * bounds.sum()) for side in (above, below))
            found = solve(replace(problem, start=np.append(above, -below)), self.settings, None, advance)
            epsilon = max(0.5 * float(found.intercepts[0] - found.intercepts[1]), 0.0)
        beta, errors = found.beta.reshape(2, -1).sum(axis=0), (found.residual - tube)[: len(last)]
        return replace(Solutions.of(found, epsilon), beta=beta[None], residual=errors[None])
