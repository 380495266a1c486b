"""From a kernel and the training rows to a checked Gram matrix, built as its plan says."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.processes import Piece, Processes
from sklearn_foundations._core.threads import ALONE, Workers
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._gram.cache import ColumnCache
from sklearn_foundations._gram.called import MemoisedGram
from sklearn_foundations._gram.float32 import Float32Gram, panels_in_float32, products_in_float32
from sklearn_foundations._gram.forms import Calls, Distances, DotProducts, Form, Values
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._gram.remote import RemoteMatrix, shared_out
from sklearn_foundations._gram.stored import StoredGram, StoredMatrix, copy_of, symmetric_part
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import centre_of, packed, rows_at, shifted, without_unused_columns
from sklearn_foundations._inputs.tables import is_plain_array, take_in_float64
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._plan.dual import is_one_call, plan_fit
from sklearn_foundations._plan.entries import Entries, are_pairs_worth_sharing, costs_of, is_worth_sharing
from sklearn_foundations._plan.plan import Plan, Settings, Sizes, Storage
from sklearn_foundations._solvers.dual.problem import DualProblem
from sklearn_foundations.kernels import Kernel, Linear
from sklearn_foundations.kernels._adapters import Symmetrised
from sklearn_foundations.kernels._matrices import matrix_of
from sklearn_foundations.kernels._mercer import check_for_fit, check_memoised, checked_block
from sklearn_foundations.kernels._mercer_report import MercerReport

#: The solvers multiply kernel values together, and the products must not overflow.
GREATEST_KERNEL_VALUE = 1e150
#: The dual objective sees only a kernel's symmetric part, which costs twice the calls of a function. An
#: asymmetry up to this counts as rounding error in the certificate instead.
CALLED_ASYMMETRY = 1e-12


@dataclass(frozen=True)
class CentredFeatures:
    """The rows that a linear kernel is fitted on. If Σβ = 0, a shift changes only the intercept."""

    table: Table
    centre: Vector
    #: Which of the user's columns these are, if some were dropped for being all zero.
    columns: Indices | None


@dataclass(frozen=True)
class Gram:
    """Merged training row i is row `rows[i]` of `matrix`, and has `diagonal[i]`."""

    #: With its parameters fixed.
    kernel: Kernel
    form: Form
    plan: Plan
    matrix: KernelMatrix
    rows: Indices
    diagonal: Vector
    #: None if the kernel is a Mercer kernel by construction.
    mercer_report: MercerReport | None
    in_float32: Float32Gram | None = None
    centred: CentredFeatures | None = None
    #: If other processes can gain by whole problems: returns `function(gram, *piece)` for each piece.
    on_workers: Callable[[Callable[..., Any], list[Piece]], list[Any]] | None = None

    @property
    def is_mercer(self) -> bool:
        return self.mercer_report is None or self.mercer_report.passed

    def problem(
        self, members: Indices, linear_term: Vector, lower: Vector, upper: Vector, **others: Any
    ) -> DualProblem:
        """State a problem with a variable for each of some merged rows. By default its one sum is Σβ = 0."""
        n = len(members)
        defaults: dict[str, Any] = {
            "ends": np.array([0, n]),
            "groups": np.zeros(n, np.int8),
            "start": np.zeros(n),
        }
        table = self.form.X if isinstance(self.form, DotProducts) and self.form.is_linear else None
        return DualProblem(
            matrix=self.matrix,
            rows=self.rows[members],
            diagonal=self.diagonal[members],
            linear_term=linear_term,
            lower=lower,
            upper=upper,
            in_float32=self.in_float32,
            features=None if table is None else partial(_features, table, self.matrix.workers),
            **defaults | others,
        )

    def at(self, positions: Indices) -> "Gram":
        """Return the same matrix for some of its training rows."""
        return replace(self, rows=self.rows[positions], diagonal=self.diagonal[positions])

    def on(self, workers: Workers) -> "Gram":
        matrix = copy.copy(self.matrix)
        matrix.workers = workers
        return replace(self, matrix=matrix)

    def replanned(self, sizes: Sizes, settings: Settings) -> "Gram":
        """Return the same matrix, with the methods that suit other problems on it."""
        plan = plan_fit(self.form, sizes, settings, self.plan.entries, self.plan.storage)
        return replace(
            self, plan=plan, in_float32=self.in_float32 or _in_float32(self.form, plan, self.matrix.workers)
        )

    def stored(self, memory: Vector | None = None) -> "Gram":
        """Return it with the storage of its plan, in `memory`, which a cache of columns needs."""
        matrix = self.matrix
        storage = self.plan.storage
        if storage is Storage.NONE or isinstance(matrix, StoredMatrix):
            return self
        everyone = np.arange(self.rows.max() + 1)
        if storage is Storage.COLUMNS:
            return replace(
                self, matrix=ColumnCache(matrix, everyone, np.empty(0) if memory is None else memory)
            )
        values = copy_of(matrix, everyone, self.plan.band_width, memory)
        return replace(self, matrix=stored_matrix(values, self.plan, matrix.workers, matrix.precision))


def stored_matrix(values: Matrix, plan: Plan, workers: Workers, precision: float) -> StoredMatrix:
    kind = StoredMatrix if plan.storage is Storage.SMALL else StoredGram
    return kind(values, workers, precision)


def gram_of(
    kernel: Kernel,
    samples: Samples,
    planner: Callable[[Form], Plan],
    n_checked: int,
    workers: Workers,
    may_shift: bool = True,
    processes: Processes | None = None,
) -> Gram:
    """Return the matrix of a resolved kernel on all these samples, which a linear one overwrites."""
    centred = _centred(samples, may_shift) if is_linear(kernel) else None
    samples = centred.table if centred else samples
    rows = np.arange(count(samples))
    form = kernel._against(samples)(None)
    plan = planner(form)
    is_stored_now = plan.storage in (Storage.SMALL, Storage.WHOLE) and not kernel._is_built_in
    if is_stored_now and is_one_call(len(rows), n_checked, bool(processes)):
        return _from_one_call(kernel, samples, form, plan, n_checked, workers)
    matrix = _matrix(kernel, samples, form, plan, workers, processes)
    if isinstance(matrix, MemoisedGram):
        report: MercerReport | None = check_memoised(matrix, len(rows), n_checked)
    else:
        report = check_for_fit(kernel, samples, n_checked)
    fitted = kernel
    if report is not None and not _is_symmetric(kernel, report):
        # An asymmetry that passes the Mercer check cannot matter to a prediction, but can void a proof.
        fitted = Symmetrised(kernel)
        kernel = kernel if report.symmetric else fitted
        form = fitted._against(samples)(None)
        plan = planner(form)
        matrix = matrix_of(form, workers, plan.entries)
    elif report is not None and not kernel._is_built_in:
        matrix.precision = max(report._precision, report._asymmetry)
    gram = Gram(
        kernel, form, plan, matrix, rows, np.empty(0), report, _in_float32(form, plan, workers), centred
    )
    if is_stored_now:
        return _with_diagonal(
            (_shared_out(gram, fitted, samples, processes) if processes else gram).stored(), samples
        )
    gram = _with_diagonal(gram, samples)
    return _shared_out(gram, fitted, samples, processes) if processes else gram


def _from_one_call(
    kernel: Kernel, samples: Samples, form: Form, plan: Plan, n_checked: int, workers: Workers
) -> Gram:
    """Store the same block that is checked."""
    rows = np.arange(count(samples))
    report, block = checked_block(kernel, samples, rows, n_checked)
    matrix = stored_matrix(symmetric_part(block), plan, workers, report._precision)
    kernel = kernel if report.symmetric else Symmetrised(kernel)
    return _with_diagonal(Gram(kernel, form, plan, matrix, rows, np.empty(0), report), samples)


def _with_diagonal(gram: Gram, samples: Samples) -> Gram:
    """Read it off the matrix if that keeps its values, which spares a user's kernel many small calls."""
    matrix = gram.matrix
    if isinstance(matrix, StoredMatrix | MemoisedGram):
        diagonal = matrix.diagonal()
    else:
        diagonal = gram.kernel._checked_diagonal(samples)
    require_moderate(diagonal, gram.kernel)
    return replace(gram, diagonal=diagonal)


