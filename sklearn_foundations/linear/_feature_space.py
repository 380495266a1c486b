"""What a learner fits, and how its weights become the fitted attributes."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations._plan.kernelised import FAINT
from sklearn_foundations.kernels import Kernel, as_kernel
from sklearn_foundations.kernels._adapters import KernelLike
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.linear._least_squares_task import LeastSquaresTask

KernelChoice = KernelLike | KernelFeatures | None
#: Rows, their samples, and the dual problem's β. A fit on features predicts by other coefficients.
DualSolution = tuple[Indices, Samples, Matrix]

#: A rank cap that leaves more than this share of the kernel unexplained is reported.
MATERIAL_ERROR = 1e-3
#: Beside kernel values above this, a feature of ordinary size keeps only a few of its digits.
GREATEST_SAFE_VALUE = 1e10
#: Relative to a typical K(x, x): far above the rounding of kernel features, and far below any real score.
TIE_WIDTH = 1e-9


@dataclass(frozen=True)
class FeatureSpace:
    """The user's own table."""

    table: Table
    columns: dict[str, object]

    def attributes(self, coef: Matrix, coef_path: Any = None) -> dict[str, Any]:
        """Return what a model keeps of these weights. A path is an array, or a list of them."""
        return {"coef_": coef} | ({} if coef_path is None else {"coef_path_": coef_path})

    def products(self, samples: Samples, coef: Matrix) -> Matrix:
        """Return w·x for some checked samples, with a column for each row of `coef`."""
        return samples @ coef.T

    def perceptron_starts(self, n_tasks: int, rate: float) -> Matrix:
        return np.zeros((n_tasks, self.table.shape[1] + 1))


@dataclass(frozen=True)
class DualSpace(FeatureSpace):
    """The weights are the β of f = Σ βᵢ K(xᵢ, ·), for some `rows` of the user's `samples`."""

    kernel: Kernel
    samples: Samples
    rows: Indices

    def attributes(self, coef: Matrix, coef_path: Any = None) -> dict[str, Any]:
        """Keep the rows that ever have a β, in the user's order."""
        beta = self.beta(np.atleast_2d(coef))
        paths = [] if coef_path is None else coef_path if isinstance(coef_path, list) else [coef_path]
        paths = [self.beta(path) for path in paths]
        is_used = np.any([one.any(axis=tuple(range(one.ndim - 1))) for one in (beta, *paths)], axis=0)
        # A model without any sample could not check the ones to predict.
        is_used[0] |= not is_used.any()
        used = np.flatnonzero(is_used)
        used = used[np.argsort(self.rows[used])]
        fitted = {
            "kernel_": self.kernel,
            "support_": self.rows[used].astype(np.int32),
            "support_vectors_": self.kernel._copy_to_keep(self.samples, self.rows[used]),
            "dual_coef_": beta[:, used],
        }
        if not paths:
            return fitted
        paths = [path[..., used] for path in paths]
        return fitted | {"dual_coef_path_": paths if isinstance(coef_path, list) else paths[0]}

    def products(self, samples: Samples, coef: Matrix) -> Matrix:
        return Expansion(self.kernel, take(self.samples, self.rows), self.beta(coef).T)(samples)

    def dual_solution(self, rows: Indices, beta: Matrix) -> DualSolution:
        """Return what a model keeps of a β for each of these rows of the user's."""
        order = np.argsort(rows)
        return rows[order], self.kernel._copy_to_keep(self.samples, rows[order]), beta[:, order]

    def on(self, positions: Indices | slice = slice(None)) -> "DualSpace":
        """Return the space whose weights are the β of these rows."""
        return DualSpace(None, self.columns, self.kernel, self.samples, self.rows[positions])

    def beta(self, coef: Matrix) -> Matrix:
        return coef


@dataclass(frozen=True)
class LinearKernelSpace(DualSpace):
    """The features are the samples themselves. Dot products would lose columns in much smaller units."""

    def attributes(self, coef: Matrix, coef_path: Any = None) -> dict[str, Any]:
        """The model predicts from w, for the same reason."""
        return super().attributes(coef, coef_path) | {"_coef": np.atleast_2d(coef)}

    def products(self, samples: Samples, coef: Matrix) -> Matrix:
        return samples @ coef.T

    def beta(self, coef: Matrix) -> Matrix:
        """Return the shortest β for which Xᵀβ = w."""
        targets = coef.reshape(-1, coef.shape[-1]).T
        transposed = sparse.csr_array(self.table.T) if sparse.issparse(self.table) else self.table.T.copy()
        fit = LeastSquaresTask(targets, np.ones(len(targets)), fit_intercept=False).on_table(transposed)
        return fit.weights[:, :-1].reshape(*coef.shape[:-1], -1)


@dataclass(frozen=True)
class ProjectedSpace(DualSpace):
    """The table holds the features φ(x) = K(x, landmarks) P, and `rows` are the landmarks."""

    projection: Matrix

    @property
    def fades(self) -> bool:
        """Whether the features stop where the kernel fades into rounding, and not at a true rank."""
        return bool(np.abs(self.projection).max() ** -2 < FAINT * squared_lengths(self.table).max())

    def perceptron_starts(self, n_tasks: int, rate: float) -> Matrix:
        """Return w = 0. Kernel features blur an exact tie, so b starts just low enough for sign(0) = −1."""
        starts = super().perceptron_starts(n_tasks, rate)
        starts[:, -1] = -TIE_WIDTH * rate * np.median(squared_lengths(self.table))
        return starts

    def beta(self, coef: Matrix) -> Matrix:
        return coef @ self.projection.T


def checked_samples(X: Samples, kernel: KernelChoice, user: str) -> Samples:
    if kernel is not None:
        return inner_kernel(kernel)._checked(X)
    table = as_table(X, user)
    return sparse.csr_array(table) if sparse.issparse(table) else table


def inner_kernel(kernel: KernelLike | KernelFeatures) -> Kernel:
    return as_kernel(kernel.kernel if isinstance(kernel, KernelFeatures) else kernel)


def some_samples(samples: Samples, rows: Indices) -> Samples:
    return samples if np.array_equal(rows, np.arange(count(samples))) else take(samples, rows)


def approximate_space(
    features: KernelFeatures, samples: Samples, rows: Indices, weights: Vector, columns: dict[str, object]
) -> ProjectedSpace:
    """Fit a copy of the user's feature map on some rows."""
    chosen = some_samples(samples, rows)
    features = clone(features)
    landmarks = features._fit_checked(chosen, weights)
    if features.approximation_error_ > max(MATERIAL_ERROR, features.tol):
        warnings.warn(
            f"With max_rank={features.max_rank}, the features miss {features.approximation_error_:.1%} of "
            "the kernel, so the model is an approximation. Raise max_rank, or pass the kernel itself, which "
            "is exact.",
            UserWarning,
            stacklevel=4,
        )
    table = features._expansion(chosen)
    warn_if_drowned(table)
    return ProjectedSpace(table, columns, features._kernel, samples, rows[landmarks], features._projection)


def warn_if_drowned(table: Matrix) -> None:
    largest = squared_lengths(table).max()
    if largest > GREATEST_SAFE_VALUE and table.shape[1] < len(table):
        warn_of_large_values(largest)


def warn_of_large_values(largest: float) -> None:
    warnings.warn(
        f"The kernel's values reach {largest:.2g}, and any part of it that is much smaller is lost "
        "in their rounding, so the model may ignore some features. Centre and scale the features.",
        UserWarning,
        stacklevel=6,
    )
