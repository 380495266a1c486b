"""Least squares: the shortest w that minimises Σ weight · (w·x + b − y)² + α‖w‖².

The usual method finds a basis B for which AB has orthonormal columns, so that A⁺ = B (AB)ᵀ. The rank is
decided with A's columns scaled to unit length, so that it does not depend on their units. B is then moved
into A's row space, which makes the solution the shortest in the user's own units.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.linalg import eigh, qr, svd
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import LinearOperator, lsmr

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import EPSILON, Matrix, Vector
from sklearn_foundations._inputs.storage import require_moderate_columns, stored_as
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._plan.methods import Method

#: AᵀA squares the condition number, so only its eigenvalues above this share of the largest are trusted.
TRUSTED_EIGENVALUE = 1e-8
#: Rounding that is said to be coarser than this is not believed: the numbers are probably exact.
GREATEST_NOISE = 1e-4
STRIP_ENTRIES = 2**21
#: A column whose unit vector is this near the row space takes no part in any linear dependence.
INDEPENDENT = 1e-12
#: One solve, then corrections from the true residual, which win back the digits that A's products lose.
N_SOLVES = 3
MAX_LSMR_STEPS = 20_000
#: The residual of a solution is orthogonal to every column. A cosine above this shows a failure.
GREATEST_COSINE = 1e-7


class LeastSquaresProblem:
    """Minimise ‖Aw − targets‖² + α‖w‖², where A = √shares · (X − means) is never formed.

    Each target has a column of coefficients w, with an entry for each column of X that is not constant.
    """

    def __init__(
        self, design: DesignMatrix, targets: Matrix, row_weights: Vector, alpha: float, precision: float
    ) -> None:
        """Every weight must be positive. `precision` is the relative rounding error of the user's table."""
        self.shares = row_weights / row_weights.sum()
        self.roots = np.sqrt(self.shares)[:, None]
        self.alpha = alpha / float(row_weights.sum())
        self.target_means = design.x0 * (self.shares @ targets)
        self.targets = self.roots * (targets - self.target_means)
        given = design.moments(self.shares)
        require_moderate_columns(design.table, given[1, :-1])
        # AᵀA doubles the digits that a column loses by lying off centre.
        centred = design.centred(given, far=1.0)
        sums, squares = (given if centred is design else centred.moments(self.shares))[:, :-1]
        variances = squares - design.x0 * sums**2
        distances = design.x0 * np.abs(given[0, :-1])
        # What is left of a constant column is rounding error.
        columns = np.flatnonzero(variances > (EPSILON * distances) ** 2 + 1e-9 * squares)
        self.design = centred.narrowed(columns)
        self.means = design.x0 * sums[columns]
        self.lengths = np.sqrt(variances[columns])
        #: The rounding error that each column came with, relative to its length.
        self.noise = precision * np.hypot(distances[columns] / self.lengths, 1.0)

    def weights(self, coefficients: Matrix) -> Matrix:
        """Return the design matrix's weights whose scores are (X − means) w."""
        return np.column_stack([coefficients.T, -self.means @ coefficients])

    def times(self, coefficients: Matrix) -> Matrix:
        return self.roots * self.design.times(self.weights(coefficients)).T

    def transposed_times(self, residuals: Matrix) -> Matrix:
        sums = self.design.combine((self.roots * residuals).T).T
        return sums[:-1] - np.outer(self.means, sums[-1])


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
        basis = _whitening_basis(problem)
        coefficients = _by_columns(problem, basis)
        rank = basis.shape[1]
        leverage = _leverage(problem, basis) if diagnostics else None
    elif method is Method.LEAST_SQUARES_BY_ROWS:
        coefficients, rank, leverage = _by_rows(problem)
    else:
        coefficients = _by_iteration(problem)
    weights = problem.weights(coefficients)
    weights[:, -1] += problem.target_means
    if leverage is not None:
        leverage = np.minimum(leverage + design.x0 * problem.shares, 1.0) if diagnostics else None
    is_solved = method is Method.LEAST_SQUARES_BY_COLUMNS or _is_minimum(problem, coefficients)
    return LeastSquaresFit(design.to_user(weights), rank, leverage, is_solved)


def _by_columns(problem: LeastSquaresProblem, basis: Matrix) -> Matrix:
    """w = B Bᵀ Aᵀ y."""
    coefficients = np.zeros((len(basis), problem.targets.shape[1]))
    for _ in range(N_SOLVES):
        coefficients -= basis @ (basis.T @ _gradient(problem, coefficients))
    if np.abs(problem.lengths[:, None] * basis).max(initial=0.0) < TRUSTED_EIGENVALUE**-0.5:
        return coefficients
    # B magnifies the rounding of the long sums in Aᵀr, so the last correction forms AB first, as QR would.
    residuals = problem.roots * (problem.times(coefficients) - problem.targets)
    gradient = sum(scores @ residuals[strip] for strip, scores in _scores_by_strip(problem, basis))
    return coefficients - basis @ (gradient + problem.alpha * basis.T @ coefficients)


