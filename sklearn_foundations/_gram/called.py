"""The matrices of a kernel that is known only by calling it."""

import math
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn import config_context

from sklearn_foundations._core.threads import ALONE, Workers
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals, Samples, Vector
from sklearn_foundations._gram.forms import ENTRIES_PER_CALL, Calls, Unit
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._inputs.missing import LocatedError, Place, has_missing
from sklearn_foundations._inputs.samples import count, each_sample, is_two_dimensional, take
from sklearn_foundations._inputs.storage import is_run

BlockFunction = Callable[[Samples, Samples], Any]

#: A compiled call cannot be interrupted.
TERMS_PER_COMPILED_CALL = 2**22
LEAST_VIEWED_BYTES = 2**21
MISSING_VALUES = "It was given samples with NaN or other missing values"
ADVICE_ON_MISSING = "Impute them, drop those samples, or let the kernel handle them."


class NotFiniteError(LocatedError):
    """A kernel's value is NaN or infinite."""


class CalledMatrix(KernelMatrix):
    """Asks for blocks of bounded size. Unless it is compiled, a user's code is called from one thread."""

    def __init__(self, form: Calls, workers: Workers) -> None:
        super().__init__(workers if form.unit is Unit.COMPILED_PAIR else ALONE)
        self._form = form
        self.has_costly_tiles = form.unit is Unit.COMPILED_PAIR
        if form.unit is Unit.BLOCK:
            self.tile_entries = self.max_tile_height = self.triangle_tile_entries = ENTRIES_PER_CALL
        elif form.unit is Unit.COMPILED_PAIR:
            self.tile_entries = min(self.tile_entries, TERMS_PER_COMPILED_CALL // (form.X.shape[1] + 1) + 1)

    @cached_property
    def precision(self) -> float:  # type: ignore[override]
        """A user's kernel is trusted to the precision of the dtype that it returns, which one entry shows."""
        return precision_of(self._call(np.arange(1), np.arange(1)))

    def tiler(self, columns: Indices) -> Tiler:
        def tile_of(rows: Indices) -> Matrix:
            tile = self._call(rows, columns)
            if not np.isfinite(tile).all():
                form = self._form
                require_finite(tile, form.function, take(form.X, rows), take(form.centres, columns))
            self.__dict__.setdefault("precision", precision_of(tile))
            return tile.astype(np.float64, copy=False)

        return tile_of

    def _width_for(self, n_rows: int) -> int:
        """A square tile reads the fewest samples for its entries, and a full one takes the fewest calls."""
        return max(math.isqrt(self.tile_entries), self.tile_entries // max(n_rows, 1))

    def _call(self, rows: Indices, columns: Indices) -> Reals:
        form = self._form
        # A fit's check has made the first call, in which scikit-learn would refuse a bad parameter.
        with config_context(skip_parameter_validation=True):
            return call_on_rows(form.function, form.X, rows, form.centres, columns)


class MemoisedGram(KernelMatrix):
    """Asks for each pair of samples at most once. `evaluate(i, j)` gives each K[i[k], j[k]], finite."""

    def __init__(self, evaluate: Callable[[Indices, Indices], Reals], n_rows: int) -> None:
        super().__init__(ALONE)
        self.evaluate = evaluate
        self.precision = precision_of(evaluate(np.arange(1), np.arange(1)))
        self._values = np.full((n_rows, n_rows), np.nan)

    def entries(self, i: Indices, j: Indices) -> Matrix:
        """Return K[i, j], for index arrays that broadcast."""
        n_rows = len(self._values)
        places = np.minimum(i, j) * n_rows + np.maximum(i, j)
        low, high = np.divmod(np.unique(places[np.isnan(self._values[i, j])]), n_rows)
        self._values[low, high] = self._values[high, low] = self.evaluate(low, high)
        return self._values[i, j]

    def diagonal(self) -> Vector:
        rows = np.arange(len(self._values))
        return self.entries(rows, rows)

    def tiler(self, columns: Indices) -> Tiler:
        return lambda rows: self.entries(rows[:, None], columns)


def call_on_rows(kernel: BlockFunction, X: Samples, rows: Indices, Y: Samples, columns: Indices) -> Reals:
    """Return the block of some rows of X and Y, in such a way that the kernel cannot change either.

    Copying wide rows can take as long as the call. They are passed read-only, and copied only for a function
    that then fails, such as one that works in place.
    """
    if _is_worth_viewing(X, rows) or _is_worth_viewing(Y, columns):
        with suppress(Exception):
            return call_for_block(kernel, _view_or_copy(X, rows), _view_or_copy(Y, columns))
    return call_for_block(kernel, take(X, rows), take(Y, columns))


def _is_worth_viewing(samples: Samples, rows: Indices) -> bool:
    is_array = isinstance(samples, np.ndarray)
    return is_array and len(rows) * samples[:1].nbytes >= LEAST_VIEWED_BYTES and is_run(rows)


def _view_or_copy(samples: Samples, rows: Indices) -> Samples:
    if not _is_worth_viewing(samples, rows):
        return take(samples, rows)
    view = samples[rows[0] : rows[-1] + 1]
    view.flags.writeable = False
    return view


def call_for_block(kernel: BlockFunction, X: Samples, Y: Samples) -> NDArray[Any]:
    """Return kernel(X, Y) as a real array of the right shape, in the dtype that the kernel chose."""
    with naming_missing_values(kernel, X, Y):
        result = kernel(X, Y)
    block = result.toarray() if issparse(result) else np.asarray(result)
    expected = (count(X), count(Y))
    if block.shape != expected:
        raise ValueError(
            f"{kernel!r} returned shape {block.shape} for {expected[0]} and {expected[1]} samples. A kernel "
            f"takes two collections and returns the block of all pairs, here with shape {expected}. "
            "Wrap a function of two single samples in Pointwise."
        )
    return as_real(block, kernel)


def as_real(values: NDArray[Any], kernel: object) -> NDArray[Any]:
    if values.dtype.kind not in "biufO":
        raise ValueError(
            f"{kernel!r} returned values of type {values.dtype}. A kernel must return real numbers."
        )
    return values if values.dtype.kind == "f" else values.astype(np.float64)


def require_finite(values: NDArray[Any], kernel: object, *sides: Samples) -> None:
    """Raise if a value is not finite. `sides` are the samples along each axis, to look for the cause in."""
    is_finite = np.isfinite(values)
    if is_finite.all():
        return
    culprits = (
        take(side, np.unique(rows))
        for side, rows in zip(sides, np.nonzero(np.atleast_1d(~is_finite)), strict=False)
    )
    where = _where_missing(culprits)
    if where:
        advice = f"{MISSING_VALUES}, {where}. {ADVICE_ON_MISSING}"
    else:
        advice = (
            "If it overflows, scale the features; otherwise look in it for a division by zero, or a sample "
            "outside its domain."
        )
    raise NotFiniteError(f"{kernel!r} gave NaN or infinite values on these samples. {advice}", where)


@contextmanager
def naming_missing_values(kernel: object, *sides: Samples) -> Iterator[None]:
    """Add the missing values, if there are any, to an error of the kind that they cause in a user's code."""
    try:
        yield
    except (AttributeError, TypeError, ValueError) as error:
        where = _where_missing(sides)
        if MISSING_VALUES in str(error) or not where:
            raise
        message = f"{kernel!r} raised {error!r}. {MISSING_VALUES}, {where}. {ADVICE_ON_MISSING}"
        raise LocatedError(message, where) from error


def _where_missing(sides: Iterable[Samples]) -> Place | str | None:
    for samples in sides:
        for sample in filter(has_missing, each_sample(samples)):
            if not is_two_dimensional(samples):
                return f"such as {reprlib.repr(sample)}"
            row = sample.toarray()[0] if issparse(sample) else sample
            cells = row.values() if isinstance(row, dict) else row
            names = getattr(samples, "columns", range(samples.shape[1]))
            return Place([], [name for name, cell in zip(names, cells, strict=True) if has_missing(cell)])
    return None


def precision_of(values: NDArray[Any]) -> float:
    return max(float(np.finfo(values.dtype).eps), EPSILON)
