"""All that a solver may know of a kernel matrix: two operations, and a record of what else it can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import inf
from typing import Any

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Samples, Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix

#: A named tuple from which compiled code gets the rows of one block. Each kind implements the last two
#: functions of this file.
RowSource = tuple[Any, ...]
ROW_PADDING = 64


@dataclass(frozen=True)
class Traits:
    """A matrix's costs and capabilities. They never change."""

    #: How an entry is obtained, for the record of a fit.
    name: str
    #: The multiply-adds that an entry costs: 0 if it is read from memory, ∞ if it is slow or unknown.
    entry_cost: float = inf
    #: What a row or a column costs in a large product, in entries, if there is a quicker way than by entries.
    transform_cost: float = field(default=inf, kw_only=True)
    #: The rounding error of an entry, relative to the diagonal.
    precision: float = EPSILON
    is_thread_safe: bool = True
    #: Each of these says that one of the optional methods below works.
    n_features: int | None = None
    has_row_source: bool = False
    has_float32: bool = False
    is_small: bool = False


class KernelMatrix(ABC):
    """A kernel matrix K that need never exist whole. An index may occur more than once in any request."""

    traits: Traits
    #: The threads that may compute with it.
    workers: Workers

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        """Return K[rows, columns], in `out` if that is given."""

    @abstractmethod
    def matvec(self, rows: Indices, columns: Indices, coefficients: Vector) -> Vector:
        """Return K[rows, columns] @ coefficients."""

    def symmetric_matvec(self, rows: Indices, coefficients: Vector) -> Vector:
        """Return K[rows, rows] @ coefficients, for which half of the entries may do."""
        return self.matvec(rows, rows, coefficients)

    def in_place_of(self, copy: Samples, table: Samples, order: Indices) -> "KernelMatrix":
        """Return this matrix of `copy`, which is `table[order]`. It may read `table`, to free the copy."""
        return self

    def features(self, rows: Indices) -> DesignMatrix:
        """Return a table X such that K[rows, rows] = XXᵀ."""
        raise NotImplementedError

    def whole(self) -> Matrix:
        """Return all of a small matrix, which must not be changed."""
        raise NotImplementedError

    def row_source(self, rows: Indices, in_float32: bool) -> RowSource:
        """Return a source of K[rows, rows], which costs little more row by row than whole."""
        raise NotImplementedError

    def in_float32(self) -> tuple["KernelMatrix", Vector]:
        """Return a cheaper version, and errors e such that its K[i, j] is off by under (eᵢ + eⱼ) K[i, j]."""
        raise NotImplementedError


def write_row(source: RowSource, position: int, row: Vector) -> None:
    """Write one row of a block. The length of `row` must be padded to a multiple of `ROW_PADDING`."""
    raise TypeError("Only compiled code can read a row source.")


def restricted(source: RowSource, rows: Indices) -> RowSource:
    """Return the source of K[rows, rows], in place of that of another block of the same matrix."""
    raise TypeError("Only compiled code can read a row source.")
