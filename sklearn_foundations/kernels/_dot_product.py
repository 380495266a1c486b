"""Kernels that are a function of x·z."""

from abc import abstractmethod

import numpy as np

from sklearn_foundations._core.types import Table, Vector
from sklearn_foundations._gram.forms import TANH, Centres, DotProducts, Form, linear_form
from sklearn_foundations._gram.products import raise_to_power
from sklearn_foundations._inputs.parameters import check_count, check_finite
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations.kernels._formula import FormulaKernel, GammaKernel


class Linear(FormulaKernel):
    """The linear kernel, K(x, z) = x·z.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4], [1, 0]])
    array([[11.,  1.]])
    """

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        return linear_form(X, centres, is_gram)

    def _diagonal(self, X: Table) -> Vector:
        return squared_lengths(X)


class _AffineKernel(GammaKernel):
    """K(x, z) = profile(γ x·z + coef0)."""

    coef0: float

    @abstractmethod
    def _degree(self) -> int:
        """Return the profile, as a form names it."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_finite(self.coef0, "coef0")

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        offsets = np.zeros(X.shape[0]), np.full(centres.table.shape[0], float(self.coef0))
        return DotProducts(X, centres, is_gram, self._fixed_gamma(), *offsets, self._degree())

    def _diagonal(self, X: Table) -> Vector:
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._fixed_gamma() * squared_lengths(X) + float(self.coef0)
        if self._degree() == TANH:
            return np.tanh(values)
        raise_to_power(values, self._degree())
        return values


class Polynomial(_AffineKernel):
    """The polynomial kernel, K(x, z) = (γ x·z + coef0)^degree.

    It is a Mercer kernel when ``coef0`` is not negative.

    Parameters
    ----------
    degree : int, default=3
        The power.
    gamma : {"scale", "auto"} or float, default="scale"
        As in :class:`RBF`.
    coef0 : float, default=0.0
        The constant term.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Polynomial
    >>> Polynomial(degree=2, gamma=1, coef0=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    def __init__(self, *, degree: int = 3, gamma: float | str = "scale", coef0: float = 0.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count(self.degree, "degree", least=0)

    def _degree(self) -> int:
        return int(self.degree)

    def _formula_is_mercer(self) -> bool:
        return self.coef0 >= 0.0


class Sigmoid(_AffineKernel):
    """The sigmoid kernel, K(x, z) = tanh(γ x·z + coef0).

    On most data it is not a Mercer kernel.

    Parameters
    ----------
    gamma : {"scale", "auto"} or float, default="scale"
        As in :class:`RBF`.
    coef0 : float, default=0.0
        The constant term.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Sigmoid
    >>> Sigmoid(gamma=1, coef0=-11)([[1, 2]], [[3, 4]])
    array([[0.]])
    """

    def __init__(self, *, gamma: float | str = "scale", coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    def _degree(self) -> int:
        return TANH

    def _formula_is_mercer(self) -> bool:
        return False
