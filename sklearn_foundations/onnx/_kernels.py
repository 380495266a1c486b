"""The built-in kernels on numbers, as graphs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import Indices, Samples, Table
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.storage import (
    centre_of,
    packed,
    shifted,
    squared_lengths,
    with_scaled_columns,
)
from sklearn_foundations.kernels import (
    RBF,
    Chi2,
    Constant,
    Intersection,
    Kernel,
    Laplacian,
    Linear,
    Normalized,
    OnColumns,
    Polynomial,
    Power,
    Product,
    Sigmoid,
    Sum,
    Tanimoto,
)
from sklearn_foundations.kernels._adapters import Symmetrised
from sklearn_foundations.kernels._algebra import Composite
from sklearn_foundations.kernels._formula import FormulaKernel
from sklearn_foundations.onnx._graph import Tensor
from sklearn_foundations.onnx._inputs import Inputs

#: Up to this γ‖z‖², distances from float64 dot products are far more precise than a float32 result.
GREATEST_REACH = 1e6
#: Sparse rows with more entries than this, zeros included, stay sparse if that saves space.
MOST_DENSE_ENTRIES = 2**20
#: As the least divisor, this makes 0 / 0 zero.
TINY = float(np.finfo(np.float64).tiny)


def require_exportable(kernel: Kernel) -> None:
    if isinstance(kernel, Symmetrised):
        return require_exportable(kernel.kernel)
    for part in kernel._parts() if isinstance(kernel, Composite) else []:
        require_exportable(part)
    if not (isinstance(kernel, FormulaKernel | Composite | Constant) and kernel._is_built_in):
        raise ValueError(
            f"The kernel {kernel!r} cannot be exported to ONNX, which takes only the built-in kernels on "
            "numbers and their algebra. Use one of those, or ship the model by pickle or skops."
        )


def expansion(inputs: Inputs, kernel: Kernel, centers: Samples, times: Callable[[Tensor], Tensor]) -> Tensor:
    """Return ``times(K(samples, centers))``, holding K for only a block of samples at a time."""
    require_exportable(kernel)
    if not inputs.width:
        raise ValueError(
            f"ONNX needs a table of numbers, but this model of {kernel!r} was not fitted on one."
        )
    columns = np.arange(inputs.width)
    used = _columns_read(kernel, centers, columns)
    X = inputs.read(used) if len(used) else inputs.zeros()

    def of_block(block: Tensor) -> Tensor:
        return times(_values(_Block(block, used), kernel, centers, columns, is_diagonal=False))

    return X.in_blocks(of_block, count(centers)).unless_nan_in(X)


@dataclass(frozen=True)
class _Block:
    """Some samples, with only the input's columns that the kernel reads, in increasing order."""

    table: Tensor
    columns: Indices

    def read(self, columns: Indices) -> Tensor:
        if np.array_equal(columns, self.columns):
            return self.table
        return self.table.take(np.searchsorted(self.columns, columns))


def _columns_read(kernel: Any, centers: Samples, columns: Indices) -> Indices:
    if not isinstance(kernel, Composite):
        return columns[:0] if isinstance(kernel, Constant) else columns
    own = _columns_of_parts(kernel, centers, columns)
    by_part = [_columns_read(part, kernel._read_by(part, centers), own) for part in kernel._parts()]
    return np.unique(np.concatenate(by_part))


def _columns_of_parts(kernel: Kernel, centers: Samples, columns: Indices) -> Indices:
    return columns[kernel._positions_in(centers)] if isinstance(kernel, OnColumns) else columns


def _values(block: _Block, kernel: Any, centers: Samples, columns: Indices, is_diagonal: bool) -> Tensor:
    """Return the kernel's values on some of the input's columns, or a column of K(x, x)."""

    def of(part: Kernel, is_diagonal: bool = is_diagonal) -> Tensor:
        own = _columns_of_parts(kernel, centers, columns)
        return _values(block, part, kernel._read_by(part, centers), own, is_diagonal)

    match kernel:
        case Sum() | Product():
            return block.table.graph.apply(
                "Add" if isinstance(kernel, Sum) else "Mul", *map(of, kernel._parts())
            )
        case Power():
            return of(*kernel._parts()).apply("Pow", float(kernel.exponent))
        case OnColumns():
            return of(*kernel._parts())
        case Normalized():
            squares = of(kernel._parts()[0], is_diagonal=True)
            is_positive = (squares > 0.0).as_numbers()
            if is_diagonal:
                return is_positive
            factors = is_positive / squares.apply("Max", TINY).apply("Sqrt")
            return of(*kernel._parts()) * factors * kernel._inverse_lengths(centers)
        case Constant():
            zeros = block.table.take([0]) * 0.0
            return zeros + np.full(1 if is_diagonal else count(centers), float(kernel.value))
    X = block.read(columns)
    if kernel._requires_non_negative:
        is_negative = X.apply("ReduceMin", keepdims=0) < 0.0
        X = X.unless(is_negative, f"Negative values in data passed to the kernel {type(kernel).__name__}")
    return _diagonal(kernel, X, len(columns)) if is_diagonal else _formula(kernel, X, packed(centers))


