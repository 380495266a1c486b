"""A kernel from a function of two single samples, in Python or compiled by Numba."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Reals, Samples, Vector
from sklearn_foundations._gram.called import (
    TERMS_PER_COMPILED_CALL,
    as_real,
    naming_missing_values,
    require_finite,
)
from sklearn_foundations._gram.forms import Calls, FormOf, Unit
from sklearn_foundations._gram.matrix import check_block_size
from sklearn_foundations._inputs.samples import as_container, count, each_sample, is_two_dimensional, take
from sklearn_foundations._native.pointwise import block_by_pairs, diagonal_by_pairs, runs_in_threads
from sklearn_foundations.kernels._adapters import require_function
from sklearn_foundations.kernels._base import Kernel


class Pointwise(Kernel):
    """A kernel given by a function of two single samples, K(x, z) = function(x, z).

    A Python function is called once for each entry, which is slow. A Numba function of two rows of numbers
    runs inside compiled loops, on every thread.

    Parameters
    ----------
    function : callable
        Returns a number. A sample is an item of a list, a row of an array or of a sparse matrix, or for a
        data frame, a row that can be indexed by column name. A Numba function gets every row of numbers as a
        one-dimensional array.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Pointwise
    >>> Pointwise(lambda a, b: len(a & b))([{1, 2}], [{2, 3}, {4}])
    array([[1., 0.]])
    """

    def __init__(self, function: Callable[[Any, Any], float]) -> None:
        self.function = function

    def __call__(self, X: Samples, Y: Samples) -> Matrix:
        """Return the block of ``function(x, z)``. No entry is mirrored, so asymmetry shows."""
        check_block_size(count(X), count(Y))
        tables = self._tables(X, Y)
        if tables:
            return block_by_pairs(self.function, *map(_dense, tables))
        rows = each_sample(X)
        columns = each_sample(Y)
        return self._numbers([self._entry(x, z) for x in rows for z in columns]).reshape(len(rows), -1)

    def diag(self, X: Samples) -> Vector:
        """Return ``function(x, x)`` for each sample."""
        tables = self._tables(X)
        if tables:
            strips = _dense_strips(tables[0])
            return np.concatenate([diagonal_by_pairs(self.function, strip) for strip in strips])
        return self._numbers([self._entry(x, x) for x in each_sample(X)])

    def _check_parameters(self) -> None:
        require_function(self)

    def _entry(self, x: Any, z: Any) -> Any:
        return self.function(_own(x), _own(z))

    @property
    def _runs_in_threads(self) -> bool:
        return self._keeps_formula and runs_in_threads(self.function)

    @property
    def _keeps_formula(self) -> bool:
        return type(self) is Pointwise

    def _tables(self, *sides: Samples) -> list[Samples] | None:
        """Return the samples as tables, if the function can run on them in compiled loops."""
        if not runs_in_threads(self.function):
            return None
        tables = [_numeric_rows(samples) for samples in sides]
        return None if any(table is None for table in tables) else tables

    def _against(self, centres: Samples) -> FormOf:
        def form_of(X: Samples | None) -> Calls:
            samples = centres if X is None else X
            tables = self._tables(samples, centres) if self._keeps_formula else None
            if tables:
                return Calls(self, tables[0], tables[1], Unit.COMPILED_PAIR)
            if X is None and self._keeps_formula:
                return Calls(self, centres, centres, Unit.PAIR, self._on_pairs(centres), count(centres) ** 2)
            return Calls(self, samples, centres, Unit.PAIR)

        return form_of

    def _on_pairs(self, X: Samples) -> Callable[[Indices, Indices], Vector]:
        """Return a function that gives K(X[i], X[j]) for each i and the j beside it."""
        samples = each_sample(X)

        def evaluate(i: Indices, j: Indices) -> Vector:
            pairs = zip(i.tolist(), j.tolist(), strict=True)
            with naming_missing_values(self, X):
                values = self._numbers([self._entry(samples[a], samples[b]) for a, b in pairs])
            if not np.isfinite(values).all():
                culprits = np.append(i[~np.isfinite(values)], j[~np.isfinite(values)])
                require_finite(np.full(len(culprits), np.nan), self, take(X, culprits))
            return values

        return evaluate

    def _numbers(self, values: list[Any]) -> Vector:
        numbers = np.asarray(values)
        if numbers.size != len(values):
            raise ValueError(
                f"{self!r} returned shape {numbers.shape[1:]} for two samples, and must return one number. "
                "A function that returns a block needs no Pointwise."
            )
        return as_real(numbers.ravel(), self)


def _numeric_rows(samples: Samples) -> Samples | None:
    """Return a table of numbers as an array or as CSR, and None for any other samples."""
    table = as_container(samples, "The kernel Pointwise", lists_stay_lists=False)
    if hasattr(table, "columns"):
        table = np.asarray(table)
        # A frame that mixes flags or nullable types with numbers gives objects.
        if table.dtype == object and all(isinstance(cell, Real | np.bool_) for cell in table.flat):
            table = table.astype(np.float64)
    return table if is_two_dimensional(table) and table.dtype.kind in "biuf" else None


def _dense(table: Samples) -> Reals:
    return table.toarray() if sparse.issparse(table) else table


def _dense_strips(table: Samples) -> Iterator[Reals]:
    height = max(TERMS_PER_COMPILED_CALL // max(table.shape[1], 1), 1)
    return (_dense(table[strip]) for strip in spans(count(table), height))


def _own(sample: Any) -> Any:
    """A function that works in place, as in `x -= z`, would spoil a row for the next call."""
    return sample.copy() if hasattr(sample, "dtype") and hasattr(sample, "copy") else sample
