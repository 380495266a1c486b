"""The ν-SVC's task: minimise ½‖w‖² with 0 ≤ α ≤ weight, and Σα = ν · weight / 2 in each class.

The two sums' multipliers give the intercept and the margin ρ. Divided by ρ, the solution is that of the C-SVC
at C = 1 / ρ.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._inputs.parameters import check_share
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.batch import Solutions, smo_on_each
from sklearn_foundations._solvers.dual.optimality import residual_error
from sklearn_foundations._solvers.dual.problem import DualProblem, Solution
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.warm_start import WarmStart, first_parts, with_total
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import shared_parameters
from sklearn_foundations.svm._task import Batch, PairsTask, check_classifier

#: ρ is known well enough to aim at once it is this many violations. Until then, those fall by the second.
CLEAR_MARGIN, TIGHTENING = 10.0, 0.01
#: A ρ below this many rounding errors of the scores counts as zero.
LEAST_MARGIN = 1e4


@dataclass(frozen=True)
class NuSVCTask(PairsTask):
    nu: float
    remedy: ClassVar[str] = "raise nu"

    @classmethod
    def of(cls, model: Any) -> "NuSVCTask":
        check_share(model.nu, "nu")
        check_classifier(model)
        return cls(*shared_parameters(model), model.class_weight, float(model.nu))

    def require_feasible(self, rows: TrainingRows) -> None:
        totals = rows.class_totals * rows.class_weight
        light, heavy = np.where(totals > 0.0, totals, np.inf).argmin(), totals.argmax()
        if self.nu > (1.0 + 1e-12) * (greatest := 2.0 * totals[light] / (totals[light] + totals[heavy])):
            names = rows.classes[[light, heavy]].tolist()
            raise ValueError(
                f"nu={self.nu:g} is infeasible: class {names[0]!r} has too little weight beside "
                f"{names[1]!r}. The greatest nu that will do is {_rounded_down(greatest):.6g}. Lower nu, or "
                "pass class_weight='balanced'."
            )

    def _solve(
        self, gram: Gram, batch: Batch, start: WarmStart | None, advance: Callable[..., object]
    ) -> Solutions:
        variables, ends = batch.variables, batch.variables.ends
        signed = batch.problem(gram, np.ones(len(batch.pairs)))
        signs, groups = signed.linear_term, (~variables.is_positive).astype(np.int8)
        problem = replace(
            signed, linear_term=0.0 * signs, groups=groups, start=signs * self._start(batch, start)
        )
        found = smo_on_each(problem, ends, problem.start, self.settings, batch.n_steps, advance)
        found.complete(ends, lambda span: _with_cost(self._solve_to_margin(problem.part(span), advance)))
        # The objectives stay those of the ν problem.
        figures, costs, factors = found.figures, found.parameters, np.repeat(found.parameters, np.diff(ends))
        figures.intercept[:] *= costs
        figures.squared_norm[:] *= costs**2
        figures.violation[:] *= costs
        return replace(found, beta=factors * found.beta, residual=signs + factors * found.residual)

    def _start(self, batch: Batch, start: WarmStart | None) -> Vector:
        """Return a feasible α. Each class of each pair is a run of the variables."""
        weights, ends, is_positive = batch.weights, batch.variables.ends, batch.variables.is_positive
        firsts = np.flatnonzero(np.diff(is_positive, prepend=False))
        sizes, totals = (
            np.diff(firsts, append=len(weights)),
            np.repeat(0.5 * self.nu * np.add.reduceat(weights, ends[:-1]), 2),
        )
        if start:
            runs = zip(
                *(np.split(one, firsts[1:]) for one in (np.abs(start.beta), weights)),
                totals,
                strict=True,
            )
            return np.concatenate([with_total(*run) for run in runs])
        return first_parts(weights, sizes, totals)

    def _solve_to_margin(self, problem: DualProblem, advance: Callable[..., object]) -> Solution:
        """`tol` is relative to ρ, which only a solution shows. So the aim is lowered as ρ requires."""
        tol, most = self.settings.tol, self.settings.max_iter
        typical_score = float(np.abs(problem.diagonal * problem.start).max()) or 1.0
        aim, n_iter, methods = tol * typical_score, 0, set[Method]()
        while True:
            settings = replace(self.settings, tol=aim, max_iter=most and most - n_iter)
            found = solve(problem, settings, None, advance)
            margin, n_iter, methods = _margin(found), n_iter + found.n_iter, methods | set(found.methods)
            found = replace(found, n_iter=n_iter, methods=tuple(methods))
            # Without a linear term, no rounding is of the order of 1.
            least = LEAST_MARGIN * typical_score * residual_error(problem, found.beta / typical_score)
            if margin + found.violation <= least:
                return replace(found, outcome=Outcome.UNBOUNDED)
            if found.violation <= tol * margin:
                return replace(found, outcome=Outcome.CONVERGED)
            if found.outcome is not Outcome.CONVERGED:
                return found
            if most and n_iter >= most:
                return replace(found, outcome=Outcome.BUDGET_SPENT)
            is_clear = margin > CLEAR_MARGIN * found.violation
            aim = 0.8 * tol * margin if is_clear else TIGHTENING * found.violation
            problem = replace(problem, start=found.beta)


def _rounded_down(value: float) -> float:
    """Keep six digits, so that the value in a message can be used as it stands."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 5)
    return math.floor(value / unit + 1e-7) * unit


def _margin(solution: Solution) -> float:
    return 0.5 * float(solution.intercepts[1] - solution.intercepts[0])


def _with_cost(solution: Solution) -> Solutions:
    if solution.outcome is Outcome.UNBOUNDED or not _margin(solution) > 0.0:
        return Solutions.of(replace(solution, violation=math.inf))
    return Solutions.of(solution, 1.0 / _margin(solution))
