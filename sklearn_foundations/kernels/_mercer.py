"""Testing Mercer's condition: every Gram matrix is symmetric and positive semi-definite."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from sklearn_foundations._core.threads import ALONE, spans
from sklearn_foundations._core.types import EPSILON, Indices, Mask, Matrix, Samples, Vector
from sklearn_foundations._gram.called import (
    MemoisedGram,
    NotFiniteError,
    call_for_block,
    precision_of,
    require_finite,
)
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.tables import as_kernel_values
from sklearn_foundations.kernels._adapters import KernelLike, as_kernel, is_precomputed
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._tiled_kernel import TiledKernel

MAX_ROWS = 1000
TILE_SIDE = 128
OPPOSITE_ENTRIES = 1990
#: Relative to the largest entry.
SLIGHT_FAULT = 1e-4
#: The square block stands first, because a function that mirrors a triangle may raise on the others.
OTHER_BLOCKS = ((20, 20), (12, 5), (1, 20))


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
        return _examine(gram[np.ix_(rows, rows)], rows)
    chosen = as_kernel(kernel)
    samples = chosen._checked(X)
    return _report(chosen._resolved_on(samples), samples, some_of(np.arange(count(samples)), MAX_ROWS))


def _report(kernel: Kernel, samples: Samples, rows: Indices) -> MercerReport:
    """Here a value that is not finite is a finding, and no error, even in a part of a combination."""
    try:
        return _examine_kernel(kernel, samples, rows, *_block(kernel, samples, rows, rows))
    except NotFiniteError:
        parts = kernel._parts() if isinstance(kernel, TiledKernel) else []
        reports = (_report(part, kernel._read_by(part, samples), rows) for part in parts)
        return MercerReport(False, all(report.symmetric for report in reports), math.nan, None, len(rows))


def check_for_fit(kernel: Kernel, samples: Samples, max_rows: int) -> MercerReport | None:
    """Return None for a Mercer kernel by construction, and raise if the values are those of no kernel."""
    if kernel._is_mercer_by_construction:
        return None
    rows = some_of(np.arange(count(samples)), max_rows)
    gram, precision = _block(kernel, samples, rows, rows)
    require_finite(gram, kernel, *[take(samples, rows)] * 2)
    report = _examine_kernel(kernel, samples, rows, gram, precision)
    if report._depends_on_block:
        raise ValueError(
            f"The kernel {kernel!r} is not a Mercer kernel, and no repair can help. {report} Mend the "
            "function. If its values are noisy, compute them once, and pass kernel='precomputed' to an SVM."
        )
    return report


def _block(kernel: Kernel, samples: Samples, rows: Indices, columns: Indices) -> tuple[NDArray[Any], float]:
    """Return K[rows, columns], and a precision that it is known not to exceed."""
    X, Y = take(samples, rows), take(samples, columns)
    if not (isinstance(kernel, TiledKernel) and kernel._keeps_formula):
        # A kernel may write each result to the same array.
        return call_for_block(kernel, X, Y).copy(), EPSILON
    # A combination returns float64, but is only as precise as its parts.
    matrix = kernel._matrix(X, Y, ALONE)
    return matrix.block(np.arange(len(rows)), np.arange(len(columns))), matrix.precision


def _examine_kernel(
    kernel: Kernel, samples: Samples, rows: Indices, gram: NDArray[Any], precision: float
) -> MercerReport:
    """Examine the Gram matrix of some `rows`, and ask for a few of its entries again in other blocks."""
    report = _examine(gram, rows, precision)
    if kernel._is_built_in or math.isnan(report.min_eigenvalue):
        return report
    precision, values = max(_apparent_precision(gram), precision), gram.astype(np.float64)
    # The root of a rounded distance keeps only half of its digits, so the tolerance is generous.
    spread = np.ptp(values) / (np.abs(values).max() or 1.0)
    tolerance = max(max(SLIGHT_FAULT, precision ** (1 / 3)) * spread, 4.0 * _entry_error(precision))
    lengths, rng = _lengths(values), np.random.default_rng(0)
    for height, width in OTHER_BLOCKS:
        # The same samples stand on both sides, one place apart, since a narrow kernel is zero between others.
        drawn = rng.permutation(len(rows))[: max(height, width)]
        some, others = drawn[:height], np.roll(drawn, 1)[:width]
        again, _ = _block(kernel, samples, rows[some], rows[others])
        before = values[np.ix_(some, others)]
        # √(Kᵢᵢ Kⱼⱼ) bounds an entry of a Mercer kernel, so large samples hide no fault among small ones.
        allowed = tolerance * np.maximum(np.outer(lengths[some], lengths[others]), np.abs(before))
        # A function that returns the transpose is left to the next block, whose wrong shape tells more.
        readings = (again, again.T) if (height, width) == OTHER_BLOCKS[0] else (again,)
        if all(_differs(one - before, allowed, some[:, None] == others) for one in readings):
            return replace(report, passed=False, _depends_on_block=True)
    return report


def check_memoised(matrix: MemoisedGram, n_rows: int, max_rows: int) -> MercerReport:
    """Examine a triangle, whose values the fit then reuses, and a sample of the entries opposite."""
    rows = some_of(np.arange(n_rows), max_rows)
    gram, (i, j) = matrix.block(rows, rows), np.tril_indices(len(rows), -1)
    some = some_of(np.arange(len(i)), OPPOSITE_ENTRIES)
    gram[i[some], j[some]] = matrix.evaluate(rows[i[some]], rows[j[some]])
    return _examine(gram, rows, matrix.precision)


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
            worst = gaps.max()
            pair = np.add(np.unravel_index(gaps.argmax(), gaps.shape), [first.start, second.start])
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
    entry_error = _entry_error(precision)
    symmetric = bool(np.abs(scaled - scaled.T).max() <= 4.0 * entry_error)
    # Independent errors move an eigenvalue by √n.
    tolerance = math.sqrt(len(rows)) * entry_error + len(rows) * precision
    witness = _witness(0.5 * (scaled + scaled.T), tolerance, rows, lengths)
    min_eigenvalue = largest * _least_eigenpair(0.5 * (gram + gram.T))[0]
    is_slight = symmetric and -min_eigenvalue < SLIGHT_FAULT * largest
    passed = symmetric and witness is None
    asymmetry = float(np.abs(gram - gram.T).max())
    return MercerReport(
        passed, symmetric, min_eigenvalue, witness, len(rows), is_slight, _asymmetry=asymmetry
    )


def _differs(changes: Matrix, allowed: Matrix, is_same_sample: Mask) -> bool:
    """A sample's distance from itself may be all rounding, so K(x, x) counts only if all change alike."""
    is_off = ~(np.abs(changes) <= allowed)
    is_offset = (
        is_same_sample.sum() == max(changes.shape)
        and is_off[is_same_sample].all()
        and np.ptp(changes[is_same_sample]) <= allowed.max()
    )
    return bool(is_off[~is_same_sample].any() or is_offset)


def _lengths(gram: Matrix) -> Vector:
    """Return √|K(x, x)|, above a floor, since a small value may be the rounded difference of larger ones."""
    sizes = np.abs(gram)
    typical = max(np.median(sizes.diagonal()), np.median(sizes)) or sizes.max()
    return np.sqrt(np.maximum(sizes.diagonal(), typical))


def _entry_error(precision: float) -> float:
    """A kernel's own arithmetic may lose many digits."""
    return max(precision ** (2 / 3), EPSILON**0.5)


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
