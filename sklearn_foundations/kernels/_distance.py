"""Kernels that fall with the distance between two samples."""

import math

import numpy as np

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import EPSILON, Mask, Reals, Table, Vector
from sklearn_foundations._gram.coordinates import DistanceMatrix
from sklearn_foundations._gram.dot_products import DotProductForm, Profile, dot_product_matrix, suits_panels
from sklearn_foundations._gram.far_rows import ProductsWithFarRows
from sklearn_foundations._gram.panels import GAUSSIAN, exp2_in_numpy, exp2_in_place
from sklearn_foundations._gram.tiled import FEW_ROWS, TiledMatrix
from sklearn_foundations._inputs.derived import derived
from sklearn_foundations._inputs.parameters import check_choice
from sklearn_foundations._inputs.tables import centre_of, shifted, squared_lengths
from sklearn_foundations.kernels._formula import GammaKernel

#: ‖x‖² + ‖z‖² − 2x·z loses as many digits as γ‖z‖², the *reach*, has. Above the first value the rows are
#: centred; if it is still above the second, distances are taken from differences instead.
REACH_WORTH_CENTRING = 1e2
GREATEST_REACH = 1e4
#: If no more than this share of wide rows reach further, only their distances to one another are.
FAR_SHARE = 0.1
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

    def _table_tiles(self, X: Table, Y: Table, workers: Workers) -> TiledMatrix:
        gamma = self._fixed_gamma()
        if form := _gaussian_form(X, Y, gamma):
            if not _is_far(form.y_offsets.min()):
                return dot_product_matrix(form, workers)
            far = _is_far(form.x_offsets), _is_far(form.y_offsets)
            if not suits_panels(form) and far[1].mean() <= FAR_SHARE:
                return ProductsWithFarRows(form, gamma, far, workers)
        return DistanceMatrix(X, Y, gamma, "sqeuclidean", workers)

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])


@np.errstate(over="ignore", invalid="ignore")
def _gaussian_form(X: Table, Y: Table, gamma: float) -> DotProductForm | None:
    """Write the kernel through dot products, or return None if they would overflow or take longer.

    The lesser reach of two rows counts: one that lies much farther out has a kernel value of zero anyway.
    """
    same = X is Y
    y_lengths = derived(squared_lengths, Y)
    if gamma * y_lengths.max() > REACH_WORTH_CENTRING:
        if X.shape[0] <= FEW_ROWS:
            return None
        # A few outlying rows are no reason to move the others.
        if not gamma * (centre := derived(centre_of, Y)) @ centre <= 0.1 * REACH_WORTH_CENTRING:
            centred = derived(_centred, Y)
            y_lengths = derived(squared_lengths, centred)
            X, Y = centred if same else shifted(X, centre), centred
    if not (reach := float(gamma * y_lengths.max())) < 1e15:
        return None
    scale = gamma / math.log(2.0)
    x_offsets, y_offsets = -scale * (y_lengths if same else squared_lengths(X)), -scale * y_lengths
    return DotProductForm(
        X,
        Y,
        2.0 * scale,
        x_offsets,
        y_offsets,
        Profile(exp2_in_numpy, exp2_in_place),
        GAUSSIAN,
        EPSILON * min(max(reach, 1.0), GREATEST_REACH),
    )


def _is_far(offsets: Reals) -> Mask:
    return -math.log(2.0) * offsets > GREATEST_REACH


def _centred(table: Table) -> Table:
    return shifted(table, derived(centre_of, table))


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

    def _table_tiles(self, X: Table, Y: Table, workers: Workers) -> TiledMatrix:
        return DistanceMatrix(X, Y, self._fixed_gamma(), SCIPY_METRICS[self.metric], workers)

    def _diagonal(self, X: Table) -> Vector:
        return np.ones(X.shape[0])
