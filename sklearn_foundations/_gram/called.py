"""The matrices of a kernel that is known only by calling it."""

import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals, Samples
from sklearn_foundations._gram.forms import Calls
from sklearn_foundations._gram.matrix import KernelMatrix, Tiler
from sklearn_foundations._inputs.missing import LocatedError, Place, has_missing
from sklearn_foundations._inputs.samples import count, each_sample, is_two_dimensional, take

BlockFunction = Callable[[Samples, Samples], Any]

MISSING_VALUES = "It was given samples with NaN or other missing values"
ADVICE_ON_MISSING = "Impute them, drop those samples, or let the kernel handle them."


class NotFiniteError(LocatedError):
    """A kernel's value is NaN or infinite."""


class CalledMatrix(KernelMatrix):
    """Asks for blocks of bounded size, from one thread, because a user's code need not be thread-safe."""

    tile_width = 512
    tile_entries = 2**18

    def __init__(self, form: Calls) -> None:
        super().__init__(ALONE)
        self._form = form

    @cached_property
    def precision(self) -> float:  # type: ignore[override]
        """A user's kernel is trusted to the precision of the dtype that it returns, which one entry shows."""
        return precision_of(call_for_block(self._form.function, *self._samples(np.arange(1), np.arange(1))))

    def tiler(self, columns: Indices) -> Tiler:
        def tile_of(rows: Indices) -> Matrix:
            tile = call_for_block(self._form.function, *self._samples(rows, columns))
            if not np.isfinite(tile).all():
                require_finite(tile, self._form.function, *self._samples(rows, columns))
            return tile.astype(np.float64, copy=False)

        return tile_of

    def _samples(self, rows: Indices, columns: Indices) -> tuple[Samples, Samples]:
        """Fresh copies for each call keep a kernel that works in place from spoiling the next one."""
        return take(self._form.X, rows), take(self._form.centres, columns)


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

    def tiler(self, columns: Indices) -> Tiler:
        return lambda rows: self.entries(rows[:, None], columns)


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
