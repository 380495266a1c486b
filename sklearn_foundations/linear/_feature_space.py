"""From the user's samples to the rows of numbers that a learner fits: themselves, or a kernel's features."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.merging import group_equal_rows
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations._inputs.tables import as_table
from sklearn_foundations._plan.primal import MAX_DUAL_ROWS, is_dual_quicker
from sklearn_foundations.kernels import Kernel, Linear, as_kernel
from sklearn_foundations.kernels._adapters import KernelLike
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.linear._least_squares_task import feature_rank

KernelChoice = KernelLike | KernelFeatures | None

#: A rank cap that leaves more than this share of the kernel unexplained is reported.
MATERIAL_ERROR = 1e-3
#: Beside kernel values above this, a feature of ordinary size keeps only a few of its digits.
GREATEST_SAFE_VALUE = 1e10
#: A share of K(x, x) that is near rounding.
FAINT = 1e-10
#: Relative to a typical K(x, x): far above the rounding of kernel features, and far below any real score.
TIE_WIDTH = 1e-9


@dataclass(frozen=True)
class FeatureSpace:
    """The table that a learner fits, and what the fitted model must remember of its origin."""

    table: Table
    columns: dict[str, object]
    features: KernelFeatures | None = None
    has_kernel: bool = False
    #: If given, the weights are those of K(x, center) for each of these centers, and not those of φ(x).
    basis: tuple[Kernel, Samples] | None = None
    #: If given, the table holds the centers themselves, and this is each row's position among them.
    groups: Indices | None = None

    def expansion(self, coef: Matrix) -> Expansion:
        """Return w·φ(x) as a weighted sum of kernel values, which is smaller and quicker than φ itself."""
        if self.basis is not None:
            kernel, centers = self.basis
            return Expansion(kernel, kernel._copy_to_keep(centers, np.arange(count(centers))), coef.T)
        if self.features is None:
            vectors = np.atleast_2d(coef)
            return Expansion(Linear(), vectors, np.eye(len(vectors))[0 if coef.ndim == 1 else slice(None)])
        return Expansion(self.features._kernel, self.features._landmarks, self.features._projection @ coef.T)

    def is_cut_by_rounding(self, alpha: float) -> bool:
        """Say whether the features stop where the kernel fades into rounding, with `alpha` above that."""
        features = self.features
        if features is None or features.negative != "raise" or features.approximation_error_ > FAINT:
            return False
        faint = FAINT * squared_lengths(self.table).max()
        fades = np.abs(features._projection).max() ** -2 < faint
        return bool(fades and alpha > faint and features.rank_ < len(self.table) <= features.max_rank)

    def products(self, samples: Samples, coef: Matrix) -> Matrix:
        """Return w·φ(x) for each row of `coef`."""
        if self.basis is not None:
            return Expansion(self.basis[0], self.basis[1], coef.T)(samples)
        return (samples if self.features is None else self.features._expansion(samples)) @ coef.T

    def perceptron_starts(self, n_tasks: int, rate: float) -> Matrix:
        """Return w = 0. Kernel features blur an exact tie, so b starts just low enough for sign(0) = −1."""
        starts = np.zeros((n_tasks, self.table.shape[1] + 1))
        if self.features is not None:
            starts[:, -1] = -TIE_WIDTH * rate * np.median(squared_lengths(self.table))
        return starts


def checked_samples(X: Samples, kernel: KernelChoice, user: str) -> Samples:
    if kernel is not None:
        return feature_map(kernel)._checked(X)
    table = as_table(X, user)
    return sparse.csr_array(table) if sparse.issparse(table) else table


def feature_map(kernel: KernelLike | KernelFeatures) -> KernelFeatures:
    return kernel if isinstance(kernel, KernelFeatures) else KernelFeatures(kernel)


def feature_space_for(
    samples: Samples, weights: Vector, columns: dict[str, object], kernel: KernelChoice, alpha: float
) -> FeatureSpace:
    """With least squares' penalty `alpha`, a kernel of high rank may get a basis in place of features."""
    if kernel is None:
        return FeatureSpace(samples, columns)
    if not isinstance(kernel, KernelFeatures) and type(as_kernel(kernel)) is Linear:
        # Its features are the samples themselves. Dot products would lose columns in much smaller units.
        return FeatureSpace(checked_samples(samples, None, "The kernel Linear"), columns, has_kernel=True)
    dual = _dual_space(samples, weights, columns, kernel, alpha)
    if dual and dual.basis and is_dual_quicker(count(dual.table), partial(_sample_rank, *dual.basis)):
        return dual
    fresh = clone(kernel) if isinstance(kernel, KernelFeatures) else KernelFeatures(kernel)
    features = fresh._fit_checked(samples, weights)
    if dual is not None and features.rank_ == features.max_rank:
        return dual
    if features.approximation_error_ > max(MATERIAL_ERROR, features.tol):
        warnings.warn(
            f"With max_rank={features.max_rank}, the features miss {features.approximation_error_:.1%} of "
            "the kernel, so the model is an approximation. Pass kernel=KernelFeatures(kernel, max_rank=...) "
            "with a higher rank, or use KernelSVC, which is exact.",
            UserWarning,
            stacklevel=4,
        )
    table = features._expansion(samples)
    largest = squared_lengths(table).max()
    if largest > GREATEST_SAFE_VALUE and features.rank_ < len(table):
        warnings.warn(
            f"The kernel's values reach {largest:.2g}, and any part of it that is much smaller is lost "
            "in their rounding, so the model may ignore some features. Centre and scale the features.",
            UserWarning,
            stacklevel=4,
        )
    return FeatureSpace(table, columns, features, has_kernel=True)


def _dual_space(
    samples: Samples,
    weights: Vector,
    columns: dict[str, object],
    kernel: KernelLike | KernelFeatures,
    alpha: float,
) -> FeatureSpace | None:
    """Return None unless the Gram matrix is sure to be valid, fits in memory, and is rounded far below α."""
    if alpha == 0.0 or isinstance(kernel, KernelFeatures) or not as_kernel(kernel)._is_mercer_by_construction:
        return None
    order, is_new = group_equal_rows(samples, np.zeros(len(weights), dtype=np.intp), weights)
    if np.count_nonzero(is_new) > MAX_DUAL_ROWS:
        return None
    centers = take(samples, order[is_new])
    groups = np.empty_like(order)
    groups[order] = np.cumsum(is_new) - 1
    totals = np.bincount(groups, weights)
    resolved = as_kernel(kernel)._resolved_on(centers, totals)
    if not 0.0 < FAINT * totals @ resolved._checked_diagonal(centers) < alpha:
        return None
    return FeatureSpace(centers, columns, has_kernel=True, basis=(resolved, centers), groups=groups)


def _sample_rank(kernel: Kernel, centers: Samples, step: int) -> int:
    return feature_rank(kernel, take(centers, np.arange(0, count(centers), step)), is_centred=False)
