"""Least squares: the shortest w that minimises Σ weight · (w·x + b − y)² + α‖w‖²."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._inputs.tables import stored_as
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.primal.whitening import STRIP_ENTRIES, LeastSquaresProblem, whitening_basis

#: One solve, then corrections from the true residual, which win back the digits that A's products lose.
N_SOLVES = 3
MAX_LSMR_STEPS = 20_000
#: The residual of a solution is orthogonal to every column. A cosine above this shows a failure.
GREATEST_COSINE = 1e-7


class LeastSquaresFit(NamedTuple):
    #: The user's, with a row for each target.
    weights: Matrix
    rank: int | None
    leverage: Vector | None
    is_solved: bool = True


def solve_least_squares(problem: LeastSquaresProblem, method: Method, diagnostics: bool) -> LeastSquaresFit:
    design = problem.design
    rank = leverage = None
    if design.width == 1:
        coefficients = np.zeros((0, problem.targets.shape[1]))
        rank = 0
        leverage = np.zeros(design.n_rows)
    elif method is Method.LEAST_SQUARES_BY_COLUMNS:
        basis = whitening_basis(problem)
        coefficients = _by_columns(problem, basis)
        rank = basis.shape[1]
        leverage = _leverage(problem, basis) if diagnostics else None
    elif method is Method.LEAST_SQUARES_BY_ROWS:
        coefficients, rank, leverage = _by_rows(problem)
    else:
        coefficients = _by_iteration(problem)
    weights = problem.weights(coefficients)
    weights[:, -1] += problem.target_means
    leverage = (
        np.minimum(leverage + design.x0 * problem.shares, 1.0)
        if diagnostics and leverage is not None
        else None
    )
    is_solved = method is Method.LEAST_SQUARES_BY_COLUMNS or _is_minimum(problem, coefficients)
    return LeastSquaresFit(design.to_user(weights), rank, leverage, is_solved)


def _by_columns(problem: LeastSquaresProblem, basis: Matrix) -> Matrix:
    """w = B Bᵀ Aᵀ y."""
    coefficients = np.zeros((len(basis), problem.targets.shape[1]))
    for _ in range(N_SOLVES):
        coefficients -= basis @ (basis.T @ _gradient(problem, coefficients))
    return coefficients


def _leverage(problem: LeastSquaresProblem, basis: Matrix) -> Vector:
    """The hat matrix is (AB)(AB)ᵀ."""
    weights = problem.weights(basis)
    strips = spans(problem.design.n_rows, max(1, STRIP_ENTRIES // len(basis)))
    squares = [(problem.design.take(span).times(weights) ** 2).sum(axis=0) for span in strips]
    return problem.shares * np.concatenate(squares)


def _by_rows(problem: LeastSquaresProblem) -> tuple[Matrix, int, Vector]:
    """w = Aᵀ (AAᵀ + αI)⁺ y, for few sparse rows with many columns. Return the rank and the leverage too."""
    table = problem.design.table
    along = table @ problem.means - 0.5 * problem.means @ problem.means
    gram = stored_as(table @ table.T, as_sparse=False) - along - along[:, None]
    eigenvalues, vectors = np.linalg.eigh(problem.roots * gram * problem.roots.T)
    kept = eigenvalues > max(len(eigenvalues), 16) * EPSILON * eigenvalues[-1]
    vectors = vectors[:, kept]
    shifted = eigenvalues[kept] + problem.alpha
    duals = np.zeros_like(problem.targets)
    for _ in range(N_SOLVES):
        residuals = problem.targets - problem.times(problem.transposed_times(duals)) - problem.alpha * duals
        duals += vectors @ (vectors.T @ residuals / shifted[:, None])
    return problem.transposed_times(duals), len(shifted), vectors**2 @ (eigenvalues[kept] / shifted)


def _by_iteration(problem: LeastSquaresProblem) -> Matrix:
    """LSMR stays in A's row space, so it too finds the shortest solution."""
    operator = LinearOperator(
        problem.design.table.shape,
        matvec=lambda vector: problem.times(vector.reshape(-1, 1)),
        rmatvec=lambda vector: problem.transposed_times(vector.reshape(-1, 1)),
        dtype=np.float64,
    )
    options = {"atol": 1e-13, "btol": 1e-13, "conlim": 0.0, "maxiter": MAX_LSMR_STEPS}
    return np.column_stack(
        [lsmr(operator, y, np.sqrt(problem.alpha), **options)[0] for y in problem.targets.T]
    )


def _gradient(problem: LeastSquaresProblem, coefficients: Matrix) -> Matrix:
    return (
        problem.transposed_times(problem.times(coefficients) - problem.targets) + problem.alpha * coefficients
    )


def _is_minimum(problem: LeastSquaresProblem, coefficients: Matrix) -> bool:
    sizes = np.outer(np.sqrt(problem.lengths**2 + problem.alpha), np.linalg.norm(problem.targets, axis=0))
    return not (np.abs(_gradient(problem, coefficients)) > GREATEST_COSINE * sizes).any()
