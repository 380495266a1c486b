"""The kernel matrix of the training rows, for each way that a kernel can be given."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.processes import Processes
from sklearn_foundations._core.threads import ALONE, Workers
from sklearn_foundations._core.types import EPSILON, Indices, Samples, Table, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._gram.pointwise import MemoisedGram
from sklearn_foundations._gram.remote import RemoteMatrix, shared_out
from sklearn_foundations._gram.stored import StoredGram
from sklearn_foundations._gram.tiled import TiledMatrix
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.tables import (
    centre_of,
    is_plain_array,
    packed,
    shifted,
    take_in_float64,
    without_unused_columns,
)
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual.strategy import fits_cache, is_worth_sharing
from sklearn_foundations.kernels import Kernel, Linear, Pointwise
from sklearn_foundations.kernels._adapters import Symmetrised
from sklearn_foundations.kernels._mercer import MercerReport, check_for_fit, check_memoised, check_stored
from sklearn_foundations.svm._kernel_choice import Precomputed

#: The solvers multiply kernel values together, and the products must not overflow.
GREATEST_KERNEL_VALUE = 1e150
#: The dual objective sees only a kernel's symmetric part, which costs a copy of a stored matrix, or twice the
#: calls of a function. An asymmetry up to these counts as rounding error in the certificate instead.
STORED_ASYMMETRY, CALLED_ASYMMETRY = 16.0 * EPSILON, 1e-12


@dataclass(frozen=True)
class CentredFeatures:
    """The rows that a linear kernel is fitted on. If Σβ = 0, a shift changes only the intercept."""

    #: None if the matrix centres the rows as it reads them.
    table: Table | None
    centre: Vector
    #: Which of the user's columns these are, if some were dropped for being all zero.
    columns: Indices | None


@dataclass(frozen=True)
class Gram:
    """Merged training row i is row `rows[i]` of `matrix`."""

    #: With its parameters fixed.
    kernel: Kernel
    matrix: KernelMatrix
    rows: Indices
    diagonal: Vector
    #: None if the kernel is a Mercer kernel by construction.
    mercer_report: MercerReport | None
    features: CentredFeatures | None = None

    @property
    def is_mercer(self) -> bool:
        return self.mercer_report is None or self.mercer_report.passed


def stored_gram(rows: TrainingRows, n_checked: int, workers: Workers) -> Gram:
    values, kernel = rows.samples, Precomputed()
    diagonal = values.diagonal()[rows.originals].astype(np.float64)
    _require_moderate(diagonal, kernel)
    report = check_stored(values, rows.originals, n_checked)
    if report.symmetric and report._asymmetry <= STORED_ASYMMETRY:
        matrix = StoredGram(values, workers, max(report._asymmetry, EPSILON))
    else:
        symmetric_part = np.add(values, values.T, dtype=np.float64)
        symmetric_part *= 0.5
        matrix = StoredGram(symmetric_part, workers)
    return Gram(kernel, matrix, rows.originals, diagonal, report)


def resolved_kernel(kernel: Kernel, rows: TrainingRows) -> tuple[Kernel, Samples]:
    """Return the kernel with its parameters fixed on the merged rows, and those rows."""
    if kernel._is_built_in and kernel.requires_numeric:
        samples = packed(take_in_float64(rows.samples, rows.originals))
    else:
        samples = take(rows.samples, rows.originals)
    with renumbered(rows.originals):
        return kernel._resolved_on(samples, rows.weights), samples


def is_linear(kernel: Kernel) -> bool:
    return isinstance(kernel, Linear) and kernel._is_built_in


def gram_of(
    kernel: Kernel,
    samples: Samples,
    n_checked: int,
    workers: Workers,
    cache_bytes: int = 0,
    may_shift: bool = True,
    processes: Processes | None = None,
) -> Gram:
    """Return the matrix of a resolved kernel on all these samples, which it may overwrite."""
    features, n_rows = None, count(samples)
    if type(kernel) is Pointwise and fits_cache(n_rows, cache_bytes):
        evaluate = kernel._on_pairs(samples)
        if processes:
            processes.set_state(partial(kernel._on_pairs, samples), is_thread_safe=False)
            evaluate = shared_out(evaluate, processes)
        memo, rows = MemoisedGram(evaluate, n_rows), np.arange(n_rows)
        found = check_memoised(memo, evaluate, n_rows, n_checked)
        if _is_symmetric_but_for_rounding(found, memo):
            diagonal = memo.entries(rows, rows)
            _require_moderate(diagonal, kernel)
            return Gram(kernel, _with_asymmetry(memo, found), rows, diagonal, found)
    if is_linear(kernel):
        is_wide = issparse(samples) and 0 < samples.nnz < 4 * samples.shape[1]
        samples, columns = without_unused_columns(samples) if is_wide else (samples, None)
        # Centring saves the digits of rows that lie far from the origin.
        centre = centre_of(samples) if may_shift else np.zeros(samples.shape[1])
        samples = shifted(samples, centre) if issparse(samples) else np.subtract(samples, centre, out=samples)
        features = CentredFeatures(samples, centre, columns)
    report = check_for_fit(kernel, samples, n_checked)
    if report is not None and not report.symmetric:
        kernel = Symmetrised(kernel)
    diagonal = kernel._checked_diagonal(samples)
    _require_moderate(diagonal, kernel)
    fitted, matrix = _symmetric_matrix(kernel, samples, report, workers)
    if processes and is_worth_sharing(
        matrix.traits, processes.is_cluster or processes.n_workers > workers.n_helpers + 1
    ):
        build = partial(_matrix_in_worker, fitted, *_compact(samples, kernel))
        processes.set_state(build, matrix.traits.is_thread_safe)
        matrix = RemoteMatrix(matrix, processes)
    return Gram(kernel, matrix, np.arange(len(diagonal)), diagonal, report, features)


def _symmetric_matrix(
    kernel: Kernel, samples: Samples, report: MercerReport | None, workers: Workers
) -> tuple[Kernel, TiledMatrix]:
    """An asymmetry that passes the Mercer check cannot matter to a prediction, but can void a proof."""
    matrix = kernel._matrix(samples, samples, workers)
    if report is None or kernel._is_built_in or isinstance(kernel, Symmetrised):
        return kernel, matrix
    if _is_symmetric_but_for_rounding(report, matrix):
        return kernel, _with_asymmetry(matrix, report)
    return Symmetrised(kernel), Symmetrised(kernel)._matrix(samples, samples, workers)


def _is_symmetric_but_for_rounding(report: MercerReport, matrix: KernelMatrix) -> bool:
    return report.symmetric and report._asymmetry <= max(CALLED_ASYMMETRY, 4.0 * matrix.traits.precision)


def _with_asymmetry(matrix: TiledMatrix, report: MercerReport) -> TiledMatrix:
    matrix.traits = replace(matrix.traits, precision=max(matrix.traits.precision, report._asymmetry))
    return matrix


def _compact(samples: Samples, kernel: Kernel) -> tuple[Samples, bool]:
    """Return what to send, and whether that is float32 in place of float64, which it equals."""
    if kernel._is_built_in and is_plain_array(samples):
        with np.errstate(over="ignore"):
            if np.array_equal(narrow := samples.astype(np.float32), samples):
                return narrow, True
    return samples, False


def _matrix_in_worker(kernel: Kernel, samples: Samples, is_narrowed: bool) -> KernelMatrix:
    samples = samples.astype(np.float64) if is_narrowed else samples
    return kernel._matrix(samples, samples, ALONE)


def without_copy(gram: Gram, copy: Samples, rows: TrainingRows, is_batched: bool) -> Gram:
    """Free a large copy of narrow rows, by letting its matrix read the user's table instead."""
    if gram.features is not None:
        return gram
    return replace(gram, matrix=gram.matrix.in_place_of(copy, rows.samples, rows.originals))


