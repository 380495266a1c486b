"""Testing Mercer's condition: every Gram matrix is symmetric and positive semi-definite."""

import math
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._core.types import EPSILON, Indices, Reals, Samples
from sklearn_foundations._gram.called import (
    MemoisedGram,
    NotFiniteError,
    call_on_rows,
    precision_of,
    require_finite,
)
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.tables import as_kernel_values
from sklearn_foundations.kernels._adapters import KernelLike, as_kernel, is_precomputed
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._block_dependence import depends_on_block
from sklearn_foundations.kernels._mercer_report import MercerReport, examine
from sklearn_foundations.kernels._tiled_kernel import TiledKernel

MAX_ROWS = 1000
OPPOSITE_ENTRIES = 1990


def check_mercer(kernel: KernelLike, X: Samples) -> MercerReport:
    """Look for proof that a kernel is not a Mercer kernel.

    A failure is proof; a pass is only evidence, since other samples might fail. The tolerance follows the
    size, scale and dtype of the Gram matrix. A function also fails if an entry depends on the block in which
    it is asked for.

    Parameters
    ----------
    kernel : str, Kernel or callable
        Anything that :func:`as_kernel` takes, or ``"precomputed"``.
    X : samples, or a square matrix for ``"precomputed"``
        Of more than 1,000 samples, a fixed random 1,000 are used.

    Returns
    -------
    report
        ``passed`` and ``symmetric``; ``min_eigenvalue``, of the Gram matrix's symmetric part; and
        ``witness``, which is None or has ``rows`` of X and ``coefficients`` c with cᵀKc < 0.

    Examples
    --------
    >>> from sklearn_foundations.kernels import check_mercer
    >>> report = check_mercer("precomputed", [[1, 1, 1], [1, 1, -1], [1, -1, 1]])
    >>> print(report)
    The Gram matrix of 3 samples is not positive semi-definite (its least eigenvalue is -1).
    >>> report.witness.rows
    array([0, 1, 2])
    """
    if is_precomputed(kernel):
        gram = as_kernel_values(X, square=True, finite=False)
        rows = some_of(np.arange(len(gram)), MAX_ROWS)
        return examine(gram[np.ix_(rows, rows)], rows, EPSILON, is_for_fit=False)
    chosen = as_kernel(kernel)
    samples = chosen._checked(X)
    return _report(chosen._resolved_on(samples), samples, some_of(np.arange(count(samples)), MAX_ROWS))


def _report(kernel: Kernel, samples: Samples, rows: Indices) -> MercerReport:
    """Here a value that is not finite is a finding, and no error, even in a part of a combination."""
    try:
        return _examine_kernel(kernel, samples, rows, *_block(kernel, samples, rows, rows), False)
    except NotFiniteError:
        parts = kernel._parts() if isinstance(kernel, TiledKernel) else []
        reports = (_report(part, kernel._read_by(part, samples), rows) for part in parts)
        return MercerReport(False, all(report.symmetric for report in reports), math.nan, None, len(rows))


def check_for_fit(kernel: Kernel, samples: Samples, max_rows: int) -> MercerReport | None:
    """Return None for a Mercer kernel by construction, and raise if the values are those of no kernel."""
    if kernel._is_mercer_by_construction:
        return None
    return checked_block(kernel, samples, some_of(np.arange(count(samples)), max_rows), max_rows)[0]


def checked_block(
    kernel: Kernel, samples: Samples, rows: Indices, max_rows: int
) -> tuple[MercerReport, Reals]:
    """Compute K[rows, rows], and check at most so many of those rows for a fit."""
    block, precision = _block(kernel, samples, rows, rows)
    if not np.isfinite(block).all():
        require_finite(block, kernel, *[take(samples, rows)] * 2)
    chosen = some_of(np.arange(len(rows)), max_rows)
    report = _examine_kernel(kernel, samples, rows[chosen], _square(block, chosen), precision, True)
    if report._depends_on_block:
        raise ValueError(
            f"The kernel {kernel!r} is not a Mercer kernel, and no repair can help. {report} Mend the "
            "function. If its values are noisy, compute them once, and pass kernel='precomputed' to an SVM."
        )
    return report, block


def _block(kernel: Kernel, samples: Samples, rows: Indices, columns: Indices) -> tuple[Reals, float]:
    """Return K[rows, columns], and a precision that it is known not to exceed."""
    if not (isinstance(kernel, TiledKernel) and kernel._keeps_formula):
        # A kernel may write each result to the same array.
        block = call_on_rows(kernel, samples, rows, samples, columns).copy()
        return block, precision_of(block)
    # A combination returns float64, but is only as precise as its parts.
    matrix = kernel._matrix(take(samples, rows), take(samples, columns), ALONE)
    return matrix.block(np.arange(len(rows)), np.arange(len(columns))), matrix.precision


def _examine_kernel(
    kernel: Kernel, samples: Samples, rows: Indices, gram: Reals, precision: float, is_for_fit: bool
) -> MercerReport:
    report = examine(gram, rows, precision, is_for_fit)
    if kernel._is_built_in or math.isnan(report.min_eigenvalue):
        return report
    if depends_on_block(gram, precision, lambda i, j: _block(kernel, samples, rows[i], rows[j])[0]):
        return replace(report, passed=False, _depends_on_block=True)
    return report


def check_memoised(matrix: MemoisedGram, n_rows: int, max_rows: int) -> MercerReport:
    """Examine a triangle, whose values the fit then reuses, and a sample of the entries opposite."""
    rows = some_of(np.arange(n_rows), max_rows)
    gram, (i, j) = matrix.block(rows, rows), np.tril_indices(len(rows), -1)
    some = some_of(np.arange(len(i)), OPPOSITE_ENTRIES)
    gram[i[some], j[some]] = matrix.evaluate(rows[i[some]], rows[j[some]])
    return examine(gram, rows, matrix.precision, is_for_fit=True)


def check_stored(values: Reals, rows: Indices) -> MercerReport:
    return examine(_square(values, rows), rows, EPSILON, is_for_fit=True)


def _square(values: Reals, rows: Indices) -> Reals:
    """Return values[rows, rows] for increasing rows, in half the time that indexing takes."""
    return values if len(rows) == len(values) else values.take(len(values) * rows[:, None] + rows)


def some_of(rows: Indices, max_rows: int) -> Indices:
    return rows if len(rows) <= max_rows else np.sort(np.random.default_rng(0).choice(rows, max_rows, False))
