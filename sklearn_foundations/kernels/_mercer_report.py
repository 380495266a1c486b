"""Whether one Gram matrix is symmetric and positive semi-definite, to within rounding."""

import math
from bisect import bisect_left
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf

from sklearn_foundations._core.blas import BLAS
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals, Vector
from sklearn_foundations._gram.called import precision_of

#: Relative to the largest entry.
SLIGHT_FAULT = 1e-4
#: OpenBLAS factorises a smaller matrix on one thread.
LEAST_THREADED_ROWS = 128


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
    _depends_on_block: bool = field(default=False, repr=False)
    #: The greatest |K(x, z) − K(z, x)|, relative to the largest entry. Rounding passes as `symmetric`.
    _asymmetry: float = field(default=0.0, repr=False)
    #: That of the type in which the kernel gave its values.
    _precision: float = field(default=EPSILON, repr=False)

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
        if self._depends_on_block:
            return (
                f"{subject} has entries that change with the block in which they are asked for. A kernel "
                "must compute each K(x, z) from x and z alone: it cannot mirror a triangle, or take a scale "
                "from the block, because its two arguments usually hold different samples."
            )
        faults = [] if self.symmetric else ["is not symmetric"]
        if self.witness:
            faults.append(
                f"is not positive semi-definite (its least eigenvalue is {self.min_eigenvalue:.3g})"
            )
        hint = " So small a fault may come from rounding in the kernel's own code." if self._is_slight else ""
        return f"{subject} {' and '.join(faults)}.{hint}"


def examine(given: Reals, rows: Indices, known_precision: float, is_for_fit: bool) -> MercerReport:
    """A fit reads no eigenvalue of a matrix that passes, so it gets the lower bound of 0."""
    largest = float(max(given.max(), -given.min())) or 1.0
    if not math.isfinite(largest):
        return MercerReport(False, np.allclose(given, given.T, equal_nan=True), math.nan, None, len(rows))
    precision = max(apparent_precision(given), known_precision)
    # Scaling each sample to unit length keeps the signs of the eigenvalues, and stops large samples from
    # hiding a fault among small ones. The floor keeps the rounding of large ones from showing as a fault.
    gram = np.divide(given, largest, dtype=np.float64)
    squared_lengths = np.maximum(np.abs(gram.diagonal()), precision ** (1 / 3))
    allowed_asymmetry = 4.0 * entry_error(precision)
    # Independent errors move an eigenvalue by √n.
    tolerance = math.sqrt(len(rows)) * entry_error(precision) + len(rows) * precision
    asymmetry = float((gram - gram.T).max())
    passed = MercerReport(True, True, 0.0, None, len(rows), _asymmetry=asymmetry, _precision=known_precision)
    is_clearly_symmetric = asymmetry <= allowed_asymmetry * squared_lengths.min()
    # A factorisation reads one triangle, which moves an eigenvalue by at most n times the asymmetry.
    shifts = tolerance * squared_lengths - len(rows) * asymmetry
    if is_for_fit and is_clearly_symmetric and _has_cholesky_factor(gram, shifts):
        return passed
    lengths = np.sqrt(squared_lengths)
    scaled = gram / np.outer(lengths, lengths)
    symmetric = bool((scaled - scaled.T).max() <= allowed_asymmetry)
    witness = _witness(0.5 * (scaled + scaled.T), tolerance, rows, lengths)
    least = _least_eigenpair(0.5 * (gram + gram.T))[0]
    return replace(
        passed,
        passed=symmetric and witness is None,
        symmetric=symmetric,
        min_eigenvalue=largest * least,
        witness=witness,
        _is_slight=symmetric and -least < SLIGHT_FAULT,
    )


def entry_error(precision: float) -> float:
    """A kernel's own arithmetic may lose many digits."""
    return max(precision ** (2 / 3), EPSILON**0.5)


@np.errstate(over="ignore")
def apparent_precision(values: Reals) -> float:
    """Fractions that all fit float32 were computed in it, whatever their dtype now."""
    # One row nearly always settles it.
    fits = values.itemsize > 4 and all(
        (some.astype(np.float32) == some).all() for some in (values[0], values)
    )
    was_narrow = fits and not np.array_equal(values, np.round(values))
    return float(np.finfo(np.float32).eps) if was_narrow else precision_of(values)


def _has_cholesky_factor(gram: Matrix, shifts: Vector) -> bool:
    """Say whether gram + diag(shifts) is positive definite, in a tenth of the time that eigenvalues take."""
    # The constant is far below any shift. It keeps products of tiny entries from underflowing, which is slow.
    shifted = gram + 1e-100
    shifted.flat[:: len(gram) + 1] += shifts
    # SciPy's BLAS threads would have to wait for NumPy's, which still spin after the kernel's call.
    with BLAS.shared() if len(gram) >= LEAST_THREADED_ROWS else nullcontext():
        return dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)[1] == 0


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