def _scores_by_strip(problem: LeastSquaresProblem, basis: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """Yield some rows, and their part of ((X − means) B)ᵀ."""
    weights = problem.weights(basis)
    for strip in spans(problem.design.n_rows, max(1, STRIP_ENTRIES // len(basis))):
        yield strip, problem.design.take(strip).times(weights)


def _leverage(problem: LeastSquaresProblem, basis: Matrix) -> Vector:
    """The hat matrix is (AB)(AB)ᵀ."""
    squares = [(scores**2).sum(axis=0) for _, scores in _scores_by_strip(problem, basis)]
    return problem.shares * np.concatenate(squares)


def _whitening_basis(problem: LeastSquaresProblem) -> Matrix:
    """With a penalty, it is the matrix A stacked on √α I that B makes orthonormal."""
    n_rows, n_columns = problem.design.table.shape
    spectrum = _from_normal_equations(problem) if n_rows >= n_columns else None
    singular_values, directions = spectrum or _from_orthogonal_factor(problem)
    basis = directions / singular_values / problem.lengths[:, None]
    if len(singular_values) < n_columns:
        _shorten(basis, directions, problem.lengths)
    if problem.alpha == 0.0:
        return basis
    triangle = qr(np.vstack([np.eye(basis.shape[1]), np.sqrt(problem.alpha) * basis]), mode="r")
    return solve_triangular(triangle, basis.T, trans="T").T


def _rank_threshold(problem: LeastSquaresProblem, largest: float, directions: Matrix) -> Vector:
    """A direction is null if A shrinks it to the rounding of the arithmetic, or of the columns themselves."""
    inherited = np.linalg.norm(problem.noise[:, None] * directions, axis=0)
    arithmetic = max(*problem.design.table.shape, 16) * EPSILON * largest
    return np.maximum(arithmetic, np.minimum(2.0 * inherited, GREATEST_NOISE))


def _from_normal_equations(problem: LeastSquaresProblem) -> tuple[Vector, Matrix] | None:
    """The quick way. Return None unless each direction is either well determined or truly null."""
    lengths = problem.lengths[:, None]
    products = problem.design.scatter(problem.shares)[:-1, :-1] - np.outer(problem.means, problem.means)
    eigenvalues, vectors = eigh(products / lengths / lengths.T)
    trusted = eigenvalues > TRUSTED_EIGENVALUE * eigenvalues[-1]
    values = eigenvalues[trusted]
    directions = vectors[:, trusted]
    if not trusted.all():
        # Random mixtures of the doubtful directions, cleared of the trusted ones, must vanish under A.
        probes = vectors[:, ~trusted] @ np.random.default_rng(0).normal(size=(np.count_nonzero(~trusted), 2))
        leak = problem.transposed_times(problem.times(probes / lengths)) / lengths
        probes -= directions @ (directions.T @ leak / values[:, None])
        probes /= np.linalg.norm(probes, axis=0)
        sizes = np.linalg.norm(problem.times(probes / lengths), axis=0)
        if (sizes > _rank_threshold(problem, np.sqrt(values[-1]), probes)).any():
            return None
    return np.sqrt(values), directions


def _from_orthogonal_factor(problem: LeastSquaresProblem) -> tuple[Vector, Matrix]:
    """The accurate way: QR, one strip of rows at a time, then the SVD of its small triangle."""
    n_rows, n_columns = problem.design.table.shape
    triangle: Matrix = np.zeros((0, n_columns))
    for rows in spans(n_rows, max(2 * n_columns, STRIP_ENTRIES // n_columns)):
        strip = stored_as(problem.design.read(rows), as_sparse=False) - problem.means
        stacked = np.vstack([triangle, problem.roots[rows] * strip / problem.lengths])
        triangle = np.asarray(qr(stacked, mode="r")) if len(stacked) > n_columns else stacked
    directions, singular_values, _ = svd(triangle.T, full_matrices=False)
    kept = singular_values > _rank_threshold(problem, singular_values[0], directions)
    return singular_values[kept], directions[:, kept]


def _shorten(basis: Matrix, directions: Matrix, lengths: Vector) -> None:
    """Replace each basis vector by the shortest that gives the same fit.

    Only columns in a dependence are touched: the others may be in units so different that their rounding
    errors would swamp the choice.
    """
    dependent = np.flatnonzero(1.0 - (directions**2).sum(axis=1) > INDEPENDENT)
    # Householder QR is accurate on rows of very different sizes if the largest stand first.
    dependent = dependent[np.argsort(-lengths[dependent], kind="stable")]
    row_space = directions[dependent]
    if len(dependent) < len(directions):
        vectors, values, _ = svd(row_space, full_matrices=False)
        row_space = vectors[:, values > 0.5]
    constraints = row_space * lengths[dependent, None]
    orthonormal, triangle = qr(constraints)
    basis[dependent] = orthonormal @ solve_triangular(triangle, constraints.T @ basis[dependent], trans="T")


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
    damp = np.sqrt(problem.alpha)
    return np.column_stack([lsmr(operator, target, damp, **options)[0] for target in problem.targets.T])


def _gradient(problem: LeastSquaresProblem, coefficients: Matrix) -> Matrix:
    residuals = problem.times(coefficients) - problem.targets
    return problem.transposed_times(residuals) + problem.alpha * coefficients


def _is_minimum(problem: LeastSquaresProblem, coefficients: Matrix) -> bool:
    sizes = np.outer(np.sqrt(problem.lengths**2 + problem.alpha), np.linalg.norm(problem.targets, axis=0))
    return not (np.abs(_gradient(problem, coefficients)) > GREATEST_COSINE * sizes).any()
