"""What a kernel says of its matrix before anything is computed. A plan is made from one of these *forms*.

The rows of the matrix are the samples X, and its columns are the *centres*. A Gram matrix has one set.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import EPSILON, Indices, Matrix, Reals, Samples, Table, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._inputs.storage import centre_of, packed, shifted, squared_lengths, stored_as
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations._native.panels import GAUSSIAN, MANHATTAN

#: A call of scikit-learn's kernels costs as much as 10⁵ of their entries on a frame. These take 8 MiB.
ENTRIES_PER_CALL = 2**20
#: The `degree` of the profile tanh.
TANH = -2
#: ‖x‖² + ‖z‖² − 2x·z loses as many digits as γ‖z‖², the *reach*, has. Above this, the rows are centred first.
REACH_WORTH_CENTRING = 1e2
#: Merging two sparse rows takes as long for each term as so many terms of dense ones.
TERMS_PER_MERGE = 16


class Centres:
    """A table of centres, and what kernels derive from it. Each of those is computed when first needed."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @cached_property
    def packed(self) -> "Centres":
        return Centres(packed(self.table))

    @cached_property
    def squared_lengths(self) -> Vector:
        return squared_lengths(self.table)

    @cached_property
    def middle(self) -> Vector:
        return centre_of(self.table)

    @cached_property
    def centred(self) -> "Centres":
        return Centres(shifted(self.table, self.middle))

    @cached_property
    def index(self) -> InvertedIndex:
        return InvertedIndex(self.table)

    @cached_property
    def for_differences(self) -> Table:
        table = self.table
        return stored_as(table, issparse(table) and math.prod(table.shape) > TERMS_PER_MERGE * table.nnz)


@dataclass(frozen=True)
class DotProducts:
    """K[i, j] = profile(scale · X[i]·Z[j] + x_offsets[i] + y_offsets[j]). Both tables are stored alike."""

    X: Table
    centres: Centres
    is_gram: bool
    scale: float
    x_offsets: Reals
    y_offsets: Reals
    #: The profile is this whole power; or 2ˣ for `GAUSSIAN`, and tanh for `TANH`. See also `MANHATTAN`.
    degree: int
    #: The rounding error of an entry, relative to the diagonal.
    precision: float = EPSILON
    #: Whether K = XZᵀ.
    is_linear: bool = False

    @property
    def dot_products(self) -> "DotProducts":
        return self


def linear_form(X: Table, centres: Centres, is_gram: bool) -> DotProducts:
    offsets = np.zeros(X.shape[0]), np.zeros(centres.table.shape[0])
    return DotProducts(X, centres, is_gram, 1.0, *offsets, degree=1, is_linear=True)


@dataclass(frozen=True)
class Distances:
    """K[i, j] = exp(−γ · distance(X[i], Z[j])); or without γ, the sum over coordinates itself."""

    X: Table
    centres: Centres
    is_gram: bool
    #: "cityblock", "euclidean", "sqeuclidean", "chi2" or "minimum"; or "matches" up to `degree`.
    metric: str
    gamma: float | None = None
    degree: int = 1

    @cached_property
    def needs_centring(self) -> bool:
        return (self.gamma or 0.0) * float(self.centres.squared_lengths.max()) > REACH_WORTH_CENTRING

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def dot_products(self) -> DotProducts:
        """The Gaussian kernel, through dot products.

        Only the centres' reach counts: a sample that lies much farther out has a value of zero anyway.
        """
        gamma = self.gamma or 0.0
        if self.metric == "cityblock":
            return self._for_manhattan_panels(gamma / math.log(2.0))
        X = self.X
        centres = self.centres
        # A few outlying rows are no reason to move the others.
        if self.needs_centring and not gamma * centres.middle @ centres.middle <= 0.1 * REACH_WORTH_CENTRING:
            X = centres.centred.table if self.is_gram else shifted(X, centres.middle)
            centres = centres.centred
        scale = gamma / math.log(2.0)
        y_offsets = -scale * centres.squared_lengths
        x_offsets = y_offsets if self.is_gram else -scale * squared_lengths(X)
        precision = EPSILON * max(float(gamma * centres.squared_lengths.max()), 1.0)
        return DotProducts(X, centres, self.is_gram, 2.0 * scale, x_offsets, y_offsets, GAUSSIAN, precision)

    def _for_manhattan_panels(self, scale: float) -> DotProducts:
        """Panels do not read the rows' offsets here. They hold the reaches, which bound the rounding."""
        Z = stored_as(self.centres.table, as_sparse=False)
        X = Z if self.is_gram else stored_as(self.X, as_sparse=False)
        x_offsets = -scale * np.abs(X).sum(axis=1)
        return DotProducts(X, Centres(Z), self.is_gram, 1.0, x_offsets, np.full(len(Z), -scale), MANHATTAN)


class Unit(Enum):
    """What a user's code computes at a time."""

    BLOCK = auto()
    PAIR = auto()
    COMPILED_PAIR = auto()


@dataclass(frozen=True)
class Calls:
    """A kernel that is known only by calling it on two collections of samples."""

    function: Callable[[Samples, Samples], Any]
    X: Samples
    centres: Samples
    unit: Unit = Unit.BLOCK
    #: For the Gram matrix of a function of two single samples: gives K[i[k], j[k]] for each k.
    on_pairs: Callable[[Indices, Indices], Reals] | None = None
    #: The entries of that matrix.
    n_pairs: int = 0


@dataclass(frozen=True)
class Values:
    """A precomputed matrix."""

    values: Reals
    #: Those of the centres, if there are others.
    columns: Indices | None = None


@dataclass(frozen=True)
class Part:
    """Some rows and columns of a matrix that is built already."""

    matrix: KernelMatrix
    rows: Indices
    columns: Indices


@dataclass(frozen=True)
class Combination:
    """A tile is `formula(rows, columns, *tiles)`, of the same tile of each part."""

    formula: Callable[..., Matrix]
    parts: list["Form"]
    #: The parts' tiles are computed within this.
    context: Callable[[], AbstractContextManager[None]] = nullcontext


Form: TypeAlias = DotProducts | Distances | Calls | Values | Part | Combination
#: Gives the form of some samples against fixed centres; or for None, that of the centres' Gram matrix.
FormOf: TypeAlias = Callable[[Samples | None], Form]
