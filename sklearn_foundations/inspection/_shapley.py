"""Exact Shapley values."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import roots_legendre

from sklearn_foundations._core.threads import Workers, borrow_blas_threads, spans
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._inputs.samples import as_container, count, take
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._native.explanations import CellTables, Quadratures, shapley_sums, write_factors
from sklearn_foundations.inspection._cells import Cells, linear_parts, stacked
from sklearn_foundations.inspection._model import model_of
from sklearn_foundations.inspection._terms import NotSeparableError, Term, separated
from sklearn_foundations.kernels._mercer import some_of

BACKGROUND_ROWS = 100
#: So many rows, of X and of the background, share their tables. Wide dense rows are taken fewer at a time.
ROWS_AT_ONCE = 128
ENTRIES_AT_ONCE = 2**17
#: The error that a quadrature may have, relative to the integrand.
QUADRATURE_ERROR = 1e-13
#: 16 GiB.
MOST_VALUES = 2**31


@dataclass(frozen=True, eq=False)
class ShapleyValues:
    """What :func:`shapley_values` found. ``shap.Explanation(**vars(result))`` draws it."""

    values: Matrix
    base_values: Matrix
    data: NDArray[Any]
    feature_names: list[str]
    output_names: list[str] | str


def shapley_values(model: Any, X: Samples, background: Samples | None = None) -> ShapleyValues:
    """Divide each row's score among its features, exactly.

    These are interventional Shapley values: a set of features is worth the mean score of the background rows,
    with those features taken from the row. The score is ``predict`` for a regressor, and otherwise
    ``decision_function``. For a kernel SVM of three or more classes, a class's score is the sum of its pairs'
    decisions, each signed in its favour.

    Parameters
    ----------
    model : fitted estimator
        A learner of this package, alone or in a Pipeline, a search or a ``TransformedTargetRegressor``. Its
        kernel may be ``Linear``, ``RBF``, the Manhattan ``Laplacian``, ``Chi2`` or ``Intersection``, or any
        sum, product, power or ``OnColumns`` of those.
    X : table of shape (n_rows, n_columns)
        The rows to explain, as ``predict`` takes them.
    background : table, default=None
        The rows to compare with, such as a sample of the training rows. None takes up to 100 rows of X.

    Returns
    -------
    result
        ``values``, by row and feature, and by score if there are several; ``base_values``, the background's
        mean score, which with a row's values adds up to its score; the rows as ``data``; ``feature_names``;
        and ``output_names``. The features are the columns of X if every step works column by column, and
        otherwise those that the learner reads.

    Examples
    --------
    >>> from sklearn_foundations import LeastSquaresRegressor
    >>> from sklearn_foundations.inspection import shapley_values
    >>> X = [[0, 0], [1, 0], [0, 1], [1, 1]]
    >>> result = shapley_values(LeastSquaresRegressor().fit(X, [0, 4, 2, 6]), [[1, 0]], background=X)
    >>> result.values.round(6), result.base_values.round(6)
    (array([[ 2., -1.]]), array([3.]))
    """
    explained = model_of(model)
    function = explained.scores
    samples = explained.read(X)
    try:
        kernel = separated(function.kernel, samples)
    except NotSeparableError as error:
        raise ValueError(
            f"Exact Shapley values are not available, since the kernel {error}. For estimates, pass the "
            "model's decision_function or predict to shap.KernelExplainer, with the background rows."
        ) from None
    others = _background(samples) if background is None else explained.read(background)
    features = explained.features(X, np.shape(take(samples, slice(1)))[1])
    shape = count(samples), len(features.names), len(explained.output_names)
    if math.prod(shape) > MOST_VALUES:
        raise ValueError(f"The values would be an array of shape {shape}. Explain fewer rows at a time.")
    values = np.zeros(shape)
    if kernel.terms and count(function.centres):
        X_read, others_read, centres = map(kernel.numbers, (samples, others, function.centres))
        with borrow_blas_threads() as workers:
            for term in kernel.terms:
                given = term, function.coefficients, features.owners[kernel.columns], values
                if term.is_linear:
                    _add_linear(X_read, others_read, centres, *given)
                else:
                    _add_product(X_read, others_read, centres, *given, workers)
    require_finite(values.sum(axis=1), function.kernel)
    base_values = np.tile(function(others).mean(axis=0), (len(values), 1))
    shown = as_container(X, "An explanation", lists_stay_lists=False) if features.are_users else samples
    data = (
        shown.toarray()
        if sparse.issparse(shown)
        else np.array(shown, object if type(shown) is list else None)
    )
    if shape[-1] > 1:
        return ShapleyValues(values, base_values, data, features.names, explained.output_names)
    return ShapleyValues(values[..., 0], base_values[:, 0], data, features.names, explained.output_names[0])


def _background(samples: Samples) -> Samples:
    if count(samples) == 1:
        raise ValueError(
            "X has one row, which as its own background would get only zeros. Pass some training rows as "
            "background."
        )
    return take(samples, some_of(np.arange(count(samples)), BACKGROUND_ROWS))


def _add_linear(
    X: Table,
    background: Table,
    centres: Table,
    term: Term,
    coefficients: Matrix,
    owners: Indices,
    values: Matrix,
) -> None:
    """A sum over features gives each its own term, less that term's mean."""
    means = np.ones(background.shape[0]) @ background / background.shape[0]
    for score, shares in enumerate(linear_parts(term, centres, coefficients, owners, values.shape[1])):
        for strip in spans(len(values), max(ENTRIES_AT_ONCE // values.shape[1], 1)):
            values[strip, :, score] += (stored_as(X[strip], as_sparse=False) - means) @ shares


def _add_product(
    X: Table,
    background: Table,
    centres: Table,
    term: Term,
    coefficients: Matrix,
    owners: Indices,
    values: Matrix,
    workers: Workers,
) -> None:
    n_background = background.shape[0]
    entries = max(table.size // table.shape[0] for table in (X, background)) + 1
    height = min(max(ENTRIES_AT_ONCE // (entries << len(term.sums)), 8), ROWS_AT_ONCE)
    for strip, part in product(spans(len(values), height), spans(n_background, height)):
        cells = Cells(stacked(X[strip], background[part]), owners)
        n_rows = strip.stop - strip.start
        rules = _quadratures(len(cells.features).bit_length(), len(term.sums))
        found = np.zeros((n_rows, len(cells.features), values.shape[2]))
        for tables, own in cells.tables(term, centres, coefficients / n_background):
            factors = np.empty((len(tables.layers), 2 ** len(term.sums), len(own)))
            write_factors(tables.layers, factors)
            workers.run(partial(_add_row, cells.of_rows, tables, factors, rules, own, found), range(n_rows))
        values[strip, cells.features] += found


def _add_row(
    cells: Indices,
    tables: CellTables,
    factors: Matrix,
    rules: Quadratures,
    coefficients: Matrix,
    found: Matrix,
    row: int,
) -> None:
    """The background's cells stand below those of the rows that are explained."""
    found[row] += shapley_sums(tables, factors, cells[row], cells[len(found) :], rules) @ coefficients


@lru_cache
def _quadratures(n_bits: int, n_sums: int) -> Quadratures:
    """Return rules for up to 2ⁿ features. The last is exact, or else ample for any value above 0."""
    sizes = [1]
    while sizes[-1] < min(2 ** (n_bits - 1), 2048):
        sizes.append(sizes[-1] + 1 + sizes[-1] // 8)
    nodes, weights = np.hstack([roots_legendre(size) for size in sizes])
    # Each sum takes up to a node more.
    limits = [_greatest_spread(size - n_sums) for size in sizes[:-1]] + [math.inf]
    return Quadratures(np.cumsum([0, *sizes]), 0.5 * (nodes + 1.0), 0.5 * weights, np.array(limits))


def _greatest_spread(n_nodes: int) -> float:
    """Return the greatest S = Σ |a − b| / max(a, b) for which a rule of so many nodes is good enough.

    The integrand's kth derivative is at most Sᵏ Π max(a, b), so q nodes err by under (S/4)^2q / (2q)! of that
    product. The integral itself can be smaller by about exp(−S/2).
    """
    if n_nodes < 1:
        return -1.0

    def excess(spread: float) -> float:
        error = 2 * n_nodes * math.log(spread / 4.0) - math.lgamma(2 * n_nodes + 1)
        return error + spread / 2.0 - math.log(QUADRATURE_ERROR)

    return brentq(excess, 1e-12, 4.0 * n_nodes)
