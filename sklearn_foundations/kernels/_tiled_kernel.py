"""What the package's own kernels share."""

from abc import abstractmethod

import numpy as np

from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._core.types import Matrix, Samples, Vector
from sklearn_foundations._gram.forms import FormOf
from sklearn_foundations._inputs.samples import count
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._matrices import matrix_of


class TiledKernel(Kernel):
    """A kernel that can state its matrix as a form, so that it need not be called.

    A subclass that overrides ``__call__`` has another formula, and is treated as any user's kernel is.
    """

    @abstractmethod
    def _forms(self, centres: Samples) -> FormOf:
        """As `_against`, by this class's own formula."""

    @abstractmethod
    def _diagonal(self, X: Samples) -> Vector: ...

    def _formula_is_mercer(self) -> bool:
        return True

    def _parts(self) -> list[Kernel]:
        """Return the kernels that this one is built from."""
        return []

    def _read_by(self, part: Kernel, X: Samples) -> Samples:
        return part._checked(X, lists_stay_lists=True)

    def __call__(self, X: Samples, Y: Samples) -> Matrix:
        """Return the ``len(X)`` × ``len(Y)`` block of kernel values."""
        self._check_parameters()
        X, Y = self._checked_pair(X, Y)
        return matrix_of(self._forms(Y)(X), ALONE).block(np.arange(count(X)), np.arange(count(Y)))

    def diag(self, X: Samples) -> Vector:
        """Return K(x, x) for each sample."""
        self._check_parameters()
        return (
            self._diagonal(self._checked(X, lists_stay_lists=True))
            if self._keeps_formula
            else super().diag(X)
        )

    @property
    def _keeps_formula(self) -> bool:
        return type(self).__call__ is TiledKernel.__call__

    @property
    def _is_built_in(self) -> bool:
        return self._keeps_formula and all(part._is_built_in for part in self._parts())

    @property
    def _runs_in_threads(self) -> bool:
        return self._keeps_formula and all(part._runs_in_threads for part in self._parts())

    @property
    def _is_mercer_by_construction(self) -> bool:
        parts_are_mercer = all(part._is_mercer_by_construction for part in self._parts())
        return self._keeps_formula and self._formula_is_mercer() and parts_are_mercer

    def _against(self, centres: Samples) -> FormOf:
        return self._forms(centres) if self._keeps_formula else super()._against(centres)
