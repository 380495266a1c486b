"""The solutions of all pairs, arranged as ``SVC`` arranges them.

Support vectors stand by class, then in the user's order. With two classes all signs are turned, so that
``classes_[1]`` is the positive one.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.persistence import FORMAT_VERSION
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.tables import packed, take_in_float64
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual.batch import Figures, Solutions
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._certificate import certificate_of
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._one_vs_one import all_pairs, pair_of

DUAL_ATTRIBUTES = ("support_vectors_", "dual_coef_")


def classifier_attributes(rows: TrainingRows, gram: Gram, solutions: Solutions) -> dict[str, Any]:
    sign, figures = -1.0 if len(rows.classes) == 2 else 1.0, solutions.figures
    return _expansions(rows, gram, solutions, sign) | {
        "classes_": rows.classes,
        "class_weight_": rows.class_weight,
        "margin_": _margins(figures),
        "n_iter_": figures.n_iter.astype(np.int32),
    }


def function_attributes(rows: TrainingRows, gram: Gram, solutions: Solutions) -> dict[str, Any]:
    """A regressor or a one-class model is laid out as one pair whose rows are all of the first class."""
    return _expansions(rows, gram, solutions, 1.0) | {"n_iter_": int(solutions.figures.n_iter[0])}


def _expansions(rows: TrainingRows, gram: Gram, solutions: Solutions, sign: float) -> dict[str, Any]:
    n_classes, figures = len(rows.classes), solutions.figures
    merged = sign * solutions.beta
    support = np.flatnonzero(np.count_nonzero(merged, axis=0)[rows.merged_row] * rows.shares)
    labels = rows.labels[rows.merged_row[support]]
    support = support[np.argsort(labels, kind="stable")]

    intercept, coef, is_precomputed = sign * figures.intercept, None, isinstance(gram.kernel, Precomputed)
    if features := gram.features:
        coef = _normals(merged, rows.labels, features.table, gram.matrix)
        intercept -= coef @ features.centre
        if features.columns is not None:
            coef = sparse.csr_array(coef)
            parts = coef.data, features.columns[coef.indices], coef.indptr
            coef = sparse.csr_array(parts, (len(intercept), rows.samples.shape[1]))
        coef = packed(coef)
    certificate = certificate_of(solutions, gram.is_mercer, gram.matrix.traits.name)
    fitted = {
        "support_vectors_": _support_vectors(gram.kernel, rows.samples, support),
        "support_": support.astype(np.int32),
        "n_support_": np.bincount(labels, minlength=n_classes).astype(np.int32),
        # Equal rows share their multiplier in proportion to their weights.
        "dual_coef_": np.asfortranarray(merged[:, rows.merged_row[support]] * rows.shares[support]),
        "intercept_": intercept,
        "_coef": coef,
        "kernel_": "precomputed" if is_precomputed else gram.kernel,
        "certificate_": certificate,
        "fit_status_": 0 if certificate.converged else 1,
        "shape_fit_": tuple(getattr(rows.samples, "shape", [count(rows.samples)])),
        "_format_version": FORMAT_VERSION,
    }
    lock_unread(fitted)
    return fitted


def lock_unread(fitted: Mapping[str, Any]) -> None:
    """A linear kernel's model predicts from w, so an edit of its dual form must fail rather than be lost."""
    if fitted.get("_coef") is None:
        return
    for table in map(fitted.__getitem__, DUAL_ATTRIBUTES):
        for array in (table.data, table.indices, table.indptr) if sparse.issparse(table) else (table,):
            array.flags.writeable = False


def _support_vectors(kernel: Kernel, samples: Samples, rows: Indices) -> Samples:
    if isinstance(kernel, Precomputed):
        return np.empty((0, 0))
    if kernel._is_built_in and kernel.requires_numeric:
        return take_in_float64(samples, rows)
    return kernel._copy_to_keep(take(samples, rows))


def _margins(figures: Figures) -> Vector:
    """1 / ‖w‖. It is infinite for w = 0, and NaN where an indefinite kernel makes ‖w‖² negative."""
    # Rounding alone can take a zero a little below zero.
    is_real = figures.squared_norm >= -1e-9 * np.abs(figures.dual)
    with np.errstate(divide="ignore"):
        return np.where(is_real, np.maximum(figures.squared_norm, 0.0) ** -0.5, np.nan)


def _normals(beta: Matrix, labels: Indices, table: Table | None, matrix: KernelMatrix) -> Table:
    """Return w = Σ β x for each pair. Many pairs of wide, sparse rows would not fit in memory as an array."""
    n_classes, (slots, rows) = len(beta) + 1, np.nonzero(beta)
    pairs, shape = pair_of(n_classes)[labels[rows], slots], (len(all_pairs(n_classes)), len(labels))
    # For a few pairs, BLAS is done before a sparse matrix could be built.
    if shape[0] <= 10 and isinstance(table, np.ndarray):
        by_pair = np.zeros(shape)
        by_pair[pairs, rows] = beta[slots, rows]
        return by_pair @ table
    by_pair = sparse.csr_array((beta[slots, rows], (pairs, rows)), shape)
    if table is not None:
        return by_pair @ table
    each = (slice(*ends) for ends in pairwise(by_pair.indptr))
    return np.array([matrix.features(by_pair.indices[at]).combine(by_pair.data[at])[:-1] for at in each])
