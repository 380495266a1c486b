"""Kernels that fall with the distance between two samples."""

from typing import ClassVar

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import Table, Vector
from sklearn_foundations._gram.forms import Centres, Distances, Form, FormOf
from sklearn_foundations._inputs.parameters import check_choice
from sklearn_foundations._inputs.storage import with_scaled_columns
from sklearn_foundations.kernels._formula import Gamma, GammaKernel

SCIPY_METRICS = {"manhattan": "cityblock", "euclidean": "euclidean"}


class DistanceKernel(GammaKernel):
    """A γ for each feature amounts to a scale for each column, and then γ = 1."""

    #: The power of a column's scale that is its γ.
    _power: ClassVar[int]

    def _check_parameters(self) -> None:
        if not is_per_feature(self.gamma):
            return super()._check_parameters()
        gammas = np.asarray(self.gamma)
        is_vector = gammas.ndim == 1 and gammas.size > 0 and gammas.dtype.kind in "biuf"
        if not (is_vector and np.isfinite(gammas).all() and (gammas >= 0).all()):
            raise ValueError(
                "gamma must be 'scale', 'auto', a number, or one finite number of at least 0 for each "
                f"feature; got {self.gamma!r}."
            )

    def _fixed_gamma(self) -> float:
        return 1.0 if is_per_feature(self.gamma) else super()._fixed_gamma()

    def _scales(self, n_features: int) -> Vector | None:
        if not is_per_feature(self.gamma):
            return None
        gammas = np.asarray(self.gamma, dtype=np.float64)
        if len(gammas) != n_features:
            raise ValueError(
                f"gamma has {len(gammas)} values, but {type(self).__name__} gets {n_features} features. Give "
                "one value for each, or a single number."
            )
        return gammas ** (1.0 / self._power)

    def _forms(self, centres: Table) -> FormOf:
        scales = self._scales(centres.shape[1])
        if scales is None:
            return super()._forms(centres)
        form_of = super()._forms(with_scaled_columns(centres, scales))
        # A table of another width is left as it is, to be refused.
        return lambda X: form_of(
            X if X is None or X.shape[1] != len(scales) else with_scaled_columns(X, scales)
        )

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])


def is_per_feature(gamma: object) -> bool:
    return isinstance(gamma, list | tuple) or getattr(gamma, "ndim", 0) > 0


class RBF(DistanceKernel):
    """The Gaussian kernel, K(x, z) = exp(−γ‖x − z‖²).

    Parameters
    ----------
    gamma : {"scale", "auto"}, float or array-like of shape (n_features,), default="scale"
        ``"scale"`` is 1 / (n_features · X.var()), with the sample weights, and ``"auto"`` is 1 / n_features.
        :meth:`resolve` turns them into a number; estimators call it. An array gives exp(−Σ γⱼ (xⱼ − zⱼ)²).

    Examples
    --------
    >>> from sklearn_foundations.kernels import RBF
    >>> RBF(gamma=0.5)([[0, 0]], [[0, 0], [1, 1]]).round(4)
    array([[1.    , 0.3679]])
    >>> RBF().resolve([[0.0], [4.0]])
    RBF(gamma=0.25)
    """

    _power = 2

    def __init__(self, *, gamma: Gamma = "scale") -> None:
        self.gamma = gamma

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        return Distances(X, centres, is_gram, "sqeuclidean", self._fixed_gamma())


class Laplacian(DistanceKernel):
    """The Laplacian kernel, K(x, z) = exp(−γ‖x − z‖).

    Parameters
    ----------
    gamma : {"scale", "auto"}, float or array-like of shape (n_features,), default="scale"
        As in :class:`RBF`. An array multiplies each feature's difference, before the norm is taken.
    metric : {"manhattan", "euclidean"}, default="manhattan"
        The norm. scikit-learn's ``laplacian_kernel`` uses the first, and most textbooks the second.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Laplacian
    >>> Laplacian(gamma=0.2, metric="euclidean")([[0, 0]], [[3, 4]]).round(4)
    array([[0.3679]])
    """

    _power = 1

    def __init__(self, *, gamma: Gamma = "scale", metric: str = "manhattan") -> None:
        self.gamma = gamma
        self.metric = metric

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice(self.metric, "metric", SCIPY_METRICS)

    def _form(self, X: Table, centres: Centres, is_gram: bool) -> Form:
        # Between zeros and ones |x − z| = (x − z)², whose dot products skip the zeros.
        is_binary = all(issparse(table) and (table.data == 1.0).all() for table in (X, centres.table))
        metric = "sqeuclidean" if is_binary and self.metric == "manhattan" else SCIPY_METRICS[self.metric]
        return Distances(X, centres, is_gram, metric, self._fixed_gamma())
