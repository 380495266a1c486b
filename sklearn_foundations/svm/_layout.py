"""The solutions of all pairs, arranged as ``SVC`` arranges them.

Support vectors stand by class, then in the user's order. In the pair (i, j), those of class i have their
coefficients in row j − 1 and those of class j in row i. With two classes all signs are turned, so that
``classes_[1]`` is the positive one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sklearn_foundations._inputs.tables import packed
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._types import Indices, Matrix, Table, Vector
from sklearn_foundations.svm._gram import CentredFeatures
from sklearn_foundations.svm._pairs import PairFit


@dataclass(frozen=True)
class Layout:
    support: Indices
    n_support: Indices
    dual_coef: Matrix
    intercept: Vector
    #: w for each pair, under a linear kernel.
    coef: Table | None


def lay_out(fits: Sequence[PairFit], rows: TrainingRows, features: CentredFeatures | None) -> Layout:
    n_classes = len(rows.classes)
    sign = -1.0 if n_classes == 2 else 1.0
    merged = np.zeros((n_classes - 1, len(rows.labels)))
    for fit in fits:
        opponents = np.where(rows.labels[fit.members] == fit.first, fit.second - 1, fit.first)
        merged[opponents, fit.members] = sign * fit.solution.beta

    support = np.flatnonzero(np.count_nonzero(merged, axis=0)[rows.merged_row] * rows.shares)
    labels = rows.labels[rows.merged_row[support]]
    support = support[np.argsort(labels, kind="stable")]
    # Equal rows share their multiplier in proportion to their weights.
    dual_coef = np.ascontiguousarray(merged[:, rows.merged_row[support]] * rows.shares[support])

    intercept = sign * np.array([fit.solution.intercept for fit in fits])
    coef = None
    if features is not None:
        coef = sign * _normals(fits, features.table)
        intercept -= coef @ features.centre
    return Layout(support, np.bincount(labels, minlength=n_classes), dual_coef, intercept, coef)


def _normals(fits: Sequence[PairFit], table: Table) -> Table:
    """Return w = Σ β x for each pair. Many pairs of wide, sparse rows would not fit in memory as an array."""
    beta = np.concatenate([fit.solution.beta for fit in fits])
    members = np.concatenate([fit.members for fit in fits])
    starts = np.cumsum([0] + [len(fit.members) for fit in fits])
    return packed(sparse.csr_array((beta, members, starts), shape=(len(fits), table.shape[0])) @ table)
