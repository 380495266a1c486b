"""Least squares: the shortest w that minimises Σ weight · (w·x + b − y)² + α‖w‖²."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import EPSILON, Matrix, Table, Vector
from sklearn_foundations._plan.primal import MAX_SPARSE_FACTOR, least_squares_method
from sklearn_foundations.linear._lstsq.centred import CentredDesign
from sklearn_foundations.linear._lstsq.whitening import STRIP_ENTRIES, whitening_basis

#: One solve, then corrections from the true residual, which win back the digits that A's products lose.
N_SOLVES = 3
MAX_LSMR_STEPS = 20_000
#: The residual of a solution is orthogonal to every column. A cosine above this is reported.
GREATEST_COSINE = 1e-7


@dataclass(frozen=True)
class LeastSquaresFit:
    #: A row for each target, with the intercept last.
    weights: Matrix
    rank: int | None
    leverage: Vector | None


@dataclass(frozen=True)
class _Solution:
    coefficients: Matrix
    rank: int | None = None
    leverage: Vector | None = None


def least_squares(
    table: Table,
    targets: Matrix,
    row_weights: Vector,
    alpha: float,
    fit_intercept: bool,
    diagnostics: bool = False,
    precision: float = EPSILON,
) -> LeastSquaresFit:
    """Solve for each column of `targets`. Every weight must be positive, and `precision` is the table's."""
    design = CentredDesign(table, row_weights, bool(fit_intercept), precision)
    target_mean = row_weights @ targets / design.total * design.fit_intercept
    centred = design.roots * (targets - target_mean)
    n_rows, n_columns = design.shape
    if n_columns == 0:
        solution = _Solution(np.zeros((0, targets.shape[1])), 0, np.zeros(n_rows))
    elif (method := least_squares_method(n_rows, n_columns, design.is_sparse)) == "columns":
        solution = _by_columns(design, centred, alpha, diagnostics)
    else:
        by_rows = method == "rows"
        solution = (
            _by_rows(design, centred, alpha)
            if by_rows
            else _by_iteration(design, centred, alpha, diagnostics)
        )
        _warn_unless_solved(design, centred, alpha, solution.coefficients)

    weights = np.zeros((targets.shape[1], table.shape[1] + 1))
    weights[:, design.columns] = solution.coefficients.T
    weights[:, -1] = target_mean - design.mean @ solution.coefficients
    leverage = None
    if diagnostics and solution.leverage is not None:
        leverage = np.minimum(solution.leverage + row_weights / design.total * design.fit_intercept, 1.0)
    return LeastSquaresFit(weights, solution.rank, leverage)


def _by_columns(design: CentredDesign, targets: Matrix, alpha: float, diagnostics: bool) -> _Solution:
    """w = B Bᵀ Aᵀ y, and the hat matrix is (AB)(AB)ᵀ."""
    basis = whitening_basis(design, alpha)
    coefficients = basis @ (basis.T @ design.transposed_times(targets))
    for _ in range(N_SOLVES - 1):
        coefficients += basis @ (basis.T @ _downhill(design, targets, alpha, coefficients))
    leverage = None
    if diagnostics:
        strips = spans(design.shape[0], max(1, STRIP_ENTRIES // design.shape[1]))
        leverage = np.concatenate([(design.times(basis, rows) ** 2).sum(axis=1) for rows in strips])
    return _Solution(coefficients, basis.shape[1], leverage)


def _by_rows(design: CentredDesign, targets: Matrix, alpha: float) -> _Solution:
    """w = Aᵀ (AAᵀ + αI)⁺ y, for few sparse rows with many columns."""
    eigenvalues, vectors = np.linalg.eigh(design.row_products())
    kept = eigenvalues > max(len(eigenvalues), 16) * EPSILON * eigenvalues[-1]
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    duals, coefficients = np.zeros_like(targets), np.zeros((design.shape[1], targets.shape[1]))
    for _ in range(N_SOLVES):
        residuals = targets - design.times(coefficients) - alpha * duals
        duals += vectors @ (vectors.T @ residuals / (eigenvalues + alpha)[:, None])
        coefficients = design.transposed_times(duals)
    return _Solution(coefficients, len(eigenvalues), vectors**2 @ (eigenvalues / (eigenvalues + alpha)))


def _by_iteration(design: CentredDesign, targets: Matrix, alpha: float, diagnostics: bool) -> _Solution:
    """LSMR stays in A's row space, so it too finds the shortest solution."""
    if diagnostics:
        raise ValueError(
            f"diagnostics=True needs a factorisation, which sparse input gets only with at most "
            f"{MAX_SPARSE_FACTOR:,} rows or columns; got {design.shape}. Pass X as an array instead."
        )
    operator = LinearOperator(
        design.shape,
        matvec=lambda vector: design.times(vector.reshape(-1, 1)),
        rmatvec=lambda vector: design.transposed_times(vector.reshape(-1, 1)),
        dtype=np.float64,
    )
    options = {"damp": np.sqrt(alpha), "atol": 1e-13, "btol": 1e-13, "conlim": 0.0, "maxiter": MAX_LSMR_STEPS}
    return _Solution(np.column_stack([lsmr(operator, target, **options)[0] for target in targets.T]))


def _downhill(design: CentredDesign, targets: Matrix, alpha: float, coefficients: Matrix) -> Matrix:
    return design.transposed_times(targets - design.times(coefficients)) - alpha * coefficients


def _warn_unless_solved(design: CentredDesign, targets: Matrix, alpha: float, coefficients: Matrix) -> None:
    limits = GREATEST_COSINE * np.outer(np.sqrt(design.lengths**2 + alpha), np.linalg.norm(targets, axis=0))
    if (np.abs(_downhill(design, targets, alpha, coefficients)) > limits).any():
        warnings.warn(
            "Least squares did not reach the minimum: this sparse X is too ill-conditioned. Scale its "
            "columns (for example with MaxAbsScaler), raise alpha, or pass X as an array.",
            ConvergenceWarning,
            stacklevel=5,
        )
