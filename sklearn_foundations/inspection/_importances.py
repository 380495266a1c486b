"""How far the scores move when one feature alone is redrawn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import Workers, borrow_blas_threads, spans
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._inputs.samples import count, is_two_dimensional, take
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._native.explanations import CellTables, add_changes
from sklearn_foundations.inspection._cells import Cells, linear_parts
from sklearn_foundations.inspection._model import Model, model_of
from sklearn_foundations.inspection._terms import NotSeparableError, Separated, separated
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.svm._kernel_choice import Precomputed

#: The mean is over so many pairs of rows, among at most the second number of rows.
N_PAIRS = 4096
MOST_ROWS = 1024
#: A kernel that must be computed anew for each feature gets fewer pairs, if those would take so many terms.
MOST_TERMS = 2e11
LEAST_PAIRS = 256
#: Rows are paired within groups of this size, which share their tables.
ROWS_AT_ONCE = 128
SPARSE_ROWS_AT_ONCE = 4096


def feature_importances(model: Any, X: Samples | None = None) -> Vector:
    """Return each feature's share of how far the scores move when one feature alone is redrawn.

    A feature's importance is the mean of (f(x) − f(x′))², where x′ is a row x with that feature from another
    row, summed over the scores. So it counts the feature's interactions too, as Sobol's total index does. The
    mean is exact for a linear model, and on up to 64 rows. Otherwise it is over some thousands of pairs of
    rows, which are the same in every call.

    Parameters
    ----------
    model : fitted estimator
        As in :func:`shapley_values`, with any kernel on a table.
    X : table, default=None
        The rows to draw from. A kernel model outside a Pipeline may do without, and uses its support vectors.

    Returns
    -------
    ndarray of shape (n_features,)
        For the features of :func:`shapley_values`. They sum to 1, and are equal if no score moves at all.

    Examples
    --------
    >>> from sklearn_foundations import LeastSquaresRegressor
    >>> from sklearn_foundations.inspection import feature_importances
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> feature_importances(LeastSquaresRegressor().fit(X, [0, 4, 2, 6]), X).round(6)
    array([0.8, 0.2])
    """
    explained = model_of(model)
    function = explained.scores
    if isinstance(function.kernel, Precomputed):
        raise ValueError(
            "A precomputed matrix has no features to redraw. Pass the kernel itself to the model."
        )
    samples = _support_vectors(explained) if X is None else explained.read(X)
    table = samples if is_two_dimensional(samples) else np.array(samples, dtype=object)
    if not is_two_dimensional(table):
        raise ValueError(
            "Importances need a table, but this model reads samples of another kind. Use influential_samples."
        )
    if count(table) < 2:
        raise ValueError("Importances need at least two rows to redraw a feature from. Pass more as X.")
    features = explained.features(table if X is None else X, table.shape[1])
    n_features = len(features.names)
    squares = np.zeros(n_features)
    if count(function.centres):
        try:
            kernel = separated(function.kernel, table)
        except NotSeparableError:
            squares = _by_predicting(function, table, features.owners, n_features)
        else:
            squares = _by_terms(function, kernel, table, features.owners[kernel.columns], n_features)
    require_finite(squares, function.kernel)
    return squares / squares.sum() if squares.any() else np.full(n_features, 1.0 / n_features)


def _support_vectors(model: Model) -> Samples:
    if model.parts.steps or model.on_samples is None:
        raise ValueError(
            "feature_importances needs X, such as the training rows, unless the model is a kernel model on "
            "its own, which has its support vectors."
        )
    return model.on_samples.centres


def _groups(n_rows: int, n_pairs: int) -> Iterator[tuple[Indices, Indices]]:
    """Yield some rows, and for each the positions among them of its partners."""
    chosen = np.random.default_rng(0).permutation(n_rows)[: min(MOST_ROWS, n_pairs)]
    for span in spans(len(chosen), ROWS_AT_ONCE):
        size = span.stop - span.start
        shifts = np.arange(1, min(-(-n_pairs // len(chosen)) + 1, size))
        yield chosen[span], (np.arange(size)[:, None] + shifts) % size


def _by_terms(
    function: Expansion, kernel: Separated, samples: Samples, owners: Indices, n_features: int
) -> Vector:
    squares = np.zeros(n_features)
    if not kernel.terms:
        return squares
    table = kernel.numbers(samples)
    centres = kernel.numbers(function.centres)
    if len(kernel.terms) == 1 and kernel.terms[0].is_linear:
        parts = linear_parts(kernel.terms[0], centres, function.coefficients, owners, n_features)
        return np.sum([_variances(table @ shares) for shares in parts], axis=0)
    with borrow_blas_threads() as workers:
        for rows, partners in _groups(table.shape[0], N_PAIRS):
            cells = Cells(table[rows], owners)
            changes = _changes(cells, partners, kernel, centres, function.coefficients, workers)
            squares[cells.features] += np.einsum("rpfs,rpfs->f", changes, changes)
    return squares


def _changes(
    cells: Cells, partners: Indices, kernel: Separated, centres: Table, coefficients: Matrix, workers: Workers
) -> Matrix:
    """Return the change of each score, by row, partner and feature. Only one factor of a product changes."""
    changes = np.zeros((*partners.shape, len(cells.features), coefficients.shape[1]))
    of_partners = cells.of_rows[partners]

    def add(tables: CellTables, by_score: Matrix, span: slice) -> None:
        for row in range(span.start, span.stop):
            add_changes(tables, cells.of_rows[row], of_partners[row], by_score, changes[row])

    for term in kernel.terms:
        for tables, own in cells.tables(term, centres, coefficients):
            # Narrow rows are done before a second thread has started.
            strips = spans(len(partners), max(2**15 // max(changes[0].size, 1), 1))
            workers.run(partial(add, tables, own.T.copy()), strips)
    return changes


def _variances(table: Table) -> Vector:
    if not sparse.issparse(table):
        return table.var(axis=0)
    n_rows, width = table.shape
    means = np.bincount(table.indices, table.data, width) / n_rows
    n_zeros = n_rows - np.bincount(table.indices, minlength=width)
    squares = np.bincount(table.indices, (table.data - means[table.indices]) ** 2, width)
    return (squares + n_zeros * means**2) / n_rows


def _by_predicting(function: Expansion, table: Samples, owners: Indices, n_features: int) -> Vector:
    entries = table.nnz / table.shape[0] if sparse.issparse(table) else table.shape[1]
    terms_per_pair = count(function.centres) * (entries + 1) * (entries + 20)
    n_pairs = int(np.clip(MOST_TERMS / terms_per_pair, LEAST_PAIRS, N_PAIRS))
    groups = list(_groups(count(table), n_pairs))
    firsts = np.concatenate([rows.repeat(partners.shape[1]) for rows, partners in groups])
    seconds = np.concatenate([rows[partners].ravel() for rows, partners in groups])
    own = take(table, firsts)
    others = take(table, seconds)
    before = function(own)
    hybrids = _sparse_hybrids if sparse.issparse(table) else _hybrids
    squares = np.zeros(n_features)
    for pairs, features, rows in hybrids(own, others, owners):
        changes = function(rows) - before[pairs]
        np.add.at(squares, features, (changes**2).sum(axis=1))
    return squares


def _hybrids(own: Samples, others: Samples, owners: Indices) -> Iterator[tuple[Indices, Indices, Samples]]:
    """Yield some pairs, a feature for each, and the first rows with that feature from the second."""
    pairs = np.arange(count(own))
    for feature in np.unique(owners):
        columns = np.flatnonzero(owners == feature)
        if hasattr(own, "with_columns"):
            rows = own.with_columns(others[:, columns.tolist()])
        elif hasattr(own, "isetitem"):
            rows = own.reset_index(drop=True).copy()
            for column in columns:
                rows.isetitem(column, others.iloc[:, column].array)
        else:
            rows = np.where(owners == feature, others, own)
        yield pairs, np.full(len(pairs), feature), rows


def _sparse_hybrids(own: Table, others: Table, owners: Indices) -> Iterator[tuple[Indices, Indices, Table]]:
    """Likewise, but only where the two rows differ."""
    kind = type(own)
    own = stored_as(own, as_sparse=True)
    others = stored_as(others, as_sparse=True)
    owned = sparse.csr_array((np.ones(len(owners), dtype=bool), (owners, np.arange(len(owners)))))
    pairs, features = ((own != others) @ owned.T).nonzero()
    for span in spans(len(pairs), SPARSE_ROWS_AT_ONCE):
        is_redrawn = owned[features[span]]
        first = own[pairs[span]]
        rows = first - first * is_redrawn + others[pairs[span]] * is_redrawn
        yield pairs[span], features[span], kind(rows.sorted_indices())
