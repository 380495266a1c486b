"""The task of ε-SVR and ν-SVR."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar

import numpy as np

from sklearn_foundations._inputs.parameters import check_finite, check_positive, check_share
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.dual import hard_margin_samples
from sklearn_foundations._plan.plan import Sizes
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.problem import DualProblem, Solution
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart, with_total
from sklearn_foundations.svm._function_tasks import FunctionTask
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import shared_parameters
from sklearn_foundations.svm._task import is_unbounded_on


@dataclass(frozen=True)
class SVRTask(FunctionTask):
    """A row has a variable above zero, for the tube's upper edge, and one below. `nu` replaces `epsilon`."""

    C: float
    epsilon: float = 0.0
    nu: float | None = None
    quantile: float = 0.5
    remedy: ClassVar[str] = (
        "lower C. tol is in the units of y, so scale large targets with TransformedTargetRegressor"
    )

    @classmethod
    def of(cls, model: Any) -> "SVRTask":
        check_positive(model.C, "C", allow_infinity=True)
        check_finite(model.epsilon, "epsilon", least=0.0)
        check_finite(model.quantile, "quantile")
        if not 0.0 < model.quantile < 1.0:
            raise ValueError(f"quantile must lie strictly between 0 and 1; got {model.quantile!r}.")
        own = float(model.C), float(model.epsilon), None, float(model.quantile)
        return cls(*shared_parameters(model), *own)

    @classmethod
    def with_nu(cls, model: Any) -> "SVRTask":
        check_positive(model.C, "C")
        check_share(model.nu, "nu")
        return cls(*shared_parameters(model), float(model.C), nu=float(model.nu))

    def attributes(self, rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
        found = {} if self.nu is None else {"epsilon_": float(solution.figures.parameter[0])}
        return super().attributes(rows, gram, solution) | found

    def sizes(self, rows: TrainingRows) -> Sizes:
        return Sizes(len(rows.labels), len(rows.labels), variables_per_row=2, has_zero_sum=self.nu is None)

    def solve(self, rows: TrainingRows, gram: Gram, start: WarmStart | None, tracking: Tracking) -> Solution:
        unit = _unit_of_tol(rows)
        task = replace(self, settings=replace(self.settings, tol=unit * self.settings.tol))
        if inf == self.C:
            found = task._solve_hard(rows, gram, tracking)
        else:
            found = task._solve(rows, gram, start, tracking)
        found.figures.violation[:] /= unit
        return found

    def _solve_hard(self, rows: TrainingRows, gram: Gram, tracking: Tracking) -> Solution:
        """Ask for a slightly narrower tube, so that the solver's error leaves no target outside the true one.

        If that is too narrow, the model is feasible only to within `tol`, and so its primal is infinite.
        """
        tol = self.settings.tol
        if not self._fails_on_a_sample(rows, gram):
            for key, narrowing in enumerate(sorted({min(0.25 * tol, self.epsilon), 0.0}, reverse=True)):
                settings = replace(self.settings, tol=0.5 * narrowing or tol)
                narrower = replace(self, epsilon=self.epsilon - narrowing, settings=settings)
                found = narrower._solve(rows, gram, None, tracking.of(np.array([key])))
                if found.figures.outcome[0] != Outcome.UNBOUNDED:
                    return self._widened(found, narrowing)
        raise ValueError(
            f"Under the kernel {gram.kernel!r}, no function comes within epsilon={self.epsilon:g} of every "
            "target, or rounding hides the one that does. So C=inf has no solution in float64. Use a finite "
            "C, a greater epsilon, or a richer kernel."
        )

    def _fails_on_a_sample(self, rows: TrainingRows, gram: Gram) -> bool:
        """If no tube holds some of the rows, none holds all."""
        problem = self._problem(rows, gram)
        n_rows = len(rows.labels)
        for size in hard_margin_samples(n_rows):
            some = np.arange(0, n_rows, n_rows // size)
            if is_unbounded_on(gram, problem, np.append(some, n_rows + some), self.settings.tol):
                return True
        return False

    def _widened(self, found: Solution, narrowing: float) -> Solution:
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
        return gram.problem(
            np.tile(np.arange(len(targets)), 2),
            linear_term=np.append(targets - self.epsilon, targets + self.epsilon),
            lower=np.append(zeros, -2.0 * (1.0 - self.quantile) * bounds),
            upper=np.append(2.0 * self.quantile * bounds, zeros),
            groups=np.repeat(np.array([0, self.nu is not None], dtype=np.int8), len(targets)),
            is_hard_margin=inf == self.C,
            shares_rows=True,
        )

    def _solve(self, rows: TrainingRows, gram: Gram, start: WarmStart | None, tracking: Tracking) -> Solution:
        problem = self._problem(rows, gram)
        bounds = self.C * rows.weights
        last = start.beta[0] if start else np.zeros(len(bounds))
        above = np.maximum(last, 0.0)
        below = np.maximum(-last, 0.0)
        tube = np.repeat([-self.epsilon, self.epsilon], len(last))
        warm = None
        if self.nu is not None:
            # From a cold start both sides fill the same rows, which cancel and so cost no kernel values.
            total = 0.5 * self.nu * bounds.sum()
            first = np.append(with_total(above, bounds, total), -with_total(below, bounds, total))
            problem = replace(problem, start=first)
        elif start and last.any():
            known = None if start.residual is None else np.tile(start.residual[0], 2) + tube
            warm = WarmStart(np.append(above, -below), known)
        found = solve(problem, gram.plan, self.settings.tol, self.settings.max_iter, warm, tracking)
        figures = found.figures
        figures.parameter[:] = self.epsilon if self.nu is None else max(-figures.half_distance[0], 0.0)
        beta = found.beta.reshape(2, -1).sum(axis=0)
        errors = (found.residual - tube)[: len(last)]
        return replace(found, beta=beta[None], residual=errors[None])


def _unit_of_tol(rows: TrainingRows) -> float:
    """Beside small targets, any model would meet an absolute `tol`. Standardised ones round up to 1."""
    targets = np.asarray(rows.targets)
    if np.ptp(targets) == 0.0:
        return 1.0
    deviations = (targets - np.average(targets, weights=rows.weights)) / np.ptp(targets)
    spread = np.ptp(targets) * np.sqrt(np.average(deviations**2, weights=rows.weights))
    return min(2.0 ** np.ceil(np.log2(spread)), 1.0) if spread else 1.0
