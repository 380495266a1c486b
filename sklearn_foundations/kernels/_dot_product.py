"""Kernels that are a function of x·z."""

from abc import abstractmethod

import numpy as np

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Table, Vector
from sklearn_foundations._gram.dot_products import DotProductForm, Profile, dot_product_matrix
from sklearn_foundations._gram.linear import LinearMatrix
from sklearn_foundations._gram.panels import tanh_in_place
from sklearn_foundations._gram.tiled import TiledMatrix
from sklearn_foundations._inputs.parameters import check_count, check_finite
from sklearn_foundations._inputs.tables import squared_lengths
from sklearn_foundations.kernels._formula import FormulaKernel, GammaKernel


class Linear(FormulaKernel):
    """The linear kernel, K(x, z) = x·z.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4], [1, 0]])
    array([[11.,  1.]])
    """

    def _table_tiles(self, X: Table, Y: Table, workers: Workers) -> TiledMatrix:
        return LinearMatrix(X, Y, workers)

    def _diagonal(self, X: Table) -> Vector:
        return squared_lengths(X)


class _AffineKernel(GammaKernel):
    """K(x, z) = profile(γ x·z + coef0)."""

    coef0: float

    @abstractmethod
    def _profile(self) -> Profile: ...

    def _power(self) -> int:
        """Return the power that the profile is, or 0 if it is none."""
        return 0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_finite(self.coef0, "coef0")

    def _table_tiles(self, X: Table, Y: Table, workers: Workers) -> TiledMatrix:
        x_offsets, y_offsets = np.zeros(X.shape[0]), np.full(Y.shape[0], float(self.coef0))
        form = DotProductForm(X, Y, self._fixed_gamma(), x_offsets, y_offsets, self._profile(), self._power())
        return dot_product_matrix(form, workers)

    def _diagonal(self, X: Table) -> Vector:
        with np.errstate(over="ignore", invalid="ignore"):
            values = self._fixed_gamma() * squared_lengths(X) + float(self.coef0)
        self._profile().in_numpy(values)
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

    def _profile(self) -> Profile:
        return Profile(self._raise_to_degree, self._raise_to_degree)

    def _raise_to_degree(self, values: Vector) -> None:
        # By repeated squaring, which is many times as quick as NumPy's power.
        base = values.copy()
        with np.errstate(over="ignore", invalid="ignore"):
            for bit in f"{int(self.degree):b}"[1:]:
                values *= values
                if bit == "1":
                    values *= base
        if self.degree == 0:
            values[:] = 1.0

    def _power(self) -> int:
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

    def _profile(self) -> Profile:
        return Profile(lambda values: np.tanh(values, out=values), tanh_in_place)

    def _formula_is_mercer(self) -> bool:
        return False
