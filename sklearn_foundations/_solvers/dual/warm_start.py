"""From the solution of a related problem to a feasible start for this one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_foundations._core.types import EPSILON, Indices, Vector
from sklearn_foundations._solvers.dual.interior_point.crossover import with_sums
from sklearn_foundations._solvers.dual.problem import DualProblem, Point


@dataclass(frozen=True)
class WarmStart:
    """A β of the right signs, at any scale."""

    beta: Vector
    #: Its residual p − Kβ, if that is known for this very K. Then Σβ must be 0 already.
    residual: Vector | None = None

    def part(self, index: Any) -> "WarmStart":
        return WarmStart(self.beta[index], None if self.residual is None else self.residual[index])

    def in_units(self, unit: float, offset: float) -> "WarmStart":
        """Return the start for bounds that are divided by `unit`, and for (p − offset) / unit."""
        return WarmStart(self.beta / unit, None if self.residual is None else (self.residual - offset) / unit)

    def point_in(self, problem: DualProblem) -> Point | None:
        """Return a feasible multiple for each sum Σβ = 0, or None if none is better than β = 0.

        Multiplying by the ratio of two Cs keeps the bounded variables at their bounds, and changes Kβ by the
        same ratio, so it costs no kernel values. It is skipped where it would overshoot.
        """
        beta = self.beta
        residual = self.residual
        if residual is None:
            beta = np.concatenate([_balanced(beta[span], problem.part(span)) for span in problem.spans])
            residual = problem.residual(beta)
        p = problem.linear_term
        scores = p - residual
        firsts = problem.ends[:-1]
        bounds = np.where(beta > 0.0, problem.upper, problem.lower)
        fullest = np.maximum.reduceat(_shares_of_bounds(beta, problem), firsts)
        slopes, curvatures = np.add.reduceat([p * beta, scores * beta], firsts, axis=1)
        to_bounds = 1.0 / np.where(fullest > 0.0, fullest, 1.0)
        choices = np.array([0.0 * to_bounds, to_bounds, np.minimum(to_bounds, 1.0)])
        best = np.choose((choices * (0.5 * choices * curvatures - slopes)).argmin(axis=0), choices)
        if not best.any():
            return None
        factors = np.repeat(best, problem.sizes)
        is_bounded = np.abs(factors * beta) >= (1.0 - 16.0 * EPSILON) * np.abs(bounds)
        return problem.point(np.where(is_bounded, bounds, factors * beta), p - factors * scores)


def with_total(sizes: Vector, bounds: Vector, total: float) -> Vector:
    """Return sizes between 0 and `bounds` that have this total. They follow those given, at any scale."""
    if sizes.any():
        shares = sizes / bounds * min(total / sizes.sum(), 1.0 / (sizes / bounds).max())
        sizes = np.where(shares > 1.0 - 1e-12, 1.0, shares) * bounds
    missing = total - sizes.sum()
    if missing <= 1e-13 * total:
        return sizes
    # Filling as few variables as possible costs the fewest kernel values.
    order = np.argsort(sizes == 0.0, kind="stable")
    added = np.empty_like(sizes)
    added[order] = first_parts((bounds - sizes)[order], np.array([len(sizes)]), np.array([missing]))
    return np.where(added >= (1.0 - 1e-12) * (bounds - sizes), bounds, sizes + added)


def first_parts(amounts: Vector, run_lengths: Indices, totals: Vector) -> Vector:
    """In each run, take the amounts in their order until they add up to its total."""
    # A row for each run, so that no sum carries the rounding of another run's.
    is_used = np.arange(run_lengths.max()) < run_lengths[:, None]
    by_run = np.zeros((len(totals), is_used.shape[1] + 1))
    by_run[:, 0] = totals
    by_run[:, 1:][is_used] = amounts
    left = np.subtract.accumulate(by_run, axis=1)[:, :-1][is_used]
    taken = np.where(left > (1.0 - 1e-12) * amounts, amounts, left)
    return np.where(left > 1e-13 * totals.repeat(run_lengths), taken, 0.0)


def _balanced(beta: Vector, problem: DualProblem) -> Vector:
    """Restore Σβ = 0, and leave the variables that are at a bound there, as far as that can be done."""
    if not (beta.min() < 0.0 < beta.max()):
        return np.zeros_like(beta)
    if abs(beta.sum()) <= 0.5e-13 * np.abs(beta).sum():
        return beta
    scale = _shares_of_bounds(beta, problem).max()
    zeros = np.zeros_like(beta)
    return with_sums(beta, Point(zeros, zeros, scale * problem.lower, scale * problem.upper, problem.groups))


def _shares_of_bounds(beta: Vector, problem: DualProblem) -> Vector:
    return beta / np.where(beta == 0.0, 1.0, np.where(beta > 0.0, problem.upper, problem.lower))
