"""A kernel as a sum of *terms*, each a product of functions that add up or multiply over the columns."""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from sklearn_foundations._core.types import Indices, Samples, Table, Vector
from sklearn_foundations._inputs.samples import is_two_dimensional
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations._native.coordinates import ABSOLUTE, CHI2, MINIMUM, PRODUCT, SQUARE
from sklearn_foundations.kernels import (
    RBF,
    Chi2,
    Constant,
    Intersection,
    Kernel,
    Laplacian,
    Linear,
    OnColumns,
    Power,
    Product,
    Sum,
)

#: The work on a term triples with each sum in it.
MOST_SUMS = 4
MOST_TERMS = 256


class NotSeparableError(ValueError):
    """The kernel is no sum of products over the columns."""


class ColumnSum(NamedTuple):
    """Σⱼ weights[j] · function(xⱼ, zⱼ), over all columns. The function is one of `_native/coordinates.py`."""

    function: int
    weights: Vector


@dataclass(frozen=True)
class Term:
    """constant · 2^(Σ exponents) · Π sums."""

    constant: float = 1.0
    exponents: tuple[ColumnSum, ...] = ()
    sums: tuple[ColumnSum, ...] = ()

    @property
    def is_linear(self) -> bool:
        return not self.exponents and [one.function for one in self.sums] == [PRODUCT]


@dataclass(frozen=True)
class Separated:
    """The terms of a kernel, on the `columns` that it reads."""

    terms: list[Term]
    columns: Indices

    def numbers(self, samples: Samples) -> Table:
        """Return those columns of some checked samples."""
        table = samples if is_two_dimensional(samples) else np.array(samples, dtype=object)
        is_whole = len(self.columns) == table.shape[1]
        return as_table(table if is_whole else _safe_indexing(table, self.columns, axis=1), "An explanation")


def separated(kernel: Kernel, samples: Samples) -> Separated:
    """`samples` are any that the kernel can read."""
    table = samples if is_two_dimensional(samples) else np.array(samples, dtype=object)
    width = table.shape[1] if is_two_dimensional(table) else 1
    terms = [term for term in _terms(kernel, table, np.arange(width), width) if term.exponents or term.sums]
    is_read = np.zeros(width, dtype=bool)
    for term in terms:
        is_read |= np.any([one.weights for one in term.exponents + term.sums], axis=0)
    columns = np.flatnonzero(is_read)

    def narrowed(sums: tuple[ColumnSum, ...]) -> tuple[ColumnSum, ...]:
        return tuple(ColumnSum(function, weights[columns]) for function, weights in sums)

    kept = [Term(term.constant, narrowed(term.exponents), narrowed(term.sums)) for term in terms]
    return Separated(kept if len(columns) else [], columns)


def _terms(kernel: Any, table: Samples, positions: Indices, width: int) -> list[Term]:
    """The kernel reads `table`, whose columns stand at these positions in the learner's."""

    def over_columns(function: int, weights: Any = 1.0) -> tuple[ColumnSum]:
        return (ColumnSum(function, np.bincount(positions, np.ones(len(positions)) * weights, width)),)

    def of_parts() -> list[list[Term]]:
        return [_terms(part, table, positions, width) for part in kernel._parts()]

    match kernel if getattr(kernel, "_keeps_formula", False) else None:
        case Constant():
            return [Term(float(kernel.value))]
        case Linear() | Intersection():
            return [Term(sums=over_columns(PRODUCT if isinstance(kernel, Linear) else MINIMUM))]
        case RBF() | Chi2() | Laplacian(metric="manhattan"):
            function = SQUARE if isinstance(kernel, RBF) else CHI2 if isinstance(kernel, Chi2) else ABSOLUTE
            return [Term(exponents=over_columns(function, np.asarray(kernel.gamma) / -math.log(2.0)))]
        case OnColumns():
            own = kernel._positions_in(table)
            return _terms(kernel._parts()[0], _safe_indexing(table, own, axis=1), positions[own], width)
        case Sum():
            first, second = of_parts()
            return first + second
        case Product() | Power():
            factors = of_parts() * (int(kernel.exponent) if isinstance(kernel, Power) else 1)
            return reduce(lambda left, right: _multiplied(left, right, kernel), factors)
    raise NotSeparableError(f"{kernel!r} is no sum or product over the features")


def _multiplied(left: list[Term], right: list[Term], kernel: Kernel) -> list[Term]:
    terms = [
        Term(a.constant * b.constant, a.exponents + b.exponents, a.sums + b.sums)
        for a, b in product(left, right)
    ]
    if len(terms) > MOST_TERMS or max(len(term.sums) for term in terms) > MOST_SUMS:
        raise NotSeparableError(
            f"{kernel!r} multiplies out to over {MOST_TERMS} terms, or to a product of over {MOST_SUMS} "
            "linear or intersection kernels"
        )
    return terms
