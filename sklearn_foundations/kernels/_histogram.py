"""Kernels for histograms and fingerprints."""

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._gram.forms import Centres, Combination, Distances, Form, linear_form
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations.kernels._formula import FormulaKernel, GammaKernel


class _NonNegativeKernel(FormulaKernel):
    _requires_non_negative = True

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        table = super()._checked(X)
        least = (table.data if issparse(table) else table).min(initial=0.0)
        if least < 0.0:
            raise ValueError(
                f"Negative values in data passed to the kernel {type(self).__name__} (the least is "
                f"{least:g}). It is defined for counts and histograms: rescale with MinMaxScaler(clip=True), "
                "or use RBF."
            )
        return table


class Chi2(_NonNegativeKernel, GammaKernel):
    """The chi-squared kernel on non-negative data, K(x, z) = exp(−γ Σ (x − z)² / (x + z)).

    A feature that is zero in both samples adds nothing.

    Parameters
    ----------
    gamma : float or {"scale", "auto"}, default=1.0
        γ. The two names are as in :class:`RBF`.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Chi2
    >>> Chi2()([[3, 0]], [[1, 0]]).round(4)
    array([[0.3679]])
    """

    def __init__(self, *, gamma: float | str = 1.0) -> None:
        self.gamma = gamma

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        return Distances(X, centres, is_gram, "chi2", self._fixed_gamma())

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])


class Intersection(_NonNegativeKernel):
    """The histogram intersection kernel on non-negative data, K(x, z) = Σ min(x, z).

    Examples
    --------
    >>> from sklearn_foundations.kernels import Intersection
    >>> Intersection()([[3, 1]], [[2, 5]])
    array([[3.]])
    """

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        return Distances(X, centres, is_gram, "minimum")

    def _diagonal(self, X: Table) -> Vector:
        return X @ np.ones(X.shape[1])


class Tanimoto(FormulaKernel):
    """The Tanimoto kernel, K(x, z) = x·z / (‖x‖² + ‖z‖² − x·z).

    On rows of 0 and 1 it is the Jaccard similarity. Two rows of zeros are equal, so their value is 1.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 1, 0]], [[0, 1, 1, 1]])
    array([[0.5]])
    """

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        x_squares = squared_lengths(X)
        y_squares = centres.squared_lengths
        require_finite(np.array(2.0 * float(max(x_squares.max(), y_squares.max()))), self)

        def similarity(i: Indices, j: Indices, dots: Matrix) -> Matrix:
            unions = x_squares[i, None] + y_squares[j] - dots
            return np.divide(dots, unions, out=np.ones_like(dots), where=unions != 0.0)

        return Combination(similarity, [linear_form(X, centres, is_gram)])

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])
