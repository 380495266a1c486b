"""The four hypothesis sets of the course: their growth functions, and the dichotomies behind them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.tables import as_table, precision_as_given
from sklearn_foundations.theory._arguments import as_count
from sklearn_foundations.theory._counting import bounding_function
from sklearn_foundations.theory._radon import radon_partitions

MAX_POINTS_ON_A_LINE = 200
#: In space, the enumeration holds a flag for each of the 2ᴺ labellings and each of the 2ᴺ subsets.
MAX_POINTS_IN_SPACE = 16


class HypothesisSet(ABC):
    """A set of functions from points to ±1."""

    _max_points: ClassVar[int]

    @property
    @abstractmethod
    def vc_dimension(self) -> float:
        """The most points that can be shattered; ``inf`` if there is no limit."""

    @property
    def break_point(self) -> int | None:
        """The least number of points that can never be shattered; None if there is none."""
        return None if math.isinf(self.vc_dimension) else int(self.vc_dimension) + 1

    def growth(self, n: int) -> int:
        """Return m(N), the most dichotomies on any N points.

        Parameters
        ----------
        n : int
            N.
        """
        return self._growth(as_count(n, "n", least=0))

    def dichotomies(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return every labelling that some hypothesis gives to these points.

        Parameters
        ----------
        X : array-like of shape (n_points, n_features)
            The points, in any position. Those on a line may also be a flat sequence of numbers.
            At most 200 for rays and intervals, and 16 for convex sets and perceptrons.

        Returns
        -------
        ndarray of shape (n_dichotomies, n_points)
            Distinct rows of ±1, in lexicographic order.
        """
        is_positive = self._labellings(self._points(X), precision_as_given(X))
        return np.where(is_positive[np.lexsort(is_positive.T[::-1])], 1, -1).astype(np.int64)

    def shatters(self, X: ArrayLike) -> bool:
        """Say whether these points can be labelled in every way.

        Parameters
        ----------
        X : array-like of shape (n_points, n_features)
            As for ``dichotomies``.
        """
        n_dichotomies, n_points = self.dichotomies(X).shape
        return n_dichotomies == 2**n_points

    @property
    @abstractmethod
    def _n_features(self) -> int: ...

    @abstractmethod
    def _labellings(self, points: Matrix, precision: float) -> Mask:
        """Return a row for each distinct dichotomy, which is true at its positive points."""

    def _growth(self, n: int) -> int:
        # Rays, intervals and convex sets all attain Sauer's bound.
        return bounding_function(n, self.break_point or n + 1)

    def _points(self, X: Samples) -> Matrix:
        is_flat = self._n_features == 1 and np.ndim(X) == 1
        table = as_table(np.asanyarray(X).reshape(-1, 1) if is_flat else X, repr(self))
        n_points, n_features = table.shape
        if n_features != self._n_features:
            raise ValueError(f"X has {n_features} features, but {self!r} takes {self._n_features}.")
        if n_points > self._max_points:
            raise ValueError(
                f"X has {n_points:,} points, but {self!r} enumerates dichotomies on at most "
                f"{self._max_points}. Pass fewer, or count them with growth(n)."
            )
        return stored_as(table, as_sparse=False)


@dataclass(frozen=True)
class PositiveRays(HypothesisSet):
    """+1 to the right of a threshold on the line. m(N) = N + 1.

    Examples
    --------
    >>> from sklearn_foundations.theory import PositiveRays
    >>> PositiveRays().dichotomies([5, 2])
    array([[-1, -1],
           [ 1, -1],
           [ 1,  1]])
    """

    #: The most points that can be shattered.
    vc_dimension = 1
    _n_features = 1
    _max_points = MAX_POINTS_ON_A_LINE

    def _labellings(self, points: Matrix, precision: float) -> Mask:
        return _cuts(points)[:, None] <= points.T


@dataclass(frozen=True)
class PositiveIntervals(HypothesisSet):
    """+1 within an interval of the line. m(N) = C(N + 1, 2) + 1.

    Examples
    --------
    >>> from sklearn_foundations.theory import PositiveIntervals
    >>> PositiveIntervals().shatters([1, 2]), PositiveIntervals().shatters([1, 2, 3])
    (True, False)
    """

    #: The most points that can be shattered.
    vc_dimension = 2
    _n_features = 1
    _max_points = MAX_POINTS_ON_A_LINE

    def _labellings(self, points: Matrix, precision: float) -> Mask:
        empty = (0.0, 0.0)
        ends = np.array([empty, *combinations(_cuts(points), 2)])
        return (ends[:, :1] <= points.T) & (ends[:, 1:] > points.T)


@dataclass(frozen=True)
class ConvexSets(HypothesisSet):
    """+1 within a convex region of the plane. m(N) = 2ᴺ, for points in convex position.

    Examples
    --------
    >>> from sklearn_foundations.theory import ConvexSets
    >>> triangle = [[0, 0], [4, 0], [0, 4]]
    >>> ConvexSets().shatters([*triangle, [3, 3]]), ConvexSets().shatters([*triangle, [1, 1]])
    (True, False)
    """

    #: The most points that can be shattered.
    vc_dimension = math.inf
    _n_features = 2
    _max_points = MAX_POINTS_IN_SPACE

    def _labellings(self, points: Matrix, precision: float) -> Mask:
        # No negative point may lie in the hull of positive ones.
        partitions = radon_partitions(points, precision)
        return _avoiding(len(points), ((hull, inner) for hull, inner in partitions if len(inner) == 1))


@dataclass(frozen=True)
class Perceptrons(HypothesisSet):
    """sign(w·x + b) in d dimensions. m(N) = 2 Σ C(N − 1, i) over i ≤ d, for points in general position.

    Parameters
    ----------
    d : int
        The number of features, without x₀.

    Examples
    --------
    >>> from sklearn_foundations.theory import Perceptrons
    >>> plane = Perceptrons(2)
    >>> plane.vc_dimension, plane.break_point, plane.growth(4)
    (3, 4, 14)
    >>> len(plane.dichotomies([[0, 0], [1, 1], [2, 2]]))
    6
    """

    d: int
    _max_points = MAX_POINTS_IN_SPACE

    def __post_init__(self) -> None:
        object.__setattr__(self, "d", as_count(self.d, "d", least=1))

    @property
    def vc_dimension(self) -> int:
        """The most points that can be shattered, d + 1."""
        return self.d + 1

    @property
    def _n_features(self) -> int:
        return self.d

    def _growth(self, n: int) -> int:
        return 2 * bounding_function(n - 1, self.d + 1) if n else 1

    def _labellings(self, points: Matrix, precision: float) -> Mask:
        return _avoiding(len(points), radon_partitions(points, precision))


def _cuts(points: Matrix) -> Matrix:
    """Return a threshold for each way to cut the line between the points."""
    return np.append(np.unique(points), np.inf)


def _avoiding(n_points: int, impossible: Iterable[tuple[Indices, Indices]]) -> Mask:
    """Return all labellings but those that make some pair's first points positive and its second negative."""
    is_possible = np.ones((2,) * n_points, dtype=bool)
    for positives, negatives in impossible:
        labels = np.full(n_points, slice(None))
        labels[positives], labels[negatives] = 1, 0
        is_possible[tuple(labels)] = False
    return np.argwhere(is_possible).astype(bool)
