"""Novelty detection."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from sklearn_foundations._core.types import Samples, Vector
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations.kernels._adapters import KernelLike
from sklearn_foundations.svm._base import KernelSVM
from sklearn_foundations.svm._fit import fit_model
from sklearn_foundations.svm._function_tasks import OneClassTask


class KernelOneClassSVM(OutlierMixin, KernelSVM):
    """Finds a region that holds most of the samples, under any kernel. It replaces ``OneClassSVM``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training weight is called an outlier, and at least this share is on support
        vectors.
    tol : float, default=1e-3
        The greatest violation of the KKT conditions that counts as converged. If ν times the total weight is
        below 1, it is relative to that.
    kernel : str, Kernel or callable, default="rbf"
        Any kernel that ``KernelSVC`` takes, or "precomputed".
    degree : int, default=3
        The power of the kernel named "poly".
    gamma : {"scale", "auto"} or float, default="scale"
        The scale of a named kernel, as for ``KernelSVC``.
    coef0 : float, default=0.0
        The constant term of the kernels named "poly" and "sigmoid".
    solver : {"auto", "decomposition", "qp"}, default="auto"
        "qp" hands the whole problem to cvxopt.
    max_iter : int or None, default=None
        The most working sets or interior-point steps. None or -1 is a finite automatic budget.
    cache_size : float, default=200
        MiB for keeping kernel columns.
    shrinking : bool, default=True
        Whether to set settled rows aside for a while.
    mercer : {"warn", "raise", "ignore"}, default="warn"
        What to do when the kernel fails the Mercer check.
    warm_start : bool, default=False
        Whether ``fit`` starts from the multipliers of the last fit.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int or None, default=None
        The processes, joblib's or Dask's, that share a large fit's kernel values. None keeps it in this one.
    max_time : float or None, default=None
        The seconds after which ``fit`` warns, and keeps the best model so far. See :doc:`/large`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        −b: a sample whose ``score_samples`` is no higher is an outlier.
    certificate_ : Certificate
        The primal and dual objectives, their gap, and the worst KKT violation.
    support_ : ndarray of shape (n_SV,)
        The training rows that are support vectors, ascending.
    dual_coef_ : ndarray of shape (1, n_SV)
        Their coefficients.
    coef_ : ndarray of shape (1, n_features)
        w, for a linear kernel only.
    intercept_ : ndarray of shape (1,)
        b.
    n_support_ : ndarray of shape (1,)
        How many support vectors there are.
    n_iter_ : int
        The working sets and interior-point steps taken.
    support_vectors_ : array, sparse matrix, data frame or list
        A copy of those rows. ``kernel_``, ``fit_status_`` and ``shape_fit_`` are also as for ``KernelSVC``.

    Examples
    --------
    >>> from sklearn_foundations import KernelOneClassSVM
    >>> model = KernelOneClassSVM(nu=0.1, gamma=0.1).fit([[0.0], [0.5], [1.0], [1.5]])
    >>> model.predict([[0.7], [9.0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        solver: str = "auto",
        tol: float = 1e-3,
        max_iter: int | None = None,
        cache_size: float = 200,
        shrinking: bool = True,
        mercer: str = "warn",
        warm_start: bool = False,
        verbose: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.shrinking = shrinking
        self.mercer = mercer
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.max_time = max_time

    def fit(
        self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Separate the samples from the origin of the kernel's feature space, by the greatest margin.

        Parameters
        ----------
        X : samples
            Whatever the kernel reads; for "precomputed", the square matrix of kernel values.
        y : None
            Unused.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        task = self._task()
        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            fit_model(self, task, X, task.training_rows(X, None, sample_weight), monitor)
        return self

    def decision_function(self, X: Samples) -> Vector:
        """Return w·φ(x) + b, which is positive inside the region.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``; for "precomputed", their kernel values against all training rows.
        """
        return self._values(X)

    def score_samples(self, X: Samples) -> Vector:
        """Return w·φ(x), which is lower for a stranger sample.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``; for "precomputed", their kernel values against all training rows.
        """
        return self._values(X) + self.offset_

    def predict(self, X: Samples) -> NDArray[np.intp]:
        """Return 1 inside the region, and −1 for an outlier.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``; for "precomputed", their kernel values against all training rows.
        """
        return np.where(self._values(X) > 0.0, 1, -1)

    def _task(self) -> OneClassTask:
        return OneClassTask.of(self)
