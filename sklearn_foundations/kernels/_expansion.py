"""A fitted function, as prediction, the searches and the export read it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Indices, Matrix, Samples
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._gram.forms import FormOf
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._inputs.kept import is_locked
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._plan.prediction import is_worth_threads
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._matrices import matrix_of


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = Σ coefficients[i] K(x, centres[i]) + intercepts. The coefficients may have several columns.

    It keeps what the kernel derives from the centres, such as their lengths, if they cannot be edited.
    """

    kernel: Kernel
    centres: Samples
    coefficients: Matrix
    intercepts: Matrix | float = 0.0

    def __call__(self, samples: Samples) -> Matrix:
        """Return f for each of some checked samples. K is not held."""
        sums = self._sums(samples)
        require_finite(sums, self.kernel)
        sums += self.intercepts
        return sums

    def _sums(self, samples: Samples) -> Matrix:
        n_rows = count(samples)
        n_centres = count(self.centres)
        if n_centres == 0:
            return np.zeros((n_rows, np.size(self.intercepts)))
        form_of = self._kept_forms if is_locked(self.centres) else self.kernel._against(self.centres)
        with borrow_blas_threads(
            is_worth_threads(n_rows, n_centres) and self.kernel._runs_in_threads
        ) as workers:
            return self._product(
                matrix_of(form_of(samples), workers), np.arange(n_rows), np.arange(n_centres)
            )

    def _product(self, matrix: KernelMatrix, rows: Indices, columns: Indices) -> Matrix:
        return matrix.matvec(rows, columns, self.coefficients)

    @cached_property
    def _kept_forms(self) -> FormOf:
        return self.kernel._against(self.centres)
