"""The built-in kernels on numbers, as graphs."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from sklearn_foundations._core.types import Indices, Matrix, Samples, Table
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.tables import centre_of, packed, shifted, squared_lengths, stored_as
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
    Product,
    Sigmoid,
    Sum,
    Tanimoto,
)
from sklearn_foundations.kernels._adapters import Symmetrised
from sklearn_foundations.kernels._algebra import Composite
from sklearn_foundations.kernels._formula import FormulaKernel
from sklearn_foundations.onnx._graph import MAX_BYTES, OperatorGraph, Tensor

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


def block(graph: OperatorGraph, kernel: Kernel, centers: Samples) -> Tensor:
    """Return K(samples, centers)."""
    require_exportable(kernel)
    if not graph.width:
        raise ValueError(
            f"ONNX needs a table of numbers, but this model of {kernel!r} was not fitted on one."
        )
    return _values(graph, kernel, centers, np.arange(graph.width), is_diagonal=False)


def _values(
    graph: OperatorGraph, kernel: Any, centers: Samples, columns: Indices, is_diagonal: bool
) -> Tensor:
    """Return the block on some of the input's columns, or a column of K(x, x)."""

    def of(part: Kernel, is_diagonal: bool = is_diagonal) -> Tensor:
        own = columns[_chosen(kernel, centers)] if isinstance(kernel, OnColumns) else columns
        return _values(graph, part, kernel._read_by(part, centers), own, is_diagonal)

    match kernel:
        case Sum() | Product():
            return graph.apply("Add" if isinstance(kernel, Sum) else "Mul", *map(of, kernel._parts()))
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
            # The input gives only the number of rows, so it may hold anything.
            return graph.zeros() + np.full(1 if is_diagonal else count(centers), float(kernel.value))
    X = graph.read(columns)
    return _diagonal(kernel, X, len(columns)) if is_diagonal else _formula(kernel, X, packed(centers))


def _chosen(kernel: OnColumns, centers: Samples) -> Indices:
    columns = [kernel.columns] if isinstance(kernel.columns, str | int | np.integer) else kernel.columns
    if not hasattr(centers, "columns"):
        return _safe_indexing(np.arange(centers.shape[1]), columns)
    names = list(centers.columns)
    return np.array([names.index(name) for name in _safe_indexing(centers, columns, axis=1).columns])


def _formula(kernel: Any, X: Tensor, Z: Table) -> Tensor:
    width = Z.shape[1]
    match kernel:
        case Linear() | Polynomial() | Sigmoid():
            # A runtime would fuse a later factor into the product, and round it to float32.
            return _profile(kernel, dots(X, Z * getattr(kernel, "gamma", 1.0)))
        case Tanimoto():
            products = dots(X, Z)
            unions = (X * X).sum(width, keepdims=True) + squared_lengths(Z) - products
            return products / unions.apply("Max", TINY) + (unions < TINY).as_numbers()
        case RBF():
            distances = _squared_distances(X, Z, kernel._fixed_gamma())
        case Laplacian(metric="euclidean"):
            distances = _squared_differences(X, Z).apply("Sqrt")
        case Laplacian():
            distances = X.by_row(lambda x: (x - _dense(Z)).apply("Abs").sum(width))
        case Chi2():
            distances = X.by_row(lambda x: _chi2_terms(x, x.graph.constant(_dense(Z))).sum(width))
        case Intersection():
            return X.by_row(lambda x: x.apply("Min", _dense(Z)).sum(width))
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


def dots(X: Tensor, Z: Table) -> Tensor:
    """Return X @ Z.T. Long sparse rows are padded to one length, and pick their entries from each sample."""
    lengths = np.diff(Z.indptr) if issparse(Z) else np.array([Z.shape[1]])
    if Z.shape[0] * Z.shape[1] <= MOST_DENSE_ENTRIES or 2 * lengths.max() >= Z.shape[1]:
        return X @ _dense(Z).T
    is_used = np.arange(longest := max(lengths.max(), 1)) < lengths[:, None]
    values, places = np.zeros(is_used.shape), np.zeros(is_used.shape, dtype=np.int64)
    values[is_used], places[is_used] = Z.data, Z.indices
    return X.by_row(lambda x: (x.take(places, axis=0) * values).sum(longest))


def _squared_distances(X: Tensor, Z: Table, gamma: float) -> Tensor:
    lengths = squared_lengths(centred := shifted(Z, centre := centre_of(Z)))
    if not gamma * lengths.max() <= GREATEST_REACH:
        return _squared_differences(X, Z)
    X = X - centre if centre.any() else X
    return (X * X).sum(Z.shape[1], keepdims=True) + lengths - dots(X, centred) * 2.0


def _squared_differences(X: Tensor, Z: Table) -> Tensor:
    return X.by_row(lambda x: (x - _dense(Z)).apply("Pow", 2.0).sum(Z.shape[1]))


def _chi2_terms(x: Tensor, Z: Tensor) -> Tensor:
    differences = x - Z
    return differences * (differences / (x + Z).apply("Max", TINY))


def _dense(Z: Table) -> Matrix:
    if 8 * Z.shape[0] * Z.shape[1] >= MAX_BYTES:
        raise ValueError(
            f"An ONNX file holds at most 2 GiB, and this model needs {Z.shape[0]:,} × {Z.shape[1]:,} "
            "numbers. Use fewer features, or ship it by pickle or skops."
        )
    return stored_as(Z, as_sparse=False)
