"""What a kernel is."""

import copy
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from sklearn_foundations._inputs.samples import as_samples, count, take
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations._threads import Workers, spans
from sklearn_foundations._types import Matrix, Samples, Vector
from sklearn_foundations.kernels._matrices.called import CalledMatrix, call_for_block
from sklearn_foundations.kernels._matrices.tiled import TiledMatrix

#: The default diagonal is read off blocks of this many rows: few calls, and few wasted entries.
DIAGONAL_BLOCK = 16


class Kernel(BaseEstimator, ABC):
    """Base class of kernels. Subclass it and define ``__call__``.

    Store each constructor argument under its own name, as an estimator does. The kernel can then be cloned,
    and its parameters searched as ``kernel__<name>``.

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
        resolved = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Kernel):
                setattr(resolved, name, value.resolve(X, sample_weight))
        return resolved

    @property
    def _is_built_in(self) -> bool:
        """Whether the values come from this package's compiled code, and not from a user's."""
        return False

    @property
    def _is_mercer_by_construction(self) -> bool:
        return False

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        """Return X in the form that this kernel is promised."""
        name = f"The kernel {type(self).__name__}"
        return as_table(X, name) if self.requires_numeric else as_samples(X, name, lists_stay_lists)

    def _matrix(self, X: Samples, Y: Samples, workers: Workers) -> TiledMatrix:
        """Return the kernel matrix of checked samples, to be served in pieces."""
        return CalledMatrix(self, X, Y)
