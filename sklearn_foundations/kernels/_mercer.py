"""Testing Mercer's condition: every Gram matrix is symmetric and positive semi-definite."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._threads import ALONE, spans
from sklearn_foundations._types import EPSILON, Indices, Matrix, Samples, Vector
from sklearn_foundations.kernels._adapters import KernelLike, as_kernel, is_precomputed
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._matrices.called import call_for_block, precision_of, require_finite
from sklearn_foundations.kernels._matrices.stored import as_kernel_values
from sklearn_foundations.kernels._tiled_kernel import TiledKernel

MAX_ROWS = 1000
TILE_SIDE = 128
#: Relative to the largest entry.
SLIGHT_FAULT = 1e-4


@dataclass(frozen=True, eq=False)
class MercerWitness:
    """Rows of X, and a vector c for which cᵀKc < 0 on their Gram matrix K."""

    rows: Indices
    coefficients: Vector


@dataclass(frozen=True, eq=False)
class MercerReport:
    """What :func:`check_mercer` found. Print it for a sentence."""

    passed: bool
    symmetric: bool
    min_eigenvalue: float
    witness: MercerWitness | None
    _n_rows: int = field(repr=False)
    _is_slight: bool = field(default=False, repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        subject = f"The Gram matrix of {self._n_rows} samples"
        if self.passed:
            return (
                f"{subject} is symmetric and positive semi-definite, to within rounding. "
                "That is evidence of a Mercer kernel, not proof."
            )
        if math.isnan(self.min_eigenvalue):
            return f"{subject} has NaN or infinite entries."
        faults = [] if self.symmetric else ["is not symmetric"]
        if self.witness:
            faults.append(
                f"is not positive semi-definite (its least eigenvalue is {self.min_eigenvalue:.3g})"
            )
        hint = " So small a fault may come from rounding in the kernel's own code." if self._is_slight else ""
        return f"{subject} {' and '.join(faults)}.{hint}"


def check_mercer(kernel: KernelLike, X: Samples) -> MercerReport:
    """Look for proof that a kernel is not a Mercer kernel.

    A failure is proof; a pass is only evidence, since other samples might fail. The tolerance follows the
    size, scale and dtype of the Gram matrix.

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
        return _examine(gram[np.ix_(rows, rows)], rows)
    chosen = as_kernel(kernel)
    samples = chosen._checked(X)
    return _check_resolved(chosen._resolved_on(samples), samples, MAX_ROWS)


def check_for_fit(kernel: Kernel, samples: Samples, max_rows: int) -> MercerReport | None:
    """Return None for a Mercer kernel by construction, and raise if the values are not even finite."""
    if kernel._is_mercer_by_construction:
        return None
    report = _check_resolved(kernel, samples, max_rows)
    require_finite(np.array(report.min_eigenvalue), kernel)
    return report


def _check_resolved(kernel: Kernel, samples: Samples, max_rows: int) -> MercerReport:
    rows = some_of(np.arange(count(samples)), max_rows)
    X, Y = take(samples, rows), take(samples, rows)
    if not (isinstance(kernel, TiledKernel) and kernel._keeps_formula):
        return _examine(call_for_block(kernel, X, Y), rows)
    # A combination returns float64, but is only as precise as its parts.
    matrix = kernel._matrix(X, Y, ALONE)
    return _examine(matrix.block(np.arange(len(rows)), np.arange(len(rows))), rows, matrix.precision)


def check_stored(gram: NDArray[Any], rows: Indices, max_rows: int) -> MercerReport:
    """A solver reads columns as rows, so one asymmetric entry outside the sample would void its proof."""
    chosen = some_of(rows, max_rows)
    if len(chosen) < len(rows):
        chosen = np.union1d(chosen, _least_symmetric_pair(gram, rows))
    return _examine(gram[np.ix_(chosen, chosen)], chosen)


