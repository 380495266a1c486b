"""What a kernel is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.persistence import StoredParameters, parameters_of
from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples, Vector
from sklearn_foundations._gram.called import (
    call_for_block,
    naming_missing_values,
    require_finite,
)
from sklearn_foundations._gram.forms import Calls, FormOf
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._inputs.kept import detached, with_blank_columns, without_unused_categories
from sklearn_foundations._inputs.samples import as_samples, count, require_same_columns, take
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations.kernels._matrices import matrix_of

#: The default diagonal is read off blocks of this many rows: few calls, and few wasted entries.
DIAGONAL_BLOCK = 16


class Kernel(StoredParameters, ABC):
    """Base class of kernels. Subclass it and define ``__call__``.

    Store each constructor argument under its own name, as an estimator does. The kernel can then be cloned,
    and its parameters searched as ``kernel__<name>``. Kernels combine by ``+`` and ``*``, with one another,
    with block functions and with non-negative numbers. ``kernel ** n`` is a whole power.

    Attributes
    ----------
    requires_numeric : bool, default=False
        If true, an estimator hands the kernel finite float64 rows, as an array or as CSR. If false, it
        hands over rows of whatever the user passed.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Kernel
    >>> class SharedLetters(Kernel):
    ...     def __call__(self, X, Y):
    ...         return [[len(set(x) & set(y)) for y in Y] for x in X]
    >>> SharedLetters().diag(["kernel", "mercer"])
    array([5., 4.])
    """

    requires_numeric: bool = False
    _requires_non_negative: bool = False
    _takes_sparse: bool = True
    # Makes a NumPy number leave `number * kernel` to the kernel.
    __array_ufunc__ = None
    #: The algebra supplies this, since its classes are themselves kernels.
    _combine: ClassVar[Callable[[str, object, object], "Kernel"]]

    @abstractmethod
    def __call__(self, X: Samples, Y: Samples) -> Matrix:
        """Return the ``len(X)`` × ``len(Y)`` block of kernel values."""

    def diag(self, X: Samples) -> Vector:
        """Return K(x, x) for each sample. Override it if there is a quicker way than small blocks."""
        samples = self._checked(X, lists_stay_lists=True)
        rows = np.arange(count(samples))
        blocks = (
            call_for_block(self, take(samples, rows[span]), take(samples, rows[span]))
            for span in spans(len(rows), DIAGONAL_BLOCK)
        )
        return np.concatenate([block.diagonal() for block in blocks], dtype=np.float64)

    def resolve(self, X: Samples, sample_weight: ArrayLike | None = None) -> "Kernel":
        """Return a new kernel in which parameters that depend on the training samples are fixed."""
        self._check_parameters()
        resolved = self._copy()
        for name, value in vars(self).items():
            if isinstance(value, Kernel):
                setattr(resolved, name, value._resolved_on(X, sample_weight))
        return resolved

    def __add__(self, other: object) -> "Kernel":
        return Kernel._combine("+", self, other)

    def __radd__(self, other: object) -> "Kernel":
        return Kernel._combine("+", other, self)

    def __mul__(self, other: object) -> "Kernel":
        return Kernel._combine("*", self, other)

    def __rmul__(self, other: object) -> "Kernel":
        return Kernel._combine("*", other, self)

    def __pow__(self, exponent: int) -> "Kernel":
        return Kernel._combine("**", self, exponent)

    def _copy(self) -> Self:
        """Return a copy that shares no array, and no container among its parameters, with this kernel."""
        copied = copy.copy(self)
        parameters = parameters_of(type(self))
        # A property may keep a parameter under another name.
        given = [getattr(self, name, None) for name in parameters.keys() - vars(self).keys()]
        for name, value in vars(self).items():
            is_parameter = name in parameters or name.lstrip("_") in parameters
            if is_parameter or isinstance(value, np.ndarray) or any(value is one for one in given):
                copied.__dict__[name] = _unshared(value)
        return copied

    def _check_parameters(self) -> None:
        """Raise if a parameter is out of range."""

    @property
    def _is_built_in(self) -> bool:
        """Whether the values come from this package's compiled code, and not from a user's."""
        return False

    @property
    def _runs_in_threads(self) -> bool:
        """Whether several threads may compute its values. Otherwise it keeps BLAS's threads for itself."""
        return self._is_built_in

    @property
    def _takes_any_length(self) -> bool:
        """Whether a list of numbers is a sample for a user's code to judge, and not a row of a table."""
        return not (self._is_built_in or self.requires_numeric)

    @property
    def _is_mercer_by_construction(self) -> bool:
        return False

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        """Return X in the form that this kernel is promised."""
        name = f"The kernel {type(self).__name__}"
        return as_table(X, name) if self.requires_numeric else as_samples(X, name, lists_stay_lists)

    def _columns_used_in(self, table: Samples, by_user: bool = False) -> Mask | bool:
        """Mark the columns of a table on which the values depend; or only those that a user's code gets."""
        return self._takes_any_length or not by_user

    def _copy_to_keep(self, given: Samples, rows: Indices) -> Samples:
        """Return a model's own copy of some checked samples, with the columns that are not read blank."""
        samples = take(given, rows)
        is_read = self._columns_used_in(samples)
        is_whole = isinstance(is_read, bool) or is_read.all()
        copied = detached(samples if is_whole else with_blank_columns(samples, np.logical_not(is_read)))
        if not hasattr(copied, "columns"):
            return copied
        # A user's code may rely on a column's categories, or on their codes.
        return without_unused_categories(copied, np.logical_not(self._columns_used_in(samples, by_user=True)))

    def _checked_for_fit(self, X: Samples) -> Samples:
        return self._checked(X)

    def _checked_pair(self, X: Samples, Y: Samples) -> tuple[Samples, Samples]:
        """Lists become arrays only if both can."""
        if self.requires_numeric:
            require_same_columns(getattr(X, "columns", None), getattr(Y, "columns", None))
        rows = self._checked(X)
        columns = self._checked(Y)
        if isinstance(rows, list) == isinstance(columns, list):
            return rows, columns
        return self._checked(X, lists_stay_lists=True), self._checked(Y, lists_stay_lists=True)

    def _resolved_on(self, samples: Samples, weights: ArrayLike | None = None) -> "Kernel":
        # A user's `resolve` may make a shallow copy, or none.
        kernel = self if type(self).resolve.__module__.startswith(__package__) else self._copy()
        resolved = kernel.resolve(samples, np.ones(count(samples)) if weights is None else weights)
        if not isinstance(resolved, Kernel):
            raise ValueError(f"{type(self).__name__}.resolve must return a kernel; got {resolved!r}.")
        return resolved

    def _checked_diagonal(self, samples: Samples) -> Vector:
        with naming_missing_values(self, samples):
            diagonal = np.array(self.diag(samples), dtype=np.float64)
        if diagonal.shape != (count(samples),):
            raise ValueError(
                f"The diag of {self!r} has shape {diagonal.shape}; it needs one value per sample."
            )
        require_finite(diagonal, self, samples)
        return diagonal

    def _against(self, centres: Samples) -> FormOf:
        """Do the work on some checked centres that all the kernel's matrices against them share."""
        return lambda X: Calls(self, centres if X is None else X, centres)

    def _matrix(self, X: Samples | None, centres: Samples, workers: Workers) -> KernelMatrix:
        """Return the kernel matrix of checked samples; or without X, the Gram matrix of the centres."""
        return matrix_of(self._against(centres)(X), workers)


def _unshared(value: Any) -> Any:
    """Copy containers. Other objects, such as fitted models, may be huge or impossible to copy."""
    if type(value) is tuple:
        return tuple(map(_unshared, value))
    if isinstance(value, Kernel):
        return value._copy()
    # An immutable subclass refuses in a way of its own, and needs no copy.
    with suppress(Exception):
        if isinstance(value, list | dict):
            copied = copy.copy(value)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                copied[key] = _unshared(item)
            return copied
        if isinstance(value, set) or hasattr(value, "shape"):
            return value.copy()
    return value
