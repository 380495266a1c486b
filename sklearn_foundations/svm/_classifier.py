"""The kernel support vector classifier."""

from typing import Any, Self

from numpy.typing import ArrayLike

from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.labels import ClassWeight
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations.kernels._adapters import KernelLike
from sklearn_foundations.svm._fit import fit_model
from sklearn_foundations.svm._one_vs_one_classifier import PairsClassifier
from sklearn_foundations.svm._task import SVCTask


class KernelSVC(PairsClassifier):
    """Support vector classifier that takes any kernel and certifies its optimum.

    It solves the dual problem, max Σα − ½ Σᵢⱼ αᵢαⱼ yᵢyⱼ K(xᵢ, xⱼ) subject to 0 ≤ α ≤ C and Σαy = 0, for each
    pair of classes. Parameters and attributes that ``sklearn.svm.SVC`` also has mean the same.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. ``np.inf`` asks for a hard margin.
    kernel : str, Kernel or callable, default="rbf"
        One of "linear", "poly", "rbf", "laplacian", "sigmoid" and "precomputed"; a kernel object; or a
        function that returns the ``len(X)`` × ``len(Y)`` block for two collections of samples.
    degree : int, default=3
        The power of the kernel named "poly".
    gamma : {"scale", "auto"} or float, default="scale"
        The scale of a named kernel. "scale" is 1 / (n_features · X.var()), with the sample weights, and
        "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant term of the kernels named "poly" and "sigmoid".
    solver : {"auto", "decomposition", "qp"}, default="auto"
        "decomposition", which "auto" picks, is the tuned solver. "qp" hands the whole problem to cvxopt;
        it needs a Mercer kernel, and at most 10,000 distinct rows in a pair of classes.
    tol : float, default=1e-3
        The greatest violation of the KKT conditions that counts as converged.
    max_iter : int or None, default=None
        The most working sets or interior-point steps for each pair. None or -1 allows as many as the pair
        has distinct rows, and at least 1,000.
    cache_size : float, default=200
        MiB for keeping kernel columns. It is used only for kernels that are costly to compute again.
    shrinking : bool, default=True
        Whether to set settled rows aside for a while. They are checked before the solver stops.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for each class. "balanced" gives every class the same total weight.
    mercer : {"warn", "raise", "ignore"}, default="warn"
        What to do when the kernel fails the Mercer check on a sample of the training rows. A function whose
        entries depend on the block is always refused.
    warm_start : bool, default=False
        Whether ``fit`` starts from the multipliers of the last fit. It finds the same optimum whatever has
        changed; it is quicker after a change of C or of a few rows, and goes on from a fit that time or
        Ctrl-C stopped. Otherwise, a kernel that fails the Mercer check starts from zero.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes, whether ``decision_function`` has a column per class or per pair.
    break_ties : bool, default=True
        Whether a tie in votes goes to the most confident class, or else to the first, as in LIBSVM.
    probability : bool, default=False
        Whether to fit a sigmoid to each pair's cross-validated scores, for ``predict_proba``. It changes no
        decision. "deprecated", the default of ``SVC``, means False.
    random_state : int, RandomState or None, default=None
        Seeds the folds behind probabilities. The rest of a fit is deterministic.
    verbose : bool, default=False
        Whether to show a progress bar, which ends with the methods that ran.
    n_jobs : int or None, default=None
        The processes, joblib's or Dask's, that share a large fit's kernel values. None keeps it in this one.
    max_time : float or None, default=None
        The seconds after which ``fit`` warns, and keeps the best model so far. See :doc:`/large`.

    Attributes
    ----------
    certificate_ : Certificate
        The primal and dual objectives, their gap, and the worst KKT violation.
    kernel_ : Kernel or "precomputed"
        The kernel, with ``gamma`` as a number.
    margin_ : ndarray of shape (n_pairs,)
        1 / ‖w‖ for each pair of classes.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    class_weight_ : ndarray of shape (n_classes,)
        The factor on C for each class.
    support_ : ndarray of shape (n_SV,)
        The training rows that are support vectors: by class, then ascending.
    support_vectors_ : array, sparse matrix, data frame or list
        A copy of those rows, blank in the columns that the kernel does not read; empty if it is precomputed.
    n_support_ : ndarray of shape (n_classes,)
        How many of them each class has.
    dual_coef_ : ndarray of shape (n_classes - 1, n_SV)
        αy, in the layout of ``SVC``.
    coef_ : ndarray of shape (n_pairs, n_features)
        w, for a linear kernel only.
    intercept_ : ndarray of shape (n_pairs,)
        b.
    probA_ : ndarray of shape (n_pairs,)
        With ``probability``: A in 1 / (1 + exp(A · score + B)), as in ``SVC``.
    probB_ : ndarray of shape (n_pairs,)
        B.
    n_iter_ : ndarray of shape (n_pairs,)
        The working sets and interior-point steps taken.
    fit_status_ : int
        0 if the fit converged, or else 1.
    shape_fit_ : tuple of int
        The shape of the training data.
    n_features_in_ : int
        The number of columns, if the training data was a table.
    feature_names_in_ : ndarray of str
        Their names, if it had any.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_foundations import KernelSVC
    >>> X, y = [[0, 0], [2, 2], [2, 0], [3, 0]], [-1, -1, 1, 1]
    >>> model = KernelSVC(kernel="linear", C=np.inf).fit(X, y)
    >>> model.coef_.round(3), model.intercept_.round(3), model.margin_.round(3)
    (array([[ 1., -1.]]), array([-1.]), array([0.707]))
    >>> model.certificate_.converged
    True
    """

    def __init__(
        self,
        *,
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
        class_weight: ClassWeight = None,
        mercer: str = "warn",
        warm_start: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool | str = False,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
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
        self.class_weight = class_weight
        self.mercer = mercer
        self.warm_start = warm_start
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.probability = probability
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs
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
            Multiplies C for each row. A weight of k equals k repeats, except in the probabilities.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        task = self._task()
        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            fit_model(self, task, X, task.training_rows(X, y, sample_weight), monitor)
        return self

    def _task(self) -> SVCTask:
        return SVCTask.of(self)
