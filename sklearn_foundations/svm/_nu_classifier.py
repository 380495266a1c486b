"""The kernel ν classifier."""

from typing import Any, Self

from numpy.typing import ArrayLike

from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.labels import ClassWeight
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations.kernels._adapters import KernelLike
from sklearn_foundations.svm._fit import fit_model
from sklearn_foundations.svm._nu_task import NuSVCTask
from sklearn_foundations.svm._one_vs_one_classifier import PairsClassifier


class KernelNuSVC(PairsClassifier):
    """The classifier of ``KernelSVC``, with a share of rows in the place of C. It replaces ``NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        In each pair of classes, at most this share of the weight lies inside the margin, and at least this
        share is on support vectors. It can be at most twice the lighter class's share.
    tol : float, default=1e-3
        The greatest violation of the KKT conditions that counts as converged, relative to the margin.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows. ``NuSVC`` ignores it.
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
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes, whether ``decision_function`` has a column per class or per pair.
    break_ties : bool, default=True
        Whether a tie in votes goes to the most confident class, or else to the first.
    probability : bool, default=False
        Whether there is a ``predict_proba``, as for ``KernelSVC``.
    random_state : int, RandomState or None, default=None
        Seeds the folds behind probabilities.
    max_time : float or None, default=None
        The seconds after which ``fit`` warns, and keeps the best model so far. See :doc:`/large`.

    Notes
    -----
    The fitted attributes are those of ``KernelSVC``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_foundations import KernelNuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KernelNuSVC(nu=0.3).fit(X[50:], y[50:])
    >>> len(model.support_) >= 30, model.certificate_.converged
    (True, True)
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
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool | str = False,
        random_state: Any = None,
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
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.probability = probability
        self.random_state = random_state
        self.max_time = max_time

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Find the separator of greatest margin for each pair of classes.

        Parameters
        ----------
        X : samples
            Whatever the kernel reads; for "precomputed", the square matrix of kernel values.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats, except in the probabilities.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        task = self._task()
        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            fit_model(self, task, X, task.training_rows(X, y, sample_weight), monitor)
        return self

    def _task(self) -> NuSVCTask:
        return NuSVCTask.of(self)
