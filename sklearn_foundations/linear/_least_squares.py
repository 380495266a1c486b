"""Least squares, for real targets and for classes."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.types import Matrix, Samples, Vector
from sklearn_foundations._inputs.labels import as_targets, as_weights, encode_labels, require_two_classes
from sklearn_foundations._inputs.merging import RowGroups
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.parameters import check_finite, check_flags
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.tables import precision_as_given
from sklearn_foundations._plan.kernelised import MOST_FACTOR_ROWS
from sklearn_foundations._solvers.primal.leave_one_out import FULL_LEVERAGE
from sklearn_foundations.linear._base import (
    LinearClassifier,
    LinearModel,
    scored_classes,
    signs_for,
    with_absent_classes,
)
from sklearn_foundations.linear._feature_space import DualSpace, FeatureSpace, KernelChoice, LinearKernelSpace
from sklearn_foundations.linear._kernel_ridge import fit_under_kernel
from sklearn_foundations.linear._least_squares_task import LeastSquaresTask, feature_rank


class _LeastSquares(LinearModel):
    """Each subclass has a constructor of its own, because Python's errors name the class that defines it."""

    alpha: float | str
    verbose: bool
    diagnostics: bool
    fit_intercept: bool
    _is_centred: bool

    @cached_property
    def rank_(self) -> int | None:
        """A fit on the Gram matrix has no need of the rank, which takes as long again to find.

        :meta private:
        """
        check_is_fitted(self)
        if count(self.support_vectors_) > MOST_FACTOR_ROWS:
            return None
        return feature_rank(self.kernel_, self.support_vectors_, self._is_centred)

    def _check_parameters(self) -> None:
        if not (isinstance(self.alpha, str) and self.alpha == "auto"):
            check_finite(self.alpha, "alpha, unless it is 'auto',", least=0.0)
        check_flags(self, "diagnostics", "fit_intercept", "verbose")

    def _solve(
        self, X: Samples, samples: Samples, targets: Matrix, row_weights: Vector
    ) -> tuple[FeatureSpace, Matrix, dict[str, object]]:
        """Return the feature space, a row of weights for each target, and the other fitted attributes."""
        columns = targets.reshape(len(targets), -1)
        is_automatic = isinstance(self.alpha, str)
        alpha = 0.0 if is_automatic else float(self.alpha)
        groups = RowGroups.of(samples, row_weights, are_merged=self.kernel is not None)
        space = self._feature_space(X, samples, groups.originals, groups.weights)
        task = LeastSquaresTask(
            groups.means(columns), groups.weights, bool(self.fit_intercept), alpha, bool(self.diagnostics)
        )
        if isinstance(space, DualSpace):
            with monitored(self, X, targets, {}) as monitor:
                repeats = groups.repeats(columns) if is_automatic else None
                space, fit, alpha = fit_under_kernel(space, task, repeats, precision_as_given(X), monitor)
                monitor.conclude(lambda: f"alpha {alpha:.3g}")
        else:
            fit = task.on_table(space.table, precision_as_given(X))
        if not np.isfinite(fit.weights).all():
            raise ValueError("The coefficients overflow. Scale the features or the targets.")
        has_rank = fit.rank is not None or self.kernel is None or isinstance(space, LinearKernelSpace)
        fitted: dict[str, object] = {"rank_": fit.rank} if has_rank else {"_is_centred": task.fit_intercept}
        fitted["alpha_"] = alpha
        if alpha > 0.0 and self._is_on_exact_features(space):
            beta = task.dual_solution(space.table, fit.weights, alpha)
            fitted["_dual"] = space.dual_solution(groups.originals, beta)
        if fit.leverage is not None:
            leverage = groups.shared_out(fit.leverage)
            residuals = columns - space.products(samples, fit.weights[:, :-1]) - fit.weights[:, -1]
            left_out = residuals / np.where(leverage < FULL_LEVERAGE, 1.0 - leverage, np.nan)[:, None]
            fitted |= {"leverage_": leverage, "loo_residuals_": left_out.reshape(targets.shape)}
        return space, fit.weights, fitted


