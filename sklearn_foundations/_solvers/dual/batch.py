"""Many small problems on one matrix, solved in one compiled call and certified together.

Each would otherwise spend far longer in Python than in its solver.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sklearn_foundations._core.types import Indices, Mask, Matrix, Vector
from sklearn_foundations._gram.matrix import ROW_PADDING, RowSource, restricted, write_row
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.loop import SHARE_OF_TOL
from sklearn_foundations._solvers.dual.optimality import Evaluation, evaluate
from sklearn_foundations._solvers.dual.plain_smo import plain_smo
from sklearn_foundations._solvers.dual.problem import DualProblem, Point, Settings, Solution
from sklearn_foundations._solvers.dual.smo import smo
from sklearn_foundations._solvers.dual.solve import SMALL_GAP, TIGHTENINGS, caps_of, loose_gap, solve
from sklearn_foundations._solvers.dual.warm_start import WarmStart

#: In one problem of a batch.
FEW_VARIABLES = 32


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
        for index in np.flatnonzero(self.figures.outcome != Outcome.CONVERGED):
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
    if not n_steps or caps_of(problem):
        return found
    traits, has_two_sums, tol = problem.matrix.traits, problem.n_groups == 2, settings.tol
    run, greatest_gap = plain_smo if traits.is_small else _vectorised_smo, loose_gap(traits, tol)
    found.methods.update([Method.BATCHED_SMO, *[Method.PLAIN_SMO] * traits.is_small])
    # Until a solution shows the margin, the most that one variable adds to a score stands in for it.
    margins = np.maximum.reduceat(np.abs(beta * problem.diagonal), ends[:-1]) if has_two_sums else 1.0
    problems, places = np.arange(len(ends) - 1), np.arange(len(beta))
    point = problem.point(found.beta, found.residual)
    # On a few variables, more steps cost less than a second round of Python, which a small gap often needs.
    is_thorough = len(beta) <= FEW_VARIABLES * len(problems) or (
        traits.is_small and traits.n_features is not None
    )
    for aim in TIGHTENINGS if is_thorough else (SHARE_OF_TOL, *TIGHTENINGS):
        is_solved = run(problem, ends, point, np.full(len(problems), aim * tol * margins), n_steps)
        figures = evaluate(problem, point, ends)
        if has_two_sums:
            margins = 0.5 * (figures.intercepts[1] - figures.intercepts[0])
            is_solved &= margins > figures.violation
        elif _lengthen(problem, point, ends, _is_loose(figures, greatest_gap) * figures.violation):
            figures = evaluate(problem, point, ends)
        is_done = is_solved & (figures.violation <= tol * margins) & ~_is_loose(figures, greatest_gap)
        found.beta[places], found.residual[places] = point.beta, point.residual
        found.table[problems, :-2] = np.transpose([figures.intercepts.mean(axis=0), *figures[1:]])
        found.table[problems[is_done], -2:] = 1.0, Outcome.CONVERGED
        if has_two_sums:
            found.parameters[problems[is_done]] = 1.0 / np.extract(is_done, margins)
        if not (is_open := is_solved & ~is_done).any():
            break
        kept, ends = np.repeat(is_open, np.diff(ends)), np.append(0, np.cumsum(np.diff(ends)[is_open]))
        problem, point, problems, places = (
            problem.part(kept),
            point.take(kept),
            problems[is_open],
            places[kept],
        )
        margins, greatest_gap = np.extract(is_open, margins) if has_two_sums else 1.0, SMALL_GAP
    advance(int(found.figures.n_iter.sum()))
    return found


def _is_loose(figures: Evaluation, relative_gap: float) -> Mask:
    return ~(figures.primal - figures.dual <= relative_gap * np.abs(figures.dual))


def _lengthen(problem: DualProblem, point: Point, ends: Indices, shares: Vector) -> bool:
    """Lengthen w by a share if the bounds allow, as `solve` does, so that C has no loss left to magnify."""
    if not shares.any():
        return False
    longer = np.repeat(1.0 + shares, np.diff(ends)) * point.beta
    shares = shares * np.logical_and.reduceat((point.lower <= longer) & (longer <= point.upper), ends[:-1])
    own = np.repeat(shares, np.diff(ends))
    point.beta[:] *= 1.0 + own
    point.residual[:] -= own * (problem.linear_term - point.residual)
    return bool(shares.any())


def _vectorised_smo(problem: DualProblem, ends: Indices, point: Point, goals: Vector, n_steps: int) -> Mask:
    """As `plain_smo`, on rows that are computed when they are first needed."""
    source, is_solved = problem.matrix.row_source(problem.rows[:0], False), np.zeros(len(goals), dtype=bool)
    variables: Any = problem.rows, problem.diagonal, problem.linear_term, *vars(point).values()
    largest = int(np.diff(ends).max())
    _smo_on_each(
        source, ends, variables, goals, n_steps, np.empty(largest * (largest + ROW_PADDING)), is_solved
    )
    return is_solved


@compiled
def _smo_on_each(
    source: RowSource,
    ends: Indices,
    variables: tuple[Indices, Vector, Vector, Vector, Vector, Vector, Vector, Indices],
    goals: Vector,
    n_steps: int,
    memory: Vector,
    is_solved: Mask,
) -> None:
    rows, diagonal, linear_term, all_beta, all_residual, lower, upper, groups = variables
    for index in range(len(goals)):
        span = slice(ends[index], ends[index + 1])
        beta, residual, p = all_beta[span], all_residual[span], linear_term[span]
        part, block, slot_of = block_of(source, rows[span], beta, memory)
        _rescore(block, slot_of, beta, p, residual)
        box = lower[span], upper[span], groups[span]
        is_solved[index] = smo(
            part, block, slot_of, diagonal[span], beta, residual, *box, goals[index], n_steps
        )
        _rescore(block, slot_of, beta, p, residual)


@compiled
def block_of(
    source: RowSource, rows: Indices, beta: Vector, memory: Vector
) -> tuple[RowSource, Matrix, Indices]:
    """Return the first arguments of `smo`, with the rows of the variables that are not zero written."""
    part, width = restricted(source, rows), -(-len(rows) // ROW_PADDING) * ROW_PADDING
    block, slot_of, n_held = memory[: len(rows) * width].reshape(len(rows), width), np.full(len(rows), -1), 0
    for k in range(len(beta)):
        if beta[k] != 0.0:
            slot_of[k], n_held = n_held, n_held + 1
            write_row(part, k, block[slot_of[k]])
    return part, block, slot_of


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
