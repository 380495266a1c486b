"""From the user's own kernel matrix to a checked Gram matrix, which reads it where it lies."""

from collections.abc import Callable

import numpy as np
from sklearn.utils import assert_all_finite

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import EPSILON, Indices, Reals
from sklearn_foundations._gram.forms import Form, Values
from sklearn_foundations._gram.stored import NearlySymmetricGram, StoredMatrix, symmetric_part
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.symmetry import SIDE, asymmetries
from sklearn_foundations._plan.plan import Plan, Storage
from sklearn_foundations.kernels._mercer import check_stored, some_of
from sklearn_foundations.svm._gram import Gram, require_moderate, stored_matrix
from sklearn_foundations.svm._kernel_choice import Precomputed


def precomputed_gram(
    rows: TrainingRows, planner: Callable[[Form], Plan], n_checked: int, workers: Workers
) -> Gram:
    values = np.ascontiguousarray(rows.samples.T if rows.samples.flags.f_contiguous else rows.samples)
    checked = some_of(rows.originals, n_checked)
    if len(values) <= n_checked:
        assert_all_finite(values, input_name="X")
    else:
        # A solver reads columns as rows, so one asymmetric entry outside the sample would void its proof.
        checked = np.union1d(checked, _least_symmetric_pair(values, rows.originals, workers))
    diagonal = values.diagonal()[rows.originals].astype(np.float64)
    require_moderate(diagonal, Precomputed())
    report = check_stored(values, checked)
    form = Values(values)
    plan = planner(form)
    if plan.storage is Storage.NONE and report.symmetric:
        matrix: StoredMatrix = NearlySymmetricGram(values, workers, max(report._asymmetry, EPSILON))
    else:
        matrix = stored_matrix(symmetric_part(values), plan, workers, EPSILON)
    return Gram(Precomputed(), form, plan, matrix, rows.originals, diagonal, report)


def _least_symmetric_pair(values: Reals, rows: Indices, workers: Workers) -> Indices:
    """Find it among these rows. The same pass refuses an entry that is not finite, in any row."""
    is_used = np.zeros(len(values))
    is_used[rows] = 1.0
    greatest = np.zeros(len(values))
    store = read_only(values)
    longest_first = range(0, len(values), SIDE)[::-1]
    workers.run(lambda top: asymmetries(store, is_used, top, greatest), longest_first)
    if not np.isfinite(greatest).all():
        assert_all_finite(values, input_name="X")
    if not greatest.any():
        return rows[:0]
    row = rows[greatest[rows].argmax()]
    with np.errstate(over="ignore"):
        return np.array([row, rows[np.abs(values[row, rows] - values[rows, row]).argmax()]])