class LeastSquaresRegressor(RegressorMixin, _LeastSquares):
    """Linear regression by the pseudo-inverse, w = X⁺y, with an optional ridge penalty.

    It minimises Σ weight · (w·x + b − y)² + α‖w‖². If several w do, it returns the shortest.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The penalty, as in ``Ridge``. "auto" is 0 without a kernel. With one, it is the value of least
        leave-one-out error, on at most 2,000 of the distinct rows.
    diagnostics : bool, default=False
        Whether to compute each row's leverage and leave-one-out residual.
    fit_intercept : bool, default=True
        Whether there is a b. It is neither penalised nor counted in the length of w.
    kernel : str, Kernel, callable, KernelFeatures or None, default=None
        Learn f(x) = Σ βᵢ K(xᵢ, x) + b. There is then no ``coef_``. Only a
        ``KernelFeatures`` approximates.
    gamma : {"scale", "auto"} or float, default="scale"
        For a kernel given by name, as in :class:`KernelSVC`.
    degree : int, default=3
        For ``kernel="poly"``.
    coef0 : float, default=0.0
        For ``kernel="poly"`` and ``"sigmoid"``.
    cache_size : float, default=200
        The MiB in which a fit may keep kernel values.
    verbose : bool, default=False
        Whether to show a progress bar, under a kernel.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        w.
    intercept_ : float or ndarray of shape (n_targets,)
        b.
    rank_ : int or None
        The rank of X, centred if there is an intercept. None for sparse X with more than 2,000 rows and
        columns, which is solved by iteration. With a kernel, it is that of the features, or None
        if the model keeps over 12,000 rows.
    leverage_ : ndarray of shape (n_samples,)
        With ``diagnostics``, the diagonal of the hat matrix.
    loo_residuals_ : ndarray of y's shape
        With ``diagnostics``, each row's residual under the fit without it and all its weight. NaN where the
        leverage is 1.
    alpha_ : float
        The penalty that was used.
    dual_coef_ : ndarray of shape (n_scores, n_support)
        With a kernel, β.
    support_, support_vectors_, kernel_
        With a kernel: the rows of X that have a β, those samples, and the kernel with its parameters fixed.

    Examples
    --------
    >>> from sklearn_foundations import LeastSquaresRegressor
    >>> model = LeastSquaresRegressor(diagnostics=True).fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5])
    >>> model.coef_.round(6), model.rank_, model.leverage_.round(2)
    (array([1., 1.]), 1, array([0.83, 0.33, 0.83]))
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        diagnostics: bool = False,
        fit_intercept: bool = True,
        kernel: KernelChoice = None,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 200,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.diagnostics = diagnostics
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve for each target.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; or with a kernel, whatever it reads.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        """
        self._check_parameters()
        samples = self._checked(X)
        targets = as_targets(y, count(samples), "LeastSquaresRegressor")
        space, weights, fitted = self._solve(X, samples, targets, as_weights(sample_weight, len(targets)))
        if targets.ndim == 1:
            self._store(space, weights[0, :-1].copy(), float(weights[0, -1]), **fitted)
        else:
            self._store(space, weights[:, :-1].copy(), weights[:, -1].copy(), **fitted)
        return self

    def predict(self, X: Samples) -> Matrix:
        """Return w·x + b.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``.
        """
        return self._scores(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LeastSquaresClassifier(LinearClassifier, _LeastSquares):
    """The sign of a least-squares fit to the labels ±1. Many classes are each told from the rest.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The penalty, as in ``RidgeClassifier``. "auto" is as in :class:`LeastSquaresRegressor`.
    diagnostics : bool, default=False
        Whether to compute each row's leverage and leave-one-out residual.
    fit_intercept : bool, default=True
        Whether there is a b.
    kernel : str, Kernel, callable, KernelFeatures or None, default=None
        Learn f(x) = Σ βᵢ K(xᵢ, x) + b. There is then no ``coef_``. Only a
        ``KernelFeatures`` approximates.
    gamma : {"scale", "auto"} or float, default="scale"
        For a kernel given by name, as in :class:`KernelSVC`.
    degree : int, default=3
        For ``kernel="poly"``.
    coef0 : float, default=0.0
        For ``kernel="poly"`` and ``"sigmoid"``.
    cache_size : float, default=200
        The MiB in which a fit may keep kernel values.
    verbose : bool, default=False
        Whether to show a progress bar, under a kernel.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        w.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    rank_, leverage_, loo_residuals_
        As in :class:`LeastSquaresRegressor`. The residuals are those of the targets ±1; with many classes,
        they have a column for each class that has weight.
    alpha_ : float
        The penalty that was used.
    dual_coef_ : ndarray of shape (n_scores, n_support)
        With a kernel, β.
    support_, support_vectors_, kernel_
        With a kernel: the rows of X that have a β, those samples, and the kernel with its parameters fixed.

    Examples
    --------
    >>> from sklearn_foundations import LeastSquaresClassifier
    >>> LeastSquaresClassifier().fit([[0], [1], [3], [4]], list("aabb")).predict([[1.9], [2.1]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        diagnostics: bool = False,
        fit_intercept: bool = True,
        kernel: KernelChoice = None,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 200,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.diagnostics = diagnostics
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve for the targets ±1 of each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; or with a kernel, whatever it reads.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        """
        self._check_parameters()
        samples = self._checked(X)
        classes, labels = encode_labels(y, count(samples), "LeastSquaresClassifier")
        row_weights = as_weights(sample_weight, len(labels))
        totals = np.bincount(labels, row_weights).astype(np.float64)
        require_two_classes(classes, totals, "LeastSquaresClassifier")
        signs = [signs_for(labels, positive) for positive in scored_classes(totals > 0.0)]
        targets = signs[0] if len(signs) == 1 else np.column_stack(signs)
        space, weights, fitted = self._solve(X, samples, targets, row_weights)
        self._store_classifier(space, classes, with_absent_classes(weights, totals > 0.0), **fitted)
        return self
