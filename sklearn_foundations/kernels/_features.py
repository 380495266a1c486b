"""The explicit feature map of a kernel."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.threads import ALONE, borrow_blas_threads
from sklearn_foundations._core.types import Indices, Matrix, Samples, Vector
from sklearn_foundations._inputs.columns import describe_columns, remember_columns
from sklearn_foundations._inputs.labels import as_weights
from sklearn_foundations._inputs.merging import distinct_rows
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_finite
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations.kernels._adapters import KernelLike, Symmetrised, as_kernel, set_input_tags
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._factorisations import Factorisation, pivoted_cholesky, repaired_spectrum
from sklearn_foundations.kernels._mercer import MAX_ROWS, check_for_fit
from sklearn_foundations.kernels._rkhs import samples_like

GREATEST_RANK = 30_000


class KernelFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, VersionedEstimator):
    """The explicit feature map of a kernel: numbers φ(x) with φ(x)·φ(z) = K(x, z).

    That holds exactly, for any x and a training sample z, if ``max_rank`` suffices. The map is found by
    pivoted Cholesky factorisation in O(n · rank) memory. It can also repair an invalid kernel.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        Anything that :func:`~sklearn_foundations.kernels.as_kernel` takes.
    max_rank : int, default=2000
        The most features.
    tol : float, default=1e-14
        Add no more features once they explain all but this share of each K(x, x). Under a repair, drop
        eigenvalues below this share of the largest. Neither goes below the kernel's rounding error.
    negative : {"raise", "clip", "flip"}, default="raise"
        What to do with a kernel that is not a Mercer kernel: refuse it, set its negative eigenvalues to zero,
        or turn their sign. A repair also averages K(x, z) with K(z, x) if they differ.

    Attributes
    ----------
    rank_ : int
        The number of features.
    approximation_error_ : float
        The share of Σ K(x, x) over the training samples that the features miss. Under a repair with more
        than ``max_rank`` samples, the relative error in K on samples left out. The repair itself is no error.
    n_features_in_ : int
        The number of columns, if the training data was a table.
    feature_names_in_ : ndarray of str
        Their names, if it had any.

    Examples
    --------
    A cubic kernel in the plane has ten features, like the cubic transform:

    >>> import numpy as np
    >>> from sklearn_foundations import KernelFeatures
    >>> from sklearn_foundations.kernels import Polynomial
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> KernelFeatures(Polynomial(degree=3, coef0=1)).fit_transform(X).shape
    (100, 10)
    """

    _sample_attributes = ("_landmarks",)

    def __init__(
        self, kernel: KernelLike = "rbf", *, max_rank: int = 2000, tol: float = 1e-14, negative: str = "raise"
    ) -> None:
        self.kernel = kernel
        self.max_rank = max_rank
        self.tol = tol
        self.negative = negative

    def fit(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the feature map.

        Parameters
        ----------
        X : samples
            Whatever the kernel reads.
        y : ignored
            Accepted for Pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        """
        given = self._checked(X)
        columns = describe_columns(X, given)
        self._fit_checked(given, as_weights(sample_weight, count(given)))
        remember_columns(self, columns)
        return self

    def transform(self, X: Samples) -> Matrix:
        """Return the ``rank_`` features of each sample.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``.
        """
        check_is_fitted(self)
        return self._expansion(samples_like(self, X, self._kernel, self._landmarks))

    def __sklearn_tags__(self) -> Tags:
        return set_input_tags(super().__sklearn_tags__(), self.kernel)

    @property
    def _n_features_out(self) -> int:
        return self.rank_

    def _checked(self, X: Samples) -> Samples:
        return as_kernel(self.kernel)._checked(X)

    def _fit_checked(self, given: Samples, given_weights: Vector) -> Indices:
        """Return the rows that are the landmarks."""
        check_count(self.max_rank, "max_rank", least=1)
        check_finite(self.tol, "tol", least=0.0)
        check_choice(self.negative, "negative", ("raise", "clip", "flip"))
        originals, weights = distinct_rows(given, given_weights)
        if min(self.max_rank, len(originals)) > GREATEST_RANK:
            raise ValueError(
                f"KernelFeatures holds a rank × rank matrix, so max_rank may be at most {GREATEST_RANK:,}; "
                f"got {self.max_rank:,}. Lower it, or give the kernel itself to the learner."
            )
        samples = take(given, originals)
        with renumbered(originals):
            resolved = as_kernel(self.kernel)._resolved_on(samples, weights)
        kernel, found = self._factorise(resolved, samples, weights)
        if found.projection.shape[1] == 0:
            raise ValueError(
                f"{kernel!r} has no positive part on these samples, so it gives no features. Check that the "
                "kernel suits the data, and that it is a similarity and not a distance."
            )
        self._landmarks = kernel._copy_to_keep(samples, found.landmarks)
        self._kernel = kernel
        self._projection = np.ascontiguousarray(found.projection)
        self.rank_ = found.projection.shape[1]
        self.approximation_error_ = found.error
        self._format_version = FORMAT_VERSION
        return originals[found.landmarks]

    def _factorise(self, kernel: Kernel, samples: Samples, weights: Vector) -> tuple[Kernel, Factorisation]:
        report, limits = check_for_fit(kernel, samples, MAX_ROWS), (int(self.max_rank), float(self.tol))
        if report is not None and self.negative != "raise":
            kernel = kernel if report.symmetric else Symmetrised(kernel)
            matrix = kernel._matrix(None, samples, ALONE)
            return kernel, repaired_spectrum(matrix, weights, *limits, self.negative == "flip")
        if report is not None and not report.passed:
            raise ValueError(refusal(kernel, str(report)))
        # NumPy's and SciPy's BLAS each have threads, which slow each other when their calls alternate.
        with borrow_blas_threads(kernel._runs_in_threads) as workers:
            matrix = kernel._matrix(None, samples, workers)
            found = pivoted_cholesky(matrix, kernel._checked_diagonal(samples), weights, *limits)
        if report is not None and found.is_indefinite:
            raise ValueError(refusal(kernel, "The Gram matrix of all samples is not positive semi-definite."))
        return kernel, found

    @property
    def _expansion(self) -> Expansion:
        return Expansion(self._kernel, self._landmarks, self._projection)


def refusal(kernel: Kernel, finding: str) -> str:
    return (
        f"The kernel {kernel!r} is not a Mercer kernel, so it has no feature map. {finding} Repair it with "
        "KernelFeatures(kernel, negative='clip') or negative='flip'; linear learners take that as a kernel."
    )