def _centred(samples: Table, may_shift: bool) -> CentredFeatures:
    """Centring saves the digits of rows that lie far from the origin."""
    columns = None
    if issparse(samples) and 0 < samples.nnz < 4 * samples.shape[1]:
        samples, columns = without_unused_columns(samples)
    centre = centre_of(samples) if may_shift else np.zeros(samples.shape[1])
    table = shifted(samples, centre) if issparse(samples) else np.subtract(samples, centre, out=samples)
    return CentredFeatures(table, centre, columns)


def _features(table: Table, workers: Workers, rows: Indices) -> DesignMatrix:
    return DesignMatrix(rows_at(table, rows), workers)


def _matrix(
    kernel: Kernel, samples: Samples, form: Form, plan: Plan, workers: Workers, processes: Processes | None
) -> KernelMatrix:
    if processes and plan.entries is Entries.MEMOISED and isinstance(form, Calls) and form.on_pairs:
        processes.set_state(partial(_pairs_in_worker, kernel, samples), is_thread_safe=False)
        form = replace(form, on_pairs=shared_out(form.on_pairs, processes))
    return matrix_of(form, workers, plan.entries)


def _in_float32(form: Form, plan: Plan, workers: Workers) -> Float32Gram | None:
    if not (plan.uses_float32 and isinstance(form, Distances)):
        return None
    is_panels = plan.entries in (Entries.PANELS, Entries.GAUSS_TRANSFORM)
    return (panels_in_float32 if is_panels else products_in_float32)(form.dot_products, workers)


