"""The solutions of all pairs, arranged as ``SVC`` arranges them.

Support vectors stand by class, then in the user's order. With two classes all signs are turned, so that
``classes_[1]`` is the positive one.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.persistence import FORMAT_VERSION
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.storage import packed
from sklearn_foundations._inputs.tables import take_in_float64
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.plan import Storage
from sklearn_foundations._plan.prediction import is_worth_sparse_matrix
from sklearn_foundations._solvers.dual.problem import Figures, Solution
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._certificate import certificate_of
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._one_vs_one import all_pairs, pair_of


def classifier_attributes(rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
    sign = -1.0 if len(rows.classes) == 2 else 1.0
    figures = solution.figures
    return _expansions(rows, gram, solution, sign) | {
        "classes_": rows.classes,
        "class_weight_": rows.class_weight,
        "margin_": _margins(figures),
        "n_iter_": figures.n_iter.astype(np.int32),
    }


def function_attributes(rows: TrainingRows, gram: Gram, solution: Solution) -> dict[str, Any]:
    """A regressor or a one-class model is laid out as one pair whose rows are all of the first class."""
    return _expansions(rows, gram, solution, 1.0) | {"n_iter_": int(solution.figures.n_iter[0])}


def _expansions(rows: TrainingRows, gram: Gram, solution: Solution, sign: float) -> dict[str, Any]:
    merged = sign * solution.beta
    support = np.flatnonzero(np.count_nonzero(merged, axis=0)[rows.merged_row] * rows.shares)
    labels = rows.labels[rows.merged_row[support]]
    support = support[np.argsort(labels, kind="stable")]

    intercept = sign * solution.figures.intercept
    coef = None
    if gram.centred:
        coef = _normals(merged, rows.labels, gram.centred.table)
        intercept -= coef @ gram.centred.centre
        if gram.centred.columns is not None:
            coef = sparse.csr_array(coef)
            parts = coef.data, gram.centred.columns[coef.indices], coef.indptr
            coef = sparse.csr_array(parts, (len(intercept), rows.samples.shape[1]))
        coef = packed(coef)
    is_stored = gram.plan.storage is not Storage.NONE
    certificate = certificate_of(
        solution, gram.is_mercer, gram.plan.entries.value + (", stored" if is_stored else "")
    )
    return {
        "support_vectors_": _support_vectors(gram.kernel, rows.samples, support),
        "support_": support.astype(np.int32),
        "n_support_": np.bincount(labels, minlength=len(rows.classes)).astype(np.int32),
        # Equal rows share their multiplier in proportion to their weights.
        "dual_coef_": np.asfortranarray(merged[:, rows.merged_row[support]] * rows.shares[support]),
        "intercept_": intercept,
        "_coef": coef,
        "kernel_": "precomputed" if isinstance(gram.kernel, Precomputed) else gram.kernel,
        "certificate_": certificate,
        "fit_status_": 0 if certificate.converged else 1,
        "shape_fit_": tuple(getattr(rows.samples, "shape", [count(rows.samples)])),
        "_format_version": FORMAT_VERSION,
    }


def _support_vectors(kernel: Kernel, samples: Samples, rows: Indices) -> Samples:
    if isinstance(kernel, Precomputed):
        return np.empty((0, 0))
    if kernel._is_built_in and kernel.requires_numeric:
        return take_in_float64(samples, rows)
    return kernel._copy_to_keep(samples, rows)


def _margins(figures: Figures) -> Vector:
    """1 / ‖w‖. It is infinite for w = 0, and NaN where an indefinite kernel makes ‖w‖² negative."""
    # Rounding alone can take a zero a little below zero.
    is_real = figures.squared_norm >= -1e-9 * np.abs(figures.dual)
    with np.errstate(divide="ignore"):
        return np.where(is_real, np.maximum(figures.squared_norm, 0.0) ** -0.5, np.nan)


def _normals(beta: Matrix, labels: Indices, table: Table) -> Table:
    """Return w = Σ β x for each pair. Many pairs of wide, sparse rows would not fit in memory as an array."""
    n_classes = len(beta) + 1
    slots, rows = np.nonzero(beta)
    pairs = pair_of(n_classes)[labels[rows], slots]
    shape = len(all_pairs(n_classes)), len(labels)
    if sparse.issparse(table) or is_worth_sparse_matrix(shape[0] * shape[1]):
        return sparse.csr_array((beta[slots, rows], (pairs, rows)), shape) @ table
    by_pair = np.zeros(shape)
    by_pair[pairs, rows] = beta[slots, rows]
    return by_pair @ table
