"""Many small problems on one matrix, solved and certified in one compiled call.

Each would otherwise spend far longer in Python than in its solver.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sklearn_foundations._core.compilation import compiled
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import ROW_PADDING, RowSource, restricted, write_row
from sklearn_foundations._solvers.decomposition.loop import SHARE_OF_TOL
from sklearn_foundations._solvers.decomposition.smo import smo
from sklearn_foundations._solvers.optimality import evaluate
from sklearn_foundations._solvers.problem import DualProblem, Method, Outcome, Settings, Solution
from sklearn_foundations._solvers.solve import SMALL_GAP, TIGHTENINGS, caps_of, loose_gap, solve
from sklearn_foundations._solvers.warm_start import WarmStart


class Figures(NamedTuple):
    """The numbers of a `Solution`, with one entry for each problem."""

    intercept: Vector
    squared_norm: Vector
    primal: Vector
    dual: Vector
    violation: Vector
    n_iter: Vector
    outcome: Vector


@dataclass(frozen=True)
class Solutions:
    beta: Matrix
    residual: Matrix
    #: A row for each problem, and a column for each field of `Figures`.
    table: Matrix
    methods: set[Method]
    #: For each problem, the parameter that ν can stand in for: a classifier's C, or a regressor's ε.
    parameters: Vector

    @classmethod
    def blank(cls, beta: Matrix, residual: Matrix, n_problems: int) -> "Solutions":
        return cls(beta, residual, np.zeros((n_problems, len(Figures._fields))), set(), np.ones(n_problems))

    @classmethod
    def of(cls, solution: Solution, parameter: float = 1.0) -> "Solutions":
        row = [solution.intercepts.mean(), *(getattr(solution, name) for name in Figures._fields[1:])]
        return cls(
            solution.beta, solution.residual, np.array([row]), set(solution.methods), np.array([parameter])
        )

    @property
    def figures(self) -> Figures:
        return Figures(*self.table.T)

    def complete(self, ends: Indices, solve_one: Callable[[slice], "Solutions"]) -> None:
        """Solve each problem that has not converged by itself."""
        for index in np.flatnonzero(self.figures.outcome != _CONVERGED):
            one = solve_one(span := slice(ends[index], ends[index + 1]))
            self.beta[span], self.residual[span] = one.beta, one.residual
            self.table[index], self.parameters[index] = one.table[0], one.parameters[0]
            self.methods.update(one.methods)


def solve_each(
    problem: DualProblem,
    ends: Indices,
    settings: Settings,
    n_steps: int,
    start: WarmStart | None,
    advance: Callable[..., object],
) -> Solutions:
    """Solve for the variables between each two `ends`, as a problem whose p is ±1 and whose one sum is 0.

    Those that SMO does not end in `n_steps` are solved one by one.
    """
    # Without its residual, a start would cost each problem kernel values before SMO could scale it.
    n_steps = 0 if start and start.residual is None else n_steps
    warm = start.point_in(problem, ends) if start and n_steps and not caps_of(problem) else None
    found = smo_on_each(problem, ends, warm.beta if warm else problem.start, settings, n_steps, advance)
    if warm:
        found.methods.add(Method.WARM_START)
    found.complete(
        ends,
        lambda span: Solutions.of(solve(problem.part(span), settings, start and start.part(span), advance)),
    )
    return found


def smo_on_each(
    problem: DualProblem,
    ends: Indices,
    beta: Vector,
    settings: Settings,
    n_steps: int,
    advance: Callable[..., object],
) -> Solutions:
    """Try so many steps of SMO on each problem, from a feasible β.

    Those with two sums are ν-SVCs: `tol` is relative to the margin, whose inverse is returned as the cost.
    """
    found = Solutions.blank(beta.copy(), problem.linear_term.copy(), len(ends) - 1)
    traits = problem.matrix.traits
    if n_steps and not caps_of(problem):
        source = problem.matrix.row_source(problem.rows[:0], in_float32=False)
        variables = (
            problem.rows,
            problem.diagonal,
            problem.linear_term,
            problem.lower,
            problem.upper,
            problem.groups,
        )
        limits = settings.tol, loose_gap(traits, settings.tol), traits.precision
        _smo_on_each(
            source,
            ends,
            variables,
            limits,
            n_steps,
            found.beta,
            found.residual,
            found.table,
            found.parameters,
        )
        found.methods.add(Method.BATCHED_SMO)
        advance(int(found.figures.n_iter.sum()))
    return found


_CONVERGED, _AIMS = float(Outcome.CONVERGED), (SHARE_OF_TOL, *TIGHTENINGS)


@compiled
def _smo_on_each(
    source: RowSource,
    ends: Indices,
    variables: tuple[Indices, Vector, Vector, Vector, Vector, Indices],
    limits: tuple[float, float, float],
    n_steps: int,
    all_beta: Vector,
    all_residual: Vector,
    table: Matrix,
    costs: Vector,
) -> None:
    """Fill in the row of `table` for each problem that meets `tol` with a small enough gap."""
    (rows, diagonal, linear_term, lower, upper, all_groups), (tol, first_gap, precision) = variables, limits
    largest = 0
    for index in range(len(table)):
        largest = max(largest, ends[index + 1] - ends[index])
    memory, intercepts = np.empty(largest * (largest + ROW_PADDING)), np.empty(2)
    for index in range(len(table)):
        span, n = slice(ends[index], ends[index + 1]), ends[index + 1] - ends[index]
        beta, residual, p = all_beta[span], all_residual[span], linear_term[span]
        low, high, lengths = lower[span], upper[span], diagonal[span]
        width, part = -(-n // ROW_PADDING) * ROW_PADDING, restricted(source, rows[span])
        block, slot_of = memory[: n * width].reshape(n, width), np.full(n, -1)
        groups, start = all_groups[span], beta.copy()
        greatest_gap, has_two_sums = first_gap, groups[n - 1] > 0
        typical_score = load_start(part, block, slot_of, beta, lengths)
        margin = typical_score if has_two_sums else 1.0
        _rescore(block, slot_of, beta, p, residual)
        for aim in _AIMS:
            if not smo(
                part, block, slot_of, lengths, beta, residual, low, high, groups, aim * tol * margin, n_steps
            ):
                break
            _rescore(block, slot_of, beta, p, residual)
            norm, primal, dual, violation = evaluate(
                beta, residual, p, low, high, groups, start, lengths, precision, intercepts
            )
            intercept = intercepts[0]
            if has_two_sums:
                margin = 0.5 * (intercepts[1] - intercepts[0])
                intercept += margin
                if not margin > violation:
                    break
            elif primal - dual > greatest_gap * abs(dual) and _lengthen(beta, low, high, 1.0 + violation):
                _rescore(block, slot_of, beta, p, residual)
                norm, primal, dual, violation = evaluate(
                    beta, residual, p, low, high, groups, start, lengths, precision, intercepts
                )
                intercept = intercepts[0]
            if violation <= tol * margin and primal - dual <= greatest_gap * abs(dual):
                for k, figure in enumerate((intercept, norm, primal, dual, violation, 1.0, _CONVERGED)):
                    table[index, k] = figure
                costs[index] = 1.0 / margin
                break
            greatest_gap = SMALL_GAP


@compiled
def load_start(source: RowSource, block: Matrix, slot_of: Indices, beta: Vector, diagonal: Vector) -> float:
    """Write the rows of the variables that are not zero, and return the most that one adds to a score."""
    n_held, largest = 0, 0.0
    for k in range(len(beta)):
        if beta[k] != 0.0:
            slot_of[k], n_held, largest = n_held, n_held + 1, max(largest, abs(beta[k] * diagonal[k]))
            write_row(source, k, block[slot_of[k]])
    return largest


@compiled
def _lengthen(beta: Vector, lower: Vector, upper: Vector, factor: float) -> bool:
    """Lengthen w if the bounds allow, as `solve` does, so that no loss is left for C to magnify."""
    for k in range(len(beta)):
        if not lower[k] <= factor * beta[k] <= upper[k]:
            return False
    for k in range(len(beta)):
        beta[k] *= factor
    return True


@compiled
def _rescore(block: Matrix, slot_of: Indices, beta: Vector, linear_term: Vector, residual: Vector) -> None:
    """Compute p − Kβ afresh, so that the rounding of SMO's many updates cannot reach the certificate."""
    for k in range(len(beta)):
        residual[k] = linear_term[k]
    for i in range(len(beta)):
        if beta[i] != 0.0:
            row, coefficient = block[slot_of[i]], beta[i]
            for k in range(len(beta)):
                residual[k] -= coefficient * row[k]