def _is_symmetric(kernel: Kernel, report: MercerReport) -> bool:
    if not report.symmetric or kernel._is_built_in:
        return report.symmetric
    return report._asymmetry <= max(CALLED_ASYMMETRY, 4.0 * report._precision)


def _shared_out(gram: Gram, kernel: Kernel, samples: Samples, processes: Processes) -> Gram:
    """Let other processes build the same matrices, if they can gain on this one's threads."""
    costs = costs_of(gram.form, gram.plan.entries)
    core_ratio = processes.n_workers / (gram.matrix.workers.n_helpers + 1)
    shares_products = is_worth_sharing(costs, core_ratio)
    shares_pairs = are_pairs_worth_sharing(costs, core_ratio) and gram.plan.storage is Storage.NONE
    if gram.plan.entries is Entries.MEMOISED or not (shares_products or shares_pairs):
        return gram
    # Numbers that float32 holds exactly travel in half the bytes.
    with np.errstate(over="ignore"):
        is_narrowed = kernel._is_built_in and is_plain_array(samples)
        is_narrowed = is_narrowed and np.array_equal(samples.astype(np.float32), samples)
    sent = samples.astype(np.float32) if is_narrowed else samples
    processes.set_state(
        partial(_matrices_in_worker, kernel, sent, is_narrowed, gram.plan), costs.is_thread_safe
    )
    matrices = _both(gram.matrix, gram.in_float32)
    if shares_pairs:
        gram = replace(gram, on_workers=partial(_on_workers, processes, gram))
    if not shares_products:
        return gram
    return _with(gram, [RemoteMatrix(matrices, at, costs.entry, processes) for at in range(len(matrices))])


def _on_workers(
    processes: Processes, local: Gram, function: Callable[..., Any], pieces: list[Piece]
) -> list[Any]:
    """Each worker has the matrices already, so the rest of the Gram travels without them."""
    bare = _with(replace(local, form=Values(np.empty((0, 0)))), [None, None])
    return processes.map(
        partial(_call_with, function, bare), _both(local.matrix, local.in_float32), pieces, 1.0
    )


def _call_with(function: Callable[..., Any], bare: Gram, matrices: list[KernelMatrix], *piece: Any) -> Any:
    return function(_with(bare, matrices), *piece)


def _with(gram: Gram, matrices: list[Any]) -> Gram:
    in_float32 = gram.in_float32 and replace(gram.in_float32, matrix=matrices[1])
    return replace(gram, matrix=matrices[0], in_float32=in_float32)


def _matrices_in_worker(
    kernel: Kernel, samples: Samples, is_narrowed: bool, plan: Plan
) -> list[KernelMatrix]:
    form = kernel._against(samples.astype(np.float64) if is_narrowed else samples)(None)
    return _both(matrix_of(form, ALONE, plan.entries), _in_float32(form, plan, ALONE))


def _both(matrix: KernelMatrix, in_float32: Float32Gram | None) -> list[KernelMatrix]:
    return [matrix, in_float32.matrix] if in_float32 else [matrix]


def _pairs_in_worker(kernel: Any, samples: Samples) -> Callable[[Indices, Indices], Vector]:
    return kernel._on_pairs(samples)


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


def require_moderate(diagonal: Vector, kernel: Kernel) -> None:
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
