"""The ν-SVC's task: minimise ½‖w‖² with 0 ≤ α ≤ weight, and Σα = ν · weight / 2 in each class.

The two sums' multipliers give the intercept and the margin ρ. Divided by ρ, the solution is that of the C-SVC
at C = 1 / ρ.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._inputs.parameters import check_share
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._native.selection import LEAST_ERROR
from sklearn_foundations._plan.plan import Plan, Sizes
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.optimality import rounding_errors
from sklearn_foundations._solvers.dual.problem import DualProblem, Solution
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.tracking import Tracking
from sklearn_foundations._solvers.dual.warm_start import WarmStart, first_parts, with_total
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_task import shared_parameters
from sklearn_foundations.svm._task import Batch, PairsTask, check_classifier

#: ρ is known well enough to aim at once it is this many violations. Until then, those fall by the second.
CLEAR_MARGIN = 10.0
TIGHTENING = 0.01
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
        light = np.where(totals > 0.0, totals, np.inf).argmin()
        heavy = totals.argmax()
        greatest = 2.0 * totals[light] / (totals[light] + totals[heavy])
        if self.nu > (1.0 + 1e-12) * greatest:
            names = rows.classes[[light, heavy]].tolist()
            raise ValueError(
                f"nu={self.nu:g} is infeasible: class {names[0]!r} has too little weight beside "
                f"{names[1]!r}. The greatest nu that will do is {_rounded_down(greatest):.6g}. Lower nu, or "
                "pass class_weight='balanced'."
            )

    def sizes(self, rows: TrainingRows) -> Sizes:
        return replace(super().sizes(rows), has_zero_sum=False)

    def _solve(self, gram: Gram, batch: Batch, start: WarmStart | None, tracking: Tracking) -> Solution:
        signed = batch.problem(gram, np.ones(len(batch.pairs)))
        signs = signed.linear_term
        groups = (signs < 0.0).astype(np.int8)
        problem = replace(
            signed, linear_term=0.0 * signs, groups=groups, start=signs * self._start(batch, start)
        )
        found = self._solve_to_margin(problem, gram.plan, tracking)
        figures = found.figures
        has_margin = (figures.outcome != Outcome.UNBOUNDED) & (figures.half_distance > 0.0)
        costs = 1.0 / np.where(has_margin, figures.half_distance, 1.0)
        # The objectives stay those of the ν problem.
        figures.parameter[:] = costs
        figures.intercept[:] *= costs
        figures.squared_norm[:] *= costs**2
        figures.violation[:] = np.where(has_margin, costs * figures.violation, np.inf)
        factors = np.repeat(costs, problem.sizes)
        return replace(found, beta=factors * found.beta, residual=signs + factors * found.residual)

    def _start(self, batch: Batch, start: WarmStart | None) -> Vector:
        """Return a feasible α. Each class of each pair is a run of the variables."""
        weights = batch.weights
        firsts = np.flatnonzero(np.diff(batch.variables.is_positive, prepend=False))
        totals = np.repeat(0.5 * self.nu * np.add.reduceat(weights, batch.variables.ends[:-1]), 2)
        if start is None:
            return first_parts(weights, np.diff(firsts, append=len(weights)), totals)
        sizes = np.split(np.abs(start.beta), firsts[1:])
        return np.concatenate(list(map(with_total, sizes, np.split(weights, firsts[1:]), totals)))

    def _solve_to_margin(self, problem: DualProblem, plan: Plan, tracking: Tracking) -> Solution:
        """`tol` is relative to ρ, which only a solution shows. So the aim is lowered as ρ requires."""
        tol = self.settings.tol
        most = self.settings.max_iter
        # Until then, the most that one variable adds to a score stands in for ρ.
        typical_scores = np.maximum.reduceat(np.abs(problem.diagonal * problem.start), problem.ends[:-1])
        typical_scores[typical_scores == 0.0] = 1.0
        aims = tol * typical_scores
        found = Solution.blank(problem.start.shape, len(aims))
        found.beta[:] = problem.start
        figures = found.figures
        is_open = np.ones(len(aims), dtype=bool)
        while is_open.any():
            variables = np.repeat(is_open, problem.sizes)
            part = replace(problem, start=found.beta).part(variables, problem.sizes[is_open])
            n_done = figures.n_iter[is_open].astype(np.intp)
            n_left = most - n_done if most else None
            last = solve(part, plan, aims[is_open], n_left, None, tracking.of(tracking.keys[is_open]))
            last.figures.n_iter[:] += n_done
            found.put(is_open, variables, last)
            is_open &= figures.outcome != Outcome.STOPPED
            margins = figures.half_distance
            # Without a linear term, no rounding is of the order of 1.
            noise = rounding_errors(problem, found.beta) + LEAST_ERROR * typical_scores
            is_zero = is_open & (margins + figures.violation <= LEAST_MARGIN * noise)
            is_done = is_open & (figures.violation <= tol * margins)
            is_open &= (figures.outcome == Outcome.CONVERGED) & ~is_zero & ~is_done
            is_spent = is_open & (figures.n_iter >= (most or np.inf))
            is_open &= ~is_spent
            figures.outcome[is_spent] = Outcome.BUDGET_SPENT
            figures.outcome[is_done] = Outcome.CONVERGED
            figures.outcome[is_zero] = Outcome.UNBOUNDED
            is_clear = margins > CLEAR_MARGIN * figures.violation
            aims = np.where(is_clear, 0.8 * tol * margins, TIGHTENING * figures.violation)
        return found


def _rounded_down(value: float) -> float:
    """Keep six digits, so that the value in a message can be used as it stands."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 5)
    return math.floor(value / unit + 1e-7) * unit
