"""Kernels built from kernels. Each of these constructions keeps Mercer's property."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from operator import call, or_
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples, Vector
from sklearn_foundations._gram.called import NotFiniteError
from sklearn_foundations._gram.forms import Combination, Form, FormOf
from sklearn_foundations._gram.products import raise_to_power
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.parameters import check_count, check_finite
from sklearn_foundations._inputs.samples import as_container, count, is_two_dimensional
from sklearn_foundations.kernels._adapters import KernelLike, as_kernel
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._tiled_kernel import TiledKernel


class Constant(TiledKernel):
    """The constant kernel on any samples, K(x, z) = value. A number beside ``+`` or ``*`` becomes one.

    Parameters
    ----------
    value : float, default=1.0
        It must not be negative.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear
    >>> 2 * Linear()
    Product(k1=Constant(value=2), k2=Linear())
    """

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def _check_parameters(self) -> None:
        check_finite(self.value, "value")
        if self.value < 0.0:
            raise ValueError(f"A constant in a kernel must not be negative; got value={self.value!r}.")

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        return as_container(X, "The kernel Constant", lists_stay_lists)

    def _columns_used_in(self, table: Samples, by_user: bool = False) -> Mask | bool:
        return not self._keeps_formula

    def _forms(self, centres: Samples) -> FormOf:
        return lambda X: Combination(lambda i, j: np.full((len(i), len(j)), float(self.value)), [])

    def _diagonal(self, X: Samples) -> Vector:
        return np.full(count(X), float(self.value))


class Composite(TiledKernel):
    """Its parts may be anything that `as_kernel` takes, and each checks the samples that it reads."""

    _part_names: ClassVar[tuple[str, ...]]

    def _parts(self) -> list[Kernel]:
        return [as_kernel(getattr(self, name)) for name in self._part_names]

    @property
    def requires_numeric(self) -> bool:  # type: ignore[override]
        readers = [part for part in self._parts() if not isinstance(part, Constant)]
        return bool(readers) and all(part.requires_numeric for part in readers)

    @property
    def _requires_non_negative(self) -> bool:  # type: ignore[override]
        return any(part._requires_non_negative for part in self._parts())

    @property
    def _takes_any_length(self) -> bool:
        readers = [part for part in self._parts() if not isinstance(part, Constant)]
        return bool(readers) and all(part._takes_any_length for part in readers)

    @property
    def _takes_sparse(self) -> bool:  # type: ignore[override]
        return all(part._takes_sparse for part in self._parts())

    def resolve(self, X: Samples, sample_weight: ArrayLike | None = None) -> Kernel:
        """Return a copy with every part resolved."""
        self._check_parameters()
        resolved = self._copy()
        samples = self._checked(X, lists_stay_lists=True)
        for name, part in zip(self._part_names, self._parts(), strict=True):
            setattr(resolved, name, part._resolved_on(self._read_by(part, samples), sample_weight))
        return resolved

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        if self.requires_numeric:
            return super()._checked(X)
        return as_container(X, f"The kernel {type(self).__name__}", lists_stay_lists)

    def _columns_used_in(self, table: Samples, by_user: bool = False) -> Mask | bool:
        return reduce(
            or_, (part._columns_used_in(table, by_user) for part in self._parts()), not self._keeps_formula
        )

    def _forms(self, centres: Samples) -> FormOf:
        parts = self._parts()
        for part in parts:
            part._check_parameters()
        with self._naming_columns_of(centres):
            part_forms = [part._against(self._read_by(part, centres)) for part in parts]

        def form_of(X: Samples | None) -> Form:
            with self._naming_columns_of(centres if X is None else X):
                readings = [None if X is None else self._read_by(part, X) for part in parts]
                forms = list(map(call, part_forms, readings))
            return self._combined(X, centres, forms)

        return form_of

    @abstractmethod
    def _combined(self, X: Samples | None, centres: Samples, parts: list[Form]) -> Form:
        """Return this kernel's form, from those of its parts."""

    def _naming_columns_of(self, X: Samples) -> AbstractContextManager[None]:
        return nullcontext()

    def _part_diagonals(self, X: Samples) -> list[Vector]:
        return [part._checked_diagonal(self._read_by(part, X)) for part in self._parts()]


class _Binary(Composite):
    _part_names = ("k1", "k2")
    _operation: ClassVar[np.ufunc]

    def _combined(self, X: Samples | None, centres: Samples, parts: list[Form]) -> Form:
        return Combination(lambda i, j, first, second: self._operation(first, second), parts)

    def _diagonal(self, X: Samples) -> Vector:
        first, second = self._part_diagonals(X)
        with np.errstate(over="ignore"):
            return self._operation(first, second)