def _formula(kernel: Any, X: Tensor, Z: Table) -> Tensor:
    width = Z.shape[1]
    scales = kernel._scales(width) if isinstance(kernel, RBF | Laplacian) else None
    if scales is not None:
        X = X * scales
        Z = with_scaled_columns(Z, scales)
    match kernel:
        case Linear() | Polynomial() | Sigmoid():
            # A runtime would fuse a later factor into the product, and round it to float32.
            return _profile(kernel, _dots(X, Z * getattr(kernel, "gamma", 1.0)))
        case Tanimoto():
            products = _dots(X, Z)
            unions = (X * X).sum(width, keepdims=True) + squared_lengths(Z) - products
            return products / unions.apply("Max", TINY) + (unions < TINY).as_numbers()
        case RBF():
            distances = _squared_distances(X, Z, kernel._fixed_gamma())
        case Laplacian(metric="euclidean"):
            distances = _squared_differences(X, Z).apply("Sqrt")
        case Laplacian():
            distances = X.by_row(lambda x: (x - Z).apply("Abs").sum(width))
        case Chi2():
            distances = X.by_row(lambda x: _chi2_terms(x, x.graph.constant(Z)).sum(width))
        case Intersection():
            return X.by_row(lambda x: x.apply("Min", Z).sum(width))
    return (distances * -kernel._fixed_gamma()).apply("Exp")


def _diagonal(kernel: Kernel, X: Tensor, width: int) -> Tensor:
    if isinstance(kernel, Linear | Polynomial | Sigmoid):
        return _profile(kernel, (X * X) @ np.full((width, 1), float(getattr(kernel, "gamma", 1.0))))
    total = X.sum(width, keepdims=True)
    return total if isinstance(kernel, Intersection) else total * 0.0 + 1.0


def _profile(kernel: Any, products: Tensor) -> Tensor:
    if isinstance(kernel, Linear):
        return products
    arguments = products + float(kernel.coef0)
    return (
        arguments.apply("Tanh")
        if isinstance(kernel, Sigmoid)
        else arguments.apply("Pow", float(kernel.degree))
    )


def linear(inputs: Inputs, coef: Table) -> Tensor:
    """Return samples @ coef.T."""
    X = inputs.table()
    if _stays_sparse(coef):
        return X.in_blocks(lambda block: _dots(block, coef), coef.shape[0]).unless_nan_in(X)
    return _dots(X, coef).unless_nan_in(X)


def _stays_sparse(Z: Table) -> bool:
    is_large = Z.shape[0] * Z.shape[1] > MOST_DENSE_ENTRIES
    return issparse(Z) and is_large and 2 * np.diff(Z.indptr).max() < Z.shape[1]


def _dots(X: Tensor, Z: Table) -> Tensor:
    """Return X @ Z.T. Long sparse rows are padded to one length, and pick their entries from each sample."""
    if not _stays_sparse(Z):
        return X @ Z.T
    lengths = np.diff(Z.indptr)
    longest = max(int(lengths.max()), 1)
    # Each entry needs a value and a place, of 8 bytes each.
    X.graph.file.require_room(16 * len(lengths) * longest)
    is_used = np.arange(longest) < lengths[:, None]
    values = np.zeros(is_used.shape)
    values[is_used] = Z.data
    places = np.zeros(is_used.shape, dtype=np.int64)
    places[is_used] = Z.indices
    return X.by_row(lambda x: (x.take(places, axis=0) * values).sum(longest))


def _squared_distances(X: Tensor, Z: Table, gamma: float) -> Tensor:
    lengths = squared_lengths(centred := shifted(Z, centre := centre_of(Z)))
    if not gamma * lengths.max() <= GREATEST_REACH:
        return _squared_differences(X, Z)
    X = X - centre if centre.any() else X
    return (X * X).sum(Z.shape[1], keepdims=True) + lengths - _dots(X, centred) * 2.0


def _squared_differences(X: Tensor, Z: Table) -> Tensor:
    return X.by_row(lambda x: (x - Z).apply("Pow", 2.0).sum(Z.shape[1]))


def _chi2_terms(x: Tensor, Z: Tensor) -> Tensor:
    differences = x - Z
    return differences * (differences / (x + Z).apply("Max", TINY))
