"""Finding *landmarks* z and a projection P such that φ(x) = K(x, z) P is a feature map for a kernel."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._gram.matrix import KernelMatrix

CANDIDATES = 128
#: A pivot is taken if its residual is at least this share of the greatest, which keeps the factor stable.
LEAST_PIVOT_SHARE = 0.1
#: Residuals and eigenvalues below this many times an entry's rounding error are noise.
NOISE = 100.0
ROWS_FOR_ERROR = 300
#: Short products keep Ctrl-C prompt.
ROWS_PER_STRIP = 1024


@dataclass(frozen=True)
class Factorisation:
    landmarks: Indices
    projection: Matrix
    #: The share of the kernel that the features miss.
    error: float
    is_indefinite: bool = False
    #: Whether every sample is explained to within `tol`, or rounding.
    is_complete: bool = True


def pivoted_cholesky(
    matrix: KernelMatrix, diagonal: Vector, weights: Vector, max_rank: int, tol: float
) -> Factorisation:
    """Build K ≈ LLᵀ, always adding the samples that the columns so far explain worst.

    Each sample is scaled to unit length, so that small ones are explained as well as large ones. Pivots are
    chosen among a few candidates at a time, so that the work on all rows is done by matrix products.
    """
    rows = np.arange(len(diagonal))
    lengths = np.sqrt(np.where(diagonal > 0.0, diagonal, 1.0))
    residuals = diagonal / lengths**2
    # In this order, the columns that are never reached take no memory.
    factor = np.zeros((len(rows), min(max_rank, len(rows))), order="F")
    pivots, strips = np.arange(0), spans(len(rows), ROWS_PER_STRIP)

    def unexplained(some_rows: Indices, columns: Indices, known: Matrix) -> Matrix:
        block = matrix.block(some_rows, columns) / lengths[some_rows, None] / lengths[columns]
        require_finite(block, "The kernel")
        return block - known @ factor[columns, : len(pivots)].T

    def add_columns(span: slice, chosen: Indices, triangle: Matrix) -> None:
        columns = unexplained(rows[span], chosen, factor[span, : len(pivots)])
        new = solve_triangular(triangle, columns.T, lower=True, check_finite=False).T
        factor[span, len(pivots) : len(pivots) + len(chosen)] = new
        residuals[span] -= np.einsum("ij,ij->i", new, new)

    floor = max(tol, NOISE * matrix.precision)
    while len(pivots) < factor.shape[1] and residuals.max() > floor:
        rank, candidates = len(pivots), np.argsort(-residuals, kind="stable")[:CANDIDATES]
        small = unexplained(candidates, candidates, factor[candidates, :rank])
        least_pivot = max(LEAST_PIVOT_SHARE * residuals.max(), floor)
        if small.diagonal().max() <= least_pivot:
            residuals[candidates] = np.minimum(residuals[candidates], small.diagonal())
            continue
        triangle, order, n_found, _ = dpstrf(small, lower=True, tol=least_pivot)
        n_new = min(n_found, factor.shape[1] - rank)
        chosen = candidates[order[:n_new] - 1]
        matrix.workers.run(partial(add_columns, chosen=chosen, triangle=triangle[:n_new, :n_new]), strips)
        residuals[chosen] = 0.0
        pivots = np.append(pivots, chosen)

    rank = len(pivots)
    inverse = solve_triangular(factor[pivots, :rank], np.eye(rank), lower=True) if rank else np.eye(0)
    error = (weights * diagonal) @ np.maximum(residuals, 0.0) / (weights @ diagonal or 1.0)
    is_indefinite = bool(residuals.min() < -(matrix.precision**0.25))
    projection = inverse.T / lengths[pivots, None]
    return Factorisation(pivots, projection, float(error), is_indefinite, bool(residuals.max() <= floor))


def repaired_spectrum(
    matrix: KernelMatrix, weights: Vector, max_rank: int, tol: float, flip: bool
) -> Factorisation:
    """With K = UΛUᵀ on the landmarks, map to the features of U max(Λ, 0) Uᵀ, or if `flip`, of U |Λ| Uᵀ."""
    shuffled = np.random.default_rng(0).permutation(len(weights))
    landmarks, others = np.sort(shuffled[:max_rank]), shuffled[max_rank:][:ROWS_FOR_ERROR]
    # With these factors, the spectrum is that of the matrix in which each row is repeated by its weight.
    roots = np.sqrt(weights[landmarks])[:, None]
    values, vectors = np.linalg.eigh(roots * matrix.block(landmarks, landmarks) * roots.T)
    sizes = np.abs(values)
    order = np.argsort(-sizes, kind="stable")
    is_real = sizes[order] > max(tol, NOISE * matrix.precision) * sizes.max()
    values, vectors = values[order[is_real]], vectors[:, order[is_real]]
    # An eigenvector's sign is arbitrary; this fixes it whatever the order of the rows.
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    projection = roots * vectors / np.sqrt(np.abs(values))

    error = float(sizes[order[~is_real]].sum() / (sizes.sum() or 1.0))
    if len(others):
        features, exact = matrix.matvec(others, landmarks, projection), matrix.block(others, others)
        missed = exact - (features * np.sign(values)) @ features.T
        error = float(np.linalg.norm(missed) / (np.linalg.norm(exact) or 1.0))
    return Factorisation(landmarks, projection if flip else projection[:, values > 0.0], error)