class Sum(_Binary):
    """K(x, z) = k1(x, z) + k2(x, z). It is what ``k1 + k2`` gives.

    Parameters
    ----------
    k1 : str, Kernel or callable
        The first term.
    k2 : str, Kernel or callable
        The second term.

    Examples
    --------
    >>> from sklearn_foundations.kernels import RBF, Linear
    >>> (RBF() + Linear()).set_params(k1__gamma=0.5)
    Sum(k1=RBF(gamma=0.5), k2=Linear())
    """

    _operation = np.add

    def __init__(self, k1: KernelLike, k2: KernelLike) -> None:
        self.k1 = k1
        self.k2 = k2


class Product(_Binary):
    """K(x, z) = k1(x, z) · k2(x, z). It is what ``k1 * k2`` gives.

    Parameters
    ----------
    k1 : str, Kernel or callable
        The first factor.
    k2 : str, Kernel or callable
        The second factor.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear
    >>> (Linear() * Linear())([[1, 2]], [[3, 4]])
    array([[121.]])
    """

    _operation = np.multiply

    def __init__(self, k1: KernelLike, k2: KernelLike) -> None:
        self.k1 = k1
        self.k2 = k2


class Power(Composite):
    """K(x, z) = kernel(x, z) ** exponent. It is what ``kernel ** exponent`` gives.

    Parameters
    ----------
    kernel : str, Kernel or callable
        The base.
    exponent : int
        At least 1. Other powers of a Mercer kernel need not be Mercer kernels.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear
    >>> ((Linear() + 1) ** 2)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    _part_names = ("kernel",)

    def __init__(self, kernel: KernelLike, exponent: int) -> None:
        self.kernel = kernel
        self.exponent = exponent

    def _check_parameters(self) -> None:
        check_count(self.exponent, "exponent", least=1)

    def _combined(self, X: Samples | None, centres: Samples, parts: list[Form]) -> Form:
        return Combination(lambda i, j, tile: self._raised(tile), parts)

    def _diagonal(self, X: Samples) -> Vector:
        return self._raised(*self._part_diagonals(X))

    @np.errstate(over="ignore")
    def _raised(self, values: Matrix) -> Matrix:
        powers = values.copy()
        raise_to_power(powers, int(self.exponent))
        return powers


class Normalized(Composite):
    """The cosine in feature space, K(x, z) / √(K(x, x) K(z, z)); or 0 if either length is 0.

    Parameters
    ----------
    kernel : str, Kernel or callable
        K.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear, Normalized
    >>> Normalized(Linear())([[3, 4]], [[5, 0], [0, 0]])
    array([[0.6, 0. ]])
    """

    _part_names = ("kernel",)

    def __init__(self, kernel: KernelLike) -> None:
        self.kernel = kernel

    def _combined(self, X: Samples | None, centres: Samples, parts: list[Form]) -> Form:
        y_factors = self._inverse_lengths(centres)
        x_factors = y_factors if X is None else self._inverse_lengths(X)
        return Combination(lambda i, j, tile: tile * x_factors[i, None] * y_factors[j], parts)

    def _diagonal(self, X: Samples) -> Vector:
        return np.sign(self._inverse_lengths(X))

    def _inverse_lengths(self, X: Samples) -> Vector:
        (squares,) = self._part_diagonals(X)
        if squares.min() < 0.0:
            raise NotFiniteError(
                f"Normalized needs K(x, x) ≥ 0, but {self.kernel!r} gives {squares.min():.3g}, so it is not "
                "a Mercer kernel. Change the kernel, or use it without Normalized."
            )
        return np.divide(1.0, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0.0)


class OnColumns(Composite):
    """A kernel that reads only some columns, K(x, z) = kernel(x[columns], z[columns]).

    Parameters
    ----------
    kernel : str, Kernel or callable
        The kernel for those columns.
    columns : str, int, list, slice, mask or callable
        As in ``ColumnTransformer``: a single name or position gives the column's values as a sequence, and
        the others give a table. A callable picks its columns from the training data.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear, OnColumns, Spectrum
    >>> kernel = OnColumns(Spectrum(k=1), 0) + OnColumns(Linear(), [1])
    >>> kernel([["abc", 2]], [["bcd", 10]])
    array([[22.]])
    """

    _part_names = ("kernel",)
    requires_numeric = False
    _requires_non_negative = False
    _takes_any_length = False

    def __init__(self, kernel: KernelLike, columns: Any | Callable[[Samples], Any]) -> None:
        self.kernel = kernel
        self.columns = columns

    def resolve(self, X: Samples, sample_weight: ArrayLike | None = None) -> Kernel:
        """Return a copy with the columns chosen and the kernel resolved on them."""
        fixed = copy.copy(self)
        fixed.columns = self._columns_of(X)
        with fixed._naming_columns_of(X):
            return Composite.resolve(fixed, X, sample_weight)

    def _columns_of(self, X: Samples) -> Any:
        return self.columns(X) if callable(self.columns) else self.columns

    def _positions_in(self, table: Samples) -> Indices:
        """Return where the chosen columns stand, in the order in which the part gets them."""
        columns = self._columns_of(table)
        keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
        if not any(isinstance(key, str) for key in keys):
            return np.atleast_1d(_safe_indexing(np.arange(table.shape[1]), columns))
        names = np.array(table.columns, dtype=object)
        chosen = keys if isinstance(columns, str) else _safe_indexing(table, columns, axis=1).columns
        return np.concatenate([np.flatnonzero(names == name) for name in chosen])

    def _columns_used_in(self, table: Samples, by_user: bool = False) -> Mask | bool:
        table = _as_objects(table)
        if not (self._keeps_formula and is_two_dimensional(table)):
            return True
        positions = self._positions_in(table)
        (part,) = self._parts()
        is_sequence = _is_single(self._columns_of(table)) and not part.requires_numeric
        chosen = int(positions[0]) if is_sequence else positions
        is_used = part._columns_used_in(_safe_indexing(table, chosen, axis=1), by_user)
        positions = positions[np.broadcast_to(is_used, positions.shape)]
        return np.isin(np.arange(table.shape[1]), positions)

    def _naming_columns_of(self, X: Samples) -> AbstractContextManager[None]:
        """Make the part's errors name the columns of X. Those of a frame keep their names anyway."""
        if hasattr(X, "columns"):
            return renumbered()
        return renumbered(columns=lambda: self._positions_in(_as_objects(X)))

    def _read_by(self, part: Kernel, X: Samples) -> Samples:
        table = _as_objects(X)
        if not is_two_dimensional(table):
            raise ValueError(
                "The kernel OnColumns needs a table, such as a data frame, with a row for each sample."
            )
        columns = self._columns_of(table)
        try:
            chosen = _safe_indexing(
                table, [columns] if _is_single(columns) and part.requires_numeric else columns, axis=1
            )
        except Exception as error:
            # Each kind of table has its own exception for a column that it lacks.
            raise ValueError(
                f"The kernel OnColumns cannot select the columns {columns!r}: {error}"
            ) from error
        if isinstance(chosen, np.ndarray) and (chosen.ndim == 1 or isinstance(X, list)):
            # As lists, a column is a sequence of samples, and numbers taken from mixed rows form an array.
            return part._checked(chosen.tolist())
        return super()._read_by(part, chosen)

    def _combined(self, X: Samples | None, centres: Samples, parts: list[Form]) -> Form:
        if self._is_built_in:
            return parts[0]
        # A user's kernel meets a missing value only when it is asked for a tile.
        return Combination(
            lambda i, j, tile: tile, parts, lambda: self._naming_columns_of(centres if X is None else X)
        )

    def _diagonal(self, X: Samples) -> Vector:
        with self._naming_columns_of(X):
            return self._part_diagonals(X)[0]


def _is_single(columns: Any) -> bool:
    return isinstance(columns, str | int | np.integer)


def _as_objects(X: Samples) -> Samples:
    return np.array(X, dtype=object) if isinstance(X, list) else X


def _as_operand(other: object) -> Kernel | None:
    """Return what stands beside a kernel in a sum or a product, or None if it cannot."""
    if isinstance(other, int | float | np.integer | np.floating):
        constant = Constant(other)  # type: ignore[arg-type]
        constant._check_parameters()
        return constant
    return as_kernel(other) if callable(other) else None


def _combine(operator: str, left: object, right: object) -> Kernel:
    if operator == "**":
        power = Power(left, right)  # type: ignore[arg-type]
        power._check_parameters()
        return power
    first = _as_operand(left)
    second = _as_operand(right)
    if first is None or second is None:
        return NotImplemented
    return Sum(first, second) if operator == "+" else Product(first, second)


Kernel._combine = staticmethod(_combine)
