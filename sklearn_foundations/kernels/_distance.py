"""Kernels that fall with the distance between two samples."""

import numpy as np

from sklearn_foundations._core.types import Table, Vector
from sklearn_foundations._gram.forms import Centres, Distances, Form
from sklearn_foundations._inputs.parameters import check_choice
from sklearn_foundations.kernels._formula import GammaKernel

SCIPY_METRICS = {"manhattan": "cityblock", "euclidean": "euclidean"}


class RBF(GammaKernel):
    """The Gaussian kernel, K(x, z) = exp(−γ‖x − z‖²).

    Parameters
    ----------
    gamma : {"scale", "auto"} or float, default="scale"
        ``"scale"`` is 1 / (n_features · X.var()), with the sample weights, and ``"auto"`` is 1 / n_features.
        :meth:`resolve` turns them into a number; estimators call it.

    Examples
    --------
    >>> from sklearn_foundations.kernels import RBF
    >>> RBF(gamma=0.5)([[0, 0]], [[0, 0], [1, 1]]).round(4)
    array([[1.    , 0.3679]])
    >>> RBF().resolve([[0.0], [4.0]])
    RBF(gamma=0.25)
    """

    def __init__(self, *, gamma: float | str = "scale") -> None:
        self.gamma = gamma

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        return Distances(X, centres, is_gram, "sqeuclidean", self._fixed_gamma())

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])


class Laplacian(GammaKernel):
    """The Laplacian kernel, K(x, z) = exp(−γ‖x − z‖).

    Parameters
    ----------
    gamma : {"scale", "auto"} or float, default="scale"
        As in :class:`RBF`.
    metric : {"manhattan", "euclidean"}, default="manhattan"
        The norm. scikit-learn's ``laplacian_kernel`` uses the first, and most textbooks the second.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Laplacian
    >>> Laplacian(gamma=0.2, metric="euclidean")([[0, 0]], [[3, 4]]).round(4)
    array([[0.3679]])
    """

    def __init__(self, *, gamma: float | str = "scale", metric: str = "manhattan") -> None:
        self.gamma = gamma
        self.metric = metric

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.metric, "metric", SCIPY_METRICS)

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        return Distances(X, centres, is_gram, SCIPY_METRICS[self.metric], self._fixed_gamma())

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])
