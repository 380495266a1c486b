"""Solving the small problem on a working set: by SMO, and by interior points if SMO is too slow."""

from collections.abc import Iterator

import numpy as np

from sklearn_foundations._core.blas import BLAS
from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import FLOAT32_ROUNDOFF, Indices, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.block import Block
from sklearn_foundations._solvers.dual.interior_point.central_path import solve_by_interior_points
from sklearn_foundations._solvers.dual.interior_point.newton import DenseHessian
from sklearn_foundations._solvers.dual.optimality import rounding_error
from sklearn_foundations._solvers.dual.problem import Point
from sklearn_foundations._solvers.dual.strategy import (
    Phase,
    is_quicker_whole,
    set_steps,
    solves_set_in_float32,
)

#: SMO takes about this many steps for each variable in one call. Between calls, Ctrl-C works.
STEPS_PER_CALL = 25
#: A deep solve lowers the violation by this share at a time, so that it soon shows if SMO is slow.
STAGE_SHARE = 0.02
#: After this many working sets in a row that neither SMO nor interior points solve, rounding is the cause.
MAX_FAILURES = 3


class SubproblemSolver:
    """Solves one working set after another, and remembers which means have failed."""

    def __init__(self, budget: Budget, phase: Phase) -> None:
        self._budget, self._phase, self._memory = budget, phase, Scratch()
        self._is_float32_phase = phase.method is Method.FLOAT32_DECOMPOSITION
        #: A trial ends at the first working set that SMO cannot solve.
        self._is_trial = self._is_float32_phase or phase.smo_cost < np.inf
        self._trusts_float32, self._n_failures, self._moving_share = True, 0, 0.0

    @property
    def has_given_up(self) -> bool:
        has_failed = self._n_failures >= (1 if self._is_trial else MAX_FAILURES)
        return has_failed or (self._is_float32_phase and not self._trusts_float32)

    def solve(
        self,
        matrix: KernelMatrix,
        rows: Indices,
        diagonal: Vector,
        point: Point,
        violation: float,
        tol: float,
    ) -> tuple[Point, Block]:
        """Lower a set's violation to `tol`. `point` holds that set alone, and may be overwritten."""
        # The error if every variable crossed its whole range; the usual one is a tenth of it.
        error = rounding_error(FLOAT32_ROUNDOFF, diagonal, point.upper - point.lower)
        in_float32 = self._trusts_float32 and solves_set_in_float32(
            matrix.traits, float(np.abs(diagonal).max()), 0.0 if self._is_float32_phase else error / violation
        )
        block, succeeded = Block(matrix, rows, diagonal, self._memory, in_float32), False
        if not in_float32 and is_quicker_whole(matrix.traits, self._moving_share):
            self._budget.record(Method.WHOLE_BLOCK)
            block.whole()
        elif matrix.traits.has_row_source:
            self._budget.record(Method.FLOAT32_SMO if in_float32 else Method.ROWS_ON_DEMAND)
        start, tol = point.beta.copy(), max(tol, 0.1 * min(error, violation)) if in_float32 else tol
        for goal in stages(violation, tol, self._budget):
            succeeded = _run_smo(block, point, goal, set_steps(self._phase, block.size))
            if not (succeeded or self._is_trial or in_float32):
                # The rounding of a factorisation would depend on BLAS's number of threads.
                with BLAS.shared():
                    point, succeeded = _by_interior_points(block, point, goal, self._budget)
            if not succeeded:
                break
        self._moving_share = float(np.mean(point.beta != start))
        if in_float32:
            self._trusts_float32 = succeeded
        else:
            # An indefinite block stops interior points without any help from rounding, and SMO can go on.
            is_excused = succeeded or (not self._is_trial and block.is_indefinite)
            self._n_failures = 0 if is_excused else self._n_failures + 1
        return point, block

    def distrust_float32(self) -> None:
        self._trusts_float32 = False


def stages(violation: float, tol: float, budget: Budget) -> Iterator[float]:
    """Yield ever lower violations to aim for, down to `tol`. Each counts as a working set."""
    while budget.left:
        budget.spend()
        violation = max(STAGE_SHARE * violation, tol)
        yield violation
        if not violation > tol:
            return


def _by_interior_points(block: Block, point: Point, tol: float, budget: Budget) -> tuple[Point, bool]:
    """Return the better of `point` and that of interior points, and whether it is within `tol`."""
    budget.record(Method.SET_INTERIOR_POINT)
    hessian = DenseHessian(block.whole())
    found = solve_by_interior_points(hessian, point, tol, budget)
    succeeded = _run_smo(block, found, tol, 2 * STEPS_PER_CALL * block.size)
    if not succeeded and block.is_indefinite:
        beta = solve_by_interior_points(hessian.centred(), point, tol, budget).beta
        found = point.moved_to(beta, point.residual - block.times(beta - point.beta))
        succeeded = _run_smo(block, found, tol, 2 * STEPS_PER_CALL * block.size)
    return (found, succeeded) if succeeded or found.gain_over(point) > 0.0 else (point, False)


def _run_smo(block: Block, point: Point, tol: float, n_steps: int) -> bool:
    calls = spans(n_steps, max(STEPS_PER_CALL * block.size, 2**13))
    return any(block.smo(point, tol, call.stop - call.start) for call in calls)
