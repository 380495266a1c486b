"""Kernel support vector regression."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from sklearn_foundations._core.types import Samples, Vector
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.samples import take
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations.kernels._adapters import KernelLike
from sklearn_foundations.svm._base import KernelSVM
from sklearn_foundations.svm._fit import fit_model
from sklearn_foundations.svm._svr_task import SVRTask

#: Targets that span less than the first, or more than the second, are in units that the defaults do not suit.
SMALL_SPREAD = 0.2
LARGE_SPREAD = 100.0
#: A fit is nearly constant if, on so many rows, it spans less than this share of the targets' middle half.
N_PROBES = 100
FLAT_SHARE = 0.5


class KernelRegressor(RegressorMixin, KernelSVM):
    C: float
    fit_status_: int

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Find the flattest function, at the price C for each error beyond the tube.

        Parameters
        ----------
        X : samples
            Whatever the kernel reads; for "precomputed", the square matrix of kernel values.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies C for each row. A weight of k equals k repeats.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        task = self._task()
        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            rows = task.training_rows(X, y, sample_weight)
            fit_model(self, task, X, rows, monitor)
        if self.fit_status_ == 0:
            self._check_units(rows)
        return self

    def _check_units(self, rows: TrainingRows) -> None:
        """C and ε are in the units of y, and their defaults suit a spread near 1."""
        targets = np.asarray(rows.targets)
        lower, upper = np.sort(targets)[[len(targets) // 4, 3 * len(targets) // 4]]
        if len(self.support_) == 0:
            is_flat = 0.0 < np.ptp(targets) < min(SMALL_SPREAD, 2.0 * getattr(self, "epsilon", 0.0))
        elif upper - lower > LARGE_SPREAD * max(self.C, 1.0):
            some = rows.originals[:: len(targets) // N_PROBES + 1]
            is_flat = np.ptp(self.predict(take(rows.samples, some))) < FLAT_SHARE * (upper - lower)
        else:
            return
        if is_flat:
            warnings.warn(
                f"{type(self).__name__} is nearly constant, because C and epsilon are in the units of y, "
                f"whose middle half spans {upper - lower:.3g}. Use AutoSVR, or scale y with "
                "TransformedTargetRegressor.",
                UserWarning,
                stacklevel=3,
            )

    def predict(self, X: Samples) -> Vector:
        """Return w·φ(x) + b.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``; for "precomputed", their kernel values against all training rows.
        """
        return self._values(X)


class KernelSVR(KernelRegressor):
    """Support vector regression that takes any kernel and certifies its optimum. It replaces ``SVR``.

    It minimises ½‖w‖² + C Σ max(0, ``abs(y − w·φ(x) − b)`` − ε).

    Parameters
    ----------
    epsilon : float, default=0.1
        ε, the tube's half-width: an error up to this costs nothing.
    quantile : float, default=0.5
        τ: an error above the tube costs 2τC, and one below it 2(1 − τ)C. At ``epsilon=0`` this fits that
        quantile of y. A wider tube pulls the fit towards the median.
    C : float, default=1.0
        The price of an error beyond the tube. ``np.inf`` keeps every target inside it.
    tol : float, default=1e-3
        The greatest violation of the KKT conditions that counts as converged, in the units of y; or of
        its standard deviation, rounded up to a power of two, if that is less than 1.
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
    >>> from sklearn_foundations import KernelSVR
    >>> model = KernelSVR(kernel="linear", C=100, epsilon=0.5).fit([[0], [1], [2]], [1, 4, 7])
    >>> model.coef_.round(3), model.intercept_.round(3), model.support_.tolist()
    (array([[2.5]]), array([1.5]), [0, 2])
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.1,
        quantile: float = 0.5,
        C: float = 1.0,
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
        self.epsilon = epsilon
        self.quantile = quantile
        self.C = C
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

    def _task(self) -> SVRTask:
        return SVRTask.of(self)


class KernelNuSVR(KernelRegressor):
    """The regression of ``KernelSVR``, with a tube whose width is fitted too. It replaces ``NuSVR``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the tube. Unless ε is 0, at least this share is on
        support vectors.
    C : float, default=1.0
        The price of an error beyond the tube.
    tol : float, default=1e-3
        The greatest violation of the KKT conditions that counts as converged, in the units of y; or of
        its standard deviation, rounded up to a power of two, if that is less than 1.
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
    epsilon_ : float
        The tube's half-width. The other attributes are those of ``KernelSVR``.

    Examples
    --------
    >>> from sklearn_foundations import KernelNuSVR
    >>> model = KernelNuSVR(kernel="linear", nu=0.2).fit([[0], [0], [1], [1]], [-1, 1, -1, 1])
    >>> round(model.epsilon_, 3)
    1.0
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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
        self.C = C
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

    def _task(self) -> SVRTask:
        return SVRTask.with_nu(self)
