"""What the built-in kernels on rows of numbers share."""

import math
from abc import abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from sklearn_foundations._core.types import Samples, Table
from sklearn_foundations._gram.forms import Centres, Form, FormOf
from sklearn_foundations._inputs.labels import as_weights
from sklearn_foundations._inputs.parameters import check_finite
from sklearn_foundations._inputs.storage import packed, variance
from sklearn_foundations._plan.entries import stored_alike
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._tiled_kernel import TiledKernel

Gamma = float | str | ArrayLike


class FormulaKernel(TiledKernel):
    """A kernel on rows of numbers."""

    requires_numeric = True

    @abstractmethod
    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        """Return the form of two tables that are stored alike."""

    def _forms(self, centres: Table) -> FormOf:
        prepared = Centres(centres)

        def form_of(X: Table | None) -> Form:
            if X is not None and X.shape[1] != centres.shape[1]:
                raise ValueError(
                    f"X has {X.shape[1]} features and Y has {centres.shape[1]}; they must be the same."
                )
            return self._form(*stored_alike(X, prepared))

        return form_of


class GammaKernel(FormulaKernel):
    """A kernel with a scale γ, which may be left to the data as in ``SVC``."""

    gamma: Any

    def resolve(self, X: Samples, sample_weight: ArrayLike | None = None) -> Kernel:
        """Return a copy in which ``gamma`` is a number."""
        self._check_parameters()
        resolved = self._copy()
        if not isinstance(self.gamma, str):
            return resolved
        if self.gamma == "auto":
            resolved.gamma = 1.0 / self._checked(X).shape[1]
        else:
            resolved.gamma = _gamma_for_scale(packed(self._checked(X)), sample_weight)
        return resolved

    def _check_parameters(self) -> None:
        if not isinstance(self.gamma, str):
            check_finite(self.gamma, "gamma", least=0.0)
        elif self.gamma not in ("scale", "auto"):
            raise ValueError(f"gamma must be 'scale', 'auto' or a number; got {self.gamma!r}.")

    def _fixed_gamma(self) -> float:
        if isinstance(self.gamma, str):
            raise ValueError(
                f"gamma={self.gamma!r} depends on the training data, which {self!r} has not seen. "
                "Give gamma as a number, or call the kernel that resolve(X) returns."
            )
        return float(self.gamma)


def _gamma_for_scale(table: Table, sample_weight: ArrayLike | None) -> float:
    spread = table.shape[1] * variance(table, as_weights(sample_weight, table.shape[0]))
    gamma = 1.0 / spread if spread else 1.0
    if not 0.0 < gamma < math.inf:
        raise ValueError(
            "The variance of X overflows or underflows, so gamma='scale' fails. Scale the features."
        )
    return gamma
