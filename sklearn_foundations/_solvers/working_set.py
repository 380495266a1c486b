"""Solving the small problem on a working set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from sklearn_foundations._solvers.block import Block, BlockMemory, RoughBlock
from sklearn_foundations._solvers.cache import Columns
from sklearn_foundations._solvers.indefinite import centred
from sklearn_foundations._solvers.interior_point import central_path
from sklearn_foundations._solvers.newton import DenseHessian, Hessian
from sklearn_foundations._solvers.optimality import rounding_error
from sklearn_foundations._solvers.problem import Budget, Point
from sklearn_foundations._solvers.purify import MAX_ROUNDS, purify
from sklearn_foundations._types import FLOAT32_ROUNDOFF, Indices, Vector

#: This many SMO steps for each row take about as long as one interior-point solve.
SMO_STEPS_PER_ROW = 200
#: They are taken in this many calls, between which Ctrl-C works.
SMO_CALLS = 8
#: A deep solve lowers the violation by this share at a time, so that it soon shows if SMO crawls.
STAGE_SHARE = 0.02
#: After this many working sets in a row that neither SMO nor interior points solve, rounding has won.
MAX_FAILURES = 3
#: float32 is used while its error, expected and then seen, is under this share of the violation.
ROUGH_ERROR_SHARE = 0.1
#: Beyond these, kernel values come too near the ends of float32's range.
ROUGH_DIAGONALS = (1e-15, 1e15)


@dataclass(frozen=True)
class Proposal:
    """Better multipliers for a working set, and the block on which they were found."""

    point: Point
    block: Block | RoughBlock
    succeeded: bool


class SetSolver:
    """Solves one working set after another, by the cheapest means that has not yet let it down."""

    def __init__(self, budget: Budget, is_trial: bool) -> None:
        self._budget = budget
        #: A trial ends at the first working set on which SMO crawls.
        self._is_trial = is_trial
        self._trusts_float32 = True
        self._n_failures = 0
        self._memory = BlockMemory()

    @property
    def has_given_up(self) -> bool:
        if self._is_trial:
            return self._n_failures > 0 or not self._trusts_float32
        return self._n_failures >= MAX_FAILURES

    def solve(
        self, columns: Columns, working: Indices, diagonal: Vector, point: Point, violation: float, tol: float
    ) -> Proposal:
        """Lower a set's violation to `tol`. `point` holds that set alone, and may be overwritten."""
        # The error if every multiplier crossed its whole range; the usual one is a tenth of it.
        error = rounding_error(FLOAT32_ROUNDOFF, diagonal, point.upper - point.lower)
        suits_float32 = (
            self._trusts_float32
            and (self._is_trial or error <= ROUGH_ERROR_SHARE * violation)
            and ROUGH_DIAGONALS[0] < np.abs(diagonal).max() < ROUGH_DIAGONALS[1]
        )
        if suits_float32 and (source := columns.row_source(working, is_rough=True)):
            rough = RoughBlock(source, diagonal, self._memory)
            return self._in_stages(rough, point, violation, max(tol, 0.1 * min(error, violation)))
        return self._in_stages(Block(columns, working, diagonal, self._memory), point, violation, tol)

    def review(self, proposal: Proposal, residual: Vector, violation: float, has_moved: bool) -> bool:
        """Learn from the true `residual` of a proposal, and say whether another could do anything new."""
        if isinstance(proposal.block, Block):
            # An indefinite block stops interior points without any help from rounding, and SMO can go on.
            is_excused = proposal.succeeded or (not self._is_trial and proposal.block.is_indefinite)
            self._n_failures = 0 if is_excused else self._n_failures + 1
            return has_moved
        is_accurate = np.abs(residual - proposal.point.residual).max() <= ROUGH_ERROR_SHARE * violation
        self._trusts_float32 = proposal.succeeded and has_moved and is_accurate
        return True

    def _in_stages(self, block: Block | RoughBlock, point: Point, violation: float, tol: float) -> Proposal:
        succeeded = False
        for goal in stages(violation, tol, self._budget):
            succeeded = _run_smo(block, point, goal)
            if not (succeeded or self._is_trial) and isinstance(block, Block):
                point, succeeded = _leap(block, point, goal, self._budget)
            if not succeeded:
                break
        return Proposal(point, block, succeeded)


def stages(violation: float, tol: float, budget: Budget) -> Iterator[float]:
    """Yield ever lower violations to aim for, down to `tol`. Each counts as a working set."""
    while budget.left:
        budget.spend()
        violation = max(STAGE_SHARE * violation, tol)
        yield violation
        if not violation > tol:
            return


def solve_by_interior_points(hessian: Hessian, start: Point, tol: float, budget: Budget) -> Point:
    """Follow the central path while the budget lasts, and purify where it ends."""
    interior = start.beta
    for interior in islice(central_path(hessian, start), budget.left):  # noqa: B007
        budget.spend()
    return purify(hessian, start, interior, tol, MAX_ROUNDS if budget.left else 0)


def _leap(block: Block, point: Point, tol: float, budget: Budget) -> tuple[Point, bool]:
    """Return the better of `point` and that of interior points, and whether it is within `tol`."""
    leap = solve_by_interior_points(DenseHessian(block.whole()), point, tol, budget)
    succeeded = _run_smo(block, leap, tol, n_calls=2)
    if not succeeded and block.is_indefinite:
        beta = solve_by_interior_points(centred(block.whole()), point, tol, budget).beta
        leap = replace(point, beta=beta, residual=point.residual - block.times(beta - point.beta))
        succeeded = _run_smo(block, leap, tol, n_calls=2)
    return (leap, succeeded) if succeeded or leap.gain_over(point) > 0.0 else (point, False)


def _run_smo(block: Block | RoughBlock, point: Point, tol: float, n_calls: int = SMO_CALLS) -> bool:
    n_steps = SMO_STEPS_PER_ROW * block.size // SMO_CALLS
    return any(block.smo(point, tol, n_steps) for _ in range(n_calls))