@np.errstate(over="ignore")
def _least_symmetric_pair(gram: NDArray[Any], rows: Indices) -> Indices:
    is_unused = np.ones(len(gram), dtype=bool)
    is_unused[rows] = False
    worst, pair = 0.0, rows[:0]
    for first, second in combinations_with_replacement(spans(len(gram), TILE_SIDE), 2):
        gaps = np.abs(gram[first, second] - gram[second, first].T)
        gaps[is_unused[first]] = gaps[:, is_unused[second]] = 0.0
        if gaps.max() > worst:
            worst, pair = (
                gaps.max(),
                np.add(np.unravel_index(gaps.argmax(), gaps.shape), [first.start, second.start]),
            )
    return pair


def some_of(rows: Indices, max_rows: int) -> Indices:
    return rows if len(rows) <= max_rows else np.sort(np.random.default_rng(0).choice(rows, max_rows, False))


def _examine(given: NDArray[Any], rows: Indices, known_precision: float = EPSILON) -> MercerReport:
    if not np.isfinite(given).all():
        return MercerReport(False, np.allclose(given, given.T, equal_nan=True), math.nan, None, len(rows))
    precision = max(_apparent_precision(given), known_precision)
    largest = float(np.abs(given).max()) or 1.0
    gram = given.astype(np.float64) / largest
    # Scaling each sample to unit length keeps the signs of the eigenvalues, and stops large samples from
    # hiding a fault among small ones. The floor keeps the rounding of large ones from showing as a fault.
    lengths = np.sqrt(np.maximum(np.abs(gram.diagonal()), precision ** (1 / 3)))
    scaled = gram / np.outer(lengths, lengths)
    # A kernel's own arithmetic may lose many digits. Independent errors move an eigenvalue by √n.
    entry_error = max(precision ** (2 / 3), EPSILON**0.5)
    symmetric = bool(np.abs(scaled - scaled.T).max() <= 4.0 * entry_error)
    tolerance = math.sqrt(len(rows)) * entry_error + len(rows) * precision
    witness = _witness(0.5 * (scaled + scaled.T), tolerance, rows, lengths)
    min_eigenvalue = largest * _least_eigenpair(0.5 * (gram + gram.T))[0]
    is_slight = symmetric and -min_eigenvalue < SLIGHT_FAULT * largest
    return MercerReport(
        symmetric and witness is None, symmetric, min_eigenvalue, witness, len(rows), is_slight
    )


def _apparent_precision(values: NDArray[Any]) -> float:
    """Fractions that all fit float32 were computed in it, whatever their dtype now."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    was_narrow = np.array_equal(narrow, values) and not np.array_equal(values, np.round(values))
    return max(precision_of(narrow if was_narrow else values), precision_of(values))


def _witness(scaled: Matrix, tolerance: float, rows: Indices, lengths: Vector) -> MercerWitness | None:
    """Find a negative direction, then keep only as many of its heaviest rows as still have one."""
    value, vector = _least_eigenpair(scaled)
    if value >= -tolerance:
        return None
    heaviest = np.argsort(-np.abs(vector), kind="stable")

    def eigenpair_of_first(size: int) -> tuple[float, Vector]:
        chosen = np.sort(heaviest[:size])
        return _least_eigenpair(scaled[np.ix_(chosen, chosen)])

    size = bisect_left(
        range(len(rows)), True, lo=1, key=lambda size: eigenpair_of_first(size)[0] < -tolerance
    )
    chosen = np.sort(heaviest[:size])
    coefficients = eigenpair_of_first(size)[1] / lengths[chosen]
    return MercerWitness(rows[chosen], coefficients / np.linalg.norm(coefficients))


def _least_eigenpair(matrix: Matrix) -> tuple[float, Vector]:
    values, vectors = eigh(matrix, subset_by_index=(0, 0), driver="evx", check_finite=False)
    return float(values[0]), vectors[:, 0]
