"""Some rows as *cells*, the distinct values of each feature, and those cells' tables against the centres."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Matrix, Table
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.coordinates import ABSOLUTE, CHI2, SQUARE, group_sums
from sklearn_foundations._native.exp2 import LEAST_EXPONENT
from sklearn_foundations._native.explanations import WIDTH, CellTables
from sklearn_foundations.inspection._terms import ColumnSum, Term

#: A lower logarithm is as good as −∞. Stopping here keeps a total's digits when one is taken out of it again.
LEAST_LOGARITHM = 2.0 * LEAST_EXPONENT


class Cells:
    """Only the `features` in which some row is not zero take part, so sparse rows cost what they hold."""

    def __init__(self, table: Table, owners: Indices) -> None:
        is_used = np.zeros(len(owners), dtype=bool)
        is_used[table.indices if sparse.issparse(table) else table.any(axis=0)] = True
        columns = np.flatnonzero(is_used)
        self._columns = columns[np.argsort(owners[columns], kind="stable")]
        self._others = np.flatnonzero(~is_used)
        self.features, firsts = np.unique(owners[self._columns], return_index=True)
        self._starts = np.append(firsts, len(columns))
        self._rows = np.ascontiguousarray(stored_as(table[:, self._columns], as_sparse=False))
        #: For each row and feature, its cell; and for each cell, a row that has it, and its feature.
        self.of_rows, self._cells = _distinct(self._rows, self._starts)

    def tables(self, term: Term, centres: Table, coefficients: Matrix) -> Iterator[tuple[CellTables, Matrix]]:
        """Yield the tables against each block of centres, and its coefficients by centre and score."""
        for first in range(0, centres.shape[0], WIDTH):
            # The last block is filled up with repeats, which have no coefficient.
            positions = np.minimum(np.arange(first, first + WIDTH), centres.shape[0] - 1)
            block = stored_as(centres[positions], sparse.issparse(centres))
            inside = np.ascontiguousarray(stored_as(block[:, self._columns], as_sparse=False).T)
            layers = np.zeros((len(self._cells), 1 + len(term.sums), WIDTH))
            rest = np.zeros(layers.shape[1:])
            for layer, sums in enumerate([term.exponents, *((one,) for one in term.sums)]):
                for one in sums:
                    weights = one.weights[self._columns]
                    given = read_only(self._rows), self._cells, self._starts, inside, weights, one.function
                    layers[:, layer] += group_sums(*given)
                    rest[layer] += self._against_zeros(block, one)
            np.maximum(layers[:, 0], LEAST_LOGARITHM, out=layers[:, 0])
            np.maximum(rest[0], LEAST_LOGARITHM, out=rest[0])
            own = np.zeros((WIDTH, coefficients.shape[1]))
            own[: centres.shape[0] - first] = term.constant * coefficients[first : first + WIDTH]
            yield CellTables(layers, rest), own

    @np.errstate(over="ignore")
    def _against_zeros(self, block: Table, one: ColumnSum) -> Matrix | float:
        """Return the sum over the columns in which all the rows are zero."""
        if one.function not in (ABSOLUTE, CHI2, SQUARE) or len(self._others) == 0:
            return 0.0
        sizes = abs(block[:, self._others])
        return (sizes * sizes if one.function == SQUARE else sizes) @ one.weights[self._others]


def _distinct(rows: Matrix, starts: Indices) -> tuple[Indices, Indices]:
    """Number the distinct values of each feature, by sorting its columns' rows."""
    n_rows = len(rows)
    widths = np.diff(starts)
    # A feature of one column is its own key. The rows of a wider one are ranked first.
    keys = rows[:, starts[:-1]].T.copy()
    for feature in np.flatnonzero(widths > 1):
        part = rows[:, starts[feature] : starts[feature + 1]]
        keys[feature] = np.unique(part, axis=0, return_inverse=True)[1].ravel()
    order = np.argsort(keys, axis=1)
    is_new = np.ones(keys.shape, dtype=bool)
    in_order = np.take_along_axis(keys, order, axis=1)
    is_new[:, 1:] = in_order[:, 1:] != in_order[:, :-1]
    cells = np.empty(keys.shape, dtype=np.intp)
    np.put_along_axis(cells, order, np.cumsum(is_new).reshape(len(keys), n_rows) - 1, axis=1)
    return np.ascontiguousarray(cells.T), np.column_stack([order[is_new], np.nonzero(is_new)[0]])


def stacked(first: Table, second: Table) -> Table:
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([stored_as(first, True), stored_as(second, True)], format="csr")
    return np.vstack([first, second])


def linear_parts(
    term: Term, centres: Table, coefficients: Matrix, owners: Indices, n_features: int
) -> list[Table]:
    """For each score, return the matrix that turns rows into their features' shares of a linear term."""
    normals = term.constant * (centres.T @ coefficients).T * term.sums[0].weights
    starts = np.arange(len(owners) + 1)
    return [sparse.csr_array((normal, owners, starts), (len(owners), n_features)) for normal in normals]