def _require_moderate(diagonal: Vector, kernel: Kernel) -> None:
    largest = np.abs(diagonal).max()
    if largest > GREATEST_KERNEL_VALUE:
        raise ValueError(
            f"The kernel {kernel!r} reaches {largest:.3g}, so the solver would overflow (the limit is "
            f"{GREATEST_KERNEL_VALUE:g}). Scale the features or the kernel."
        )


def mercer_warnings(gram: Gram, policy: str, uses_cvxopt: bool) -> list[Warning]:
    """Raise, or return a warning, if the kernel failed its check."""
    if gram.is_mercer:
        return []
    given = gram.kernel.kernel if isinstance(gram.kernel, Symmetrised) else gram.kernel
    finding = f"The kernel {given!r} is not a Mercer kernel. {gram.mercer_report}"
    message = (
        f"{finding} So the fit may stop at a local optimum, and its certificate proves nothing. Change the "
        "kernel (check_mercer shows where it fails), repair it with KernelFeatures(kernel, negative='clip') "
        "before a linear kernel, or accept this with mercer='ignore'."
    )
    if uses_cvxopt:
        raise ValueError(
            f"{finding} solver='qp' needs one: change the kernel, or use solver='decomposition'."
        )
    if policy == "raise":
        raise ValueError(message)
    return [UserWarning(message)] if policy == "warn" else []
