"""The geometry that a kernel gives: distances, and functions in its reproducing-kernel Hilbert space."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._core.types import Matrix, Samples, Vector
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._gram.forms import Centres, Distances
from sklearn_foundations._inputs.columns import checked_like_training
from sklearn_foundations._inputs.samples import count, require_same_columns
from sklearn_foundations._plan.entries import stored_alike
from sklearn_foundations.kernels._adapters import KernelLike, as_kernel
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._dot_product import Linear
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._matrices import matrix_of

#: A square this far below zero, relative to its terms, is not from rounding.
CLEARLY_NEGATIVE = 1e-5


def samples_like(estimator: BaseEstimator, X: Samples, kernel: Kernel, centers: Samples) -> Samples:
    """Return X, checked against what the estimator was fitted on, in the form of its centers."""
    check = partial(kernel._checked, lists_stay_lists=isinstance(centers, list))
    return checked_like_training(estimator, X, check, kernel._takes_any_length)


def kernel_distance(kernel: KernelLike, X: Samples, Y: Samples) -> Matrix:
    """Return the distances in feature space, √(K(x, x) − 2 K(x, z) + K(z, z)).

    The terms cancel for near samples, so except under ``Linear`` a distance is good only to about 1e-8 of
    the samples' lengths.

    Parameters
    ----------
    kernel : str, Kernel or callable
        A Mercer kernel. Parameters that depend on data, such as ``gamma="scale"``, are fixed on X.
    X : samples
        A row of the result for each.
    Y : samples
        A column of the result for each.

    Examples
    --------
    >>> from sklearn_foundations.kernels import kernel_distance
    >>> kernel_distance("linear", [[0, 0]], [[3, 4]])
    array([[5.]])
    """
    chosen = as_kernel(kernel)
    X, Y = chosen._checked_pair(X, Y)
    resolved = chosen._resolved_on(X)
    rows = np.arange(count(X))
    columns = np.arange(count(Y))
    if type(resolved) is Linear and X.shape[1] == Y.shape[1]:
        # Differences keep the digits that the three terms would cancel, far from the origin.
        return matrix_of(Distances(*stored_alike(X, Centres(Y)), "euclidean"), ALONE).block(rows, columns)
    matrix = resolved._matrix(X, Y, ALONE)
    block = matrix.block(rows, columns)
    require_finite(block, resolved)
    sums = resolved._checked_diagonal(X)[:, None] + resolved._checked_diagonal(Y)
    squares = sums - 2.0 * block
    if (squares < -CLEARLY_NEGATIVE * np.abs(sums)).any():
        raise ValueError(_not_mercer(resolved, "distance", squares.min()))
    return np.sqrt(np.where(squares > 4.0 * matrix.precision * np.abs(sums), squares, 0.0))


class KernelExpansion:
    """A function in a kernel's Hilbert space, f = Σ aᵢ K(xᵢ, ·). Call it on samples.

    Parameters
    ----------
    kernel : str, Kernel or callable
        K. Parameters that depend on data, such as ``gamma="scale"``, are fixed on the centers.
    centers : samples
        The xᵢ.
    coefficients : array-like of shape (n_centers,)
        The aᵢ.

    Examples
    --------
    The reproducing property says that ⟨f, K(x, ·)⟩ = f(x):

    >>> from sklearn_foundations.kernels import KernelExpansion, Spectrum
    >>> f = KernelExpansion(Spectrum(k=2), ["banana", "cabana"], [1.0, -0.5])
    >>> f(["nana"]), f.inner(KernelExpansion(Spectrum(k=2), ["nana"], [1.0]))
    (array([4.5]), 4.5)
    """

    def __init__(self, kernel: KernelLike, centers: Samples, coefficients: ArrayLike) -> None:
        chosen = as_kernel(kernel)
        samples = chosen._checked(centers)
        self._columns = getattr(centers, "columns", None) if chosen.requires_numeric else None
        self.kernel = chosen._resolved_on(samples)
        self.centers = self.kernel._copy_to_keep(samples, np.arange(count(samples)))
        self.coefficients: Vector = check_array(
            coefficients, dtype=np.float64, ensure_2d=False, copy=True, input_name="coefficients"
        )
        if self.coefficients.shape != (count(self.centers),):
            raise ValueError(
                f"coefficients has shape {self.coefficients.shape}; it needs one value for each of the "
                f"{count(self.centers)} centers."
            )

    def __call__(self, X: Samples) -> Vector:
        """Return f(x) for each sample."""
        require_same_columns(getattr(X, "columns", None), self._columns)
        samples = self.kernel._checked(X, lists_stay_lists=isinstance(self.centers, list))
        return Expansion(self.kernel, self.centers, self.coefficients)(samples)

    def __repr__(self) -> str:
        return f"<KernelExpansion of {self.kernel!r} on {len(self.coefficients)} centers>"

    def inner(self, other: "KernelExpansion") -> float:
        """Return ⟨f, g⟩ = Σᵢⱼ aᵢ bⱼ K(xᵢ, zⱼ), for a function g of the same kernel."""
        if not are_equal(self.kernel, other.kernel, lambda kernel: kernel.get_params(deep=False)):
            raise ValueError(
                f"These functions lie in different spaces, those of {self.kernel!r} and {other.kernel!r}. "
                "Build both from one kernel, with its parameters given as numbers."
            )
        require_same_columns(other._columns, self._columns)
        return float(other.coefficients @ self(other.centers))

    def norm(self) -> float:
        """Return ‖f‖ = √(aᵀKa)."""
        square = self.inner(self)
        uncancelled = np.abs(self.coefficients) @ np.sqrt(np.abs(self.kernel._checked_diagonal(self.centers)))
        if square < -CLEARLY_NEGATIVE * uncancelled**2:
            raise ValueError(_not_mercer(self.kernel, "norm", square))
        return math.sqrt(max(square, 0.0))


def _not_mercer(kernel: Kernel, quantity: str, square: float) -> str:
    return (
        f"{kernel!r} gives a squared {quantity} of {square:.3g}, so it is not a Mercer kernel. Repair it "
        "with KernelFeatures(kernel, negative='clip'), and measure the features."
    )
