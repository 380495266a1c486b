"""The linear SVMs."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.callbacks import CallbackSupport
from sklearn_foundations._core.types import Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.labels import ClassWeight, as_single_target, as_weights
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.parameters import (
    check_choice,
    check_count,
    check_finite,
    check_flags,
    check_positive,
)
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.training import training_rows
from sklearn_foundations._solvers.primal.solve import weighted_median
from sklearn_foundations.linear._base import (
    Examples,
    LinearClassifier,
    LinearModel,
    n_scores_for,
    with_absent_classes,
)
from sklearn_foundations.linear._svm_task import LinearTask

AUTOMATIC_BUDGET = 1000


class _LinearSVM(CallbackSupport, LinearModel):
    kernel = None
    C: float
    dual: bool | str
    fit_intercept: bool
    intercept_scaling: float | None
    loss: str
    max_iter: Any
    tol: float
    verbose: int
    warm_start: bool

    def _task(self, is_squared: bool, is_l1: bool = False, epsilon: float | None = None) -> LinearTask:
        if isinstance(self.C, float | np.floating) and np.isposinf(self.C):
            raise ValueError("C must be finite. For a hard margin, use KernelSVC(kernel='linear', C=np.inf).")
        check_positive(self.C, "C")
        check_positive(self.tol, "tol")
        check_flags(self, "fit_intercept", "warm_start", "verbose")
        if not (isinstance(self.dual, bool | np.bool_) or self.dual == "auto"):
            raise ValueError(f"dual must be 'auto', True or False; got {self.dual!r}.")
        if self.intercept_scaling is not None:
            check_positive(self.intercept_scaling, "intercept_scaling, unless it is None,")
        is_limited = self.max_iter not in (None, -1)
        if is_limited:
            check_count(self.max_iter, "max_iter, unless it is None or -1,", least=1)
        scaling = None if self.intercept_scaling is None else float(self.intercept_scaling)
        return LinearTask(
            name=type(self).__name__,
            C=float(self.C),
            is_squared=is_squared,
            is_l1=is_l1,
            epsilon=epsilon,
            x0=scaling if self.fit_intercept else 0.0,
            tol=float(self.tol),
            max_iter=int(self.max_iter) if is_limited else AUTOMATIC_BUDGET,
            keeps_betas=bool(self.warm_start) and not is_squared,
        )


class LinearSVMClassifier(_LinearSVM, LinearClassifier):
    """A linear SVM that certifies its optimum. It takes the parameters of ``LinearSVC``.

    It minimises ½‖w‖² + C Σ loss(y (w·x + b)), or the same with ‖w‖₁. Many classes are each told from the
    rest. The model holds only its weights.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" sets many weights to zero, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        max(0, 1 − m)² or max(0, 1 − m) of the margin m.
    dual : "auto" or bool, default="auto"
        Unused: the method is chosen by its cost.
    tol : float, default=1e-4
        Stop when, for every class, the duality gap is at most this share of the objective.
    C : float, default=1.0
        The cost of the loss.
    multi_class : {"ovr"}, default="ovr"
        "crammer_singer" is not offered.
    fit_intercept : bool, default=True
        Whether there is a b.
    intercept_scaling : float or None, default=None
        None leaves b out of the penalty. A number gives the model of ``LinearSVC``, in which b divided by
        that number is penalised as a weight is.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows, in every class's problem.
    verbose : int, default=0
        Whether to show a progress bar, and the methods used.
    random_state : int, RandomState or None, default=None
        Unused: a fit repeats exactly.
    max_iter : int or None, default=None
        The most iterations for each class. None or −1 means 1,000.
    warm_start : bool, default=False
        Whether to start from the last fit's weights, if they have the right shape. Unless the loss is
        squared, the model then also keeps a multiplier for each row.
    max_time : float or None, default=None
        The seconds after which ``fit`` warns, and keeps the best model so far. See :doc:`/large`.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        w.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_iter_ : int
        The Newton steps and rounds of coordinate descent, for the class that took most.
    certificate_ : Certificate
        The primal and dual objectives, summed over the classes, between which the optimum lies.

    Examples
    --------
    >>> from sklearn_foundations import LinearSVMClassifier
    >>> X, y = [[199], [200], [201], [203], [204], [205]], [0, 0, 0, 1, 1, 1]
    >>> model = LinearSVMClassifier(loss="hinge", tol=1e-12).fit(X, y)
    >>> model.coef_.round(6), model.intercept_.round(6), model.certificate_.converged
    (array([[1.]]), array([-202.]), True)
    """

    def __init__(
        self,
        *,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.max_time = max_time

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Solve each class's problem to within ``tol``, or warn with the reason that it could not be.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        self._check_choices()
        task = self._task(self.loss == "squared_hinge", is_l1=self.penalty == "l1")

        def store(model: Self, weights: Matrix, fitted: dict[str, Any]) -> Self:
            weights = with_absent_classes(weights, present)
            # In this order, the product with sparse rows needs no copy of the weights.
            coef = np.array(weights[:, :-1], order="F")
            model._store(space, coef, weights[:, -1].copy(), classes_=rows.classes, **fitted)
            return model

        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            rows = training_rows(self._checked(X), y, sample_weight, task.name, merge=task.is_l1)
            space, examples, present = self._examples(X, rows.weighted(self.class_weight, task.name))
            start = self._start(n_scores_for(int(present.sum())), space.table.shape[1])
            task.fit(examples, start, self, monitor, store)
        return self

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse array, which makes a model with the L1 penalty far smaller."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as a dense array again."""
        check_is_fitted(self)
        self.coef_ = np.asfortranarray(stored_as(self.coef_, as_sparse=False))
        return self

    def _products(self, table: Table) -> Matrix:
        return stored_as(table @ self.coef_.T, as_sparse=False)

    def _check_choices(self) -> None:
        check_choice(self.penalty, "penalty", ("l2", "l1"))
        check_choice(self.loss, "loss", ("squared_hinge", "hinge"))
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError("penalty='l1' needs loss='squared_hinge'. For the hinge, use penalty='l2'.")
        if self.multi_class == "crammer_singer":
            raise ValueError(
                "multi_class='crammer_singer' is not offered. Use 'ovr', or LogisticClassifier, which also "
                "fits all classes jointly."
            )
        check_choice(self.multi_class, "multi_class", ("ovr",))


class LinearSVMRegressor(RegressorMixin, _LinearSVM):
    """Linear support vector regression that certifies its optimum. It takes the parameters of ``LinearSVR``.

    It minimises ½‖w‖² + C Σ max(0, ``abs(y − w·x − b)`` − ε), or the same with each loss squared.

    Parameters
    ----------
    epsilon : float, default=0.0
        ε: an error up to this costs nothing.
    tol : float, default=1e-4
        Stop when the duality gap is at most this share of the objective.
    C : float, default=1.0
        The cost of the loss.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the loss is squared.
    fit_intercept : bool, default=True
        Whether there is a b.
    intercept_scaling : float or None, default=None
        None leaves b out of the penalty. A number gives the model of ``LinearSVR``, in which b divided by
        that number is penalised as a weight is.
    dual : "auto" or bool, default="auto"
        Unused: the method is chosen by its cost.
    verbose : int, default=0
        Whether to show a progress bar, and the methods used.
    random_state : int, RandomState or None, default=None
        Unused: a fit repeats exactly.
    max_iter : int or None, default=None
        The most iterations. None or −1 means 1,000.
    warm_start : bool, default=False
        Whether to start from the last fit's weights, if they have the right shape. Unless the loss is
        squared, the model then also keeps a multiplier for each row.
    max_time : float or None, default=None
        The seconds after which ``fit`` warns, and keeps the best model so far. See :doc:`/large`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        w.
    intercept_ : ndarray of shape (1,)
        b.
    n_iter_ : int
        The Newton steps and rounds of coordinate descent.
    certificate_ : Certificate
        The primal and dual objectives, between which the optimum lies.

    Examples
    --------
    >>> from sklearn_foundations import LinearSVMRegressor
    >>> model = LinearSVMRegressor(tol=1e-12).fit([[x] for x in range(10)], [3 * x + 5000 for x in range(10)])
    >>> model.coef_.round(6), model.intercept_.round(6)
    (array([3.]), array([5000.]))
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.max_time = max_time

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Solve to within ``tol``, or warn with the reason that it could not be.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        check_choice(self.loss, "loss", ("epsilon_insensitive", "squared_epsilon_insensitive"))
        check_finite(self.epsilon, "epsilon", least=0.0)
        task = self._task(self.loss != "epsilon_insensitive", epsilon=float(self.epsilon))

        def store(model: Self, found: Matrix, fitted: dict[str, Any]) -> Self:
            model._store(space, found[0, :-1].copy(), found[:, -1] + offset, **fitted)
            return model

        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            samples = self._checked(X)
            targets = as_single_target(y, samples.shape[0], task.name)
            weights = as_weights(sample_weight, len(targets))
            kept = np.flatnonzero(weights)
            weights = weights[kept]
            space = self._feature_space(X, samples, kept, weights)
            # Under a free intercept, centring the targets saves their digits.
            middle = np.average if task.is_squared else weighted_median
            offset = float(middle(targets[kept], weights=weights)) if task.x0 is None else 0.0
            start = self._start(1, space.table.shape[1])
            start[:, -1] -= offset * start.any()
            examples = Examples(space.table, targets[kept] - offset, weights, weights)
            task.fit(examples, start, self, monitor, store)
        return self

    def predict(self, X: Samples) -> Vector:
        """Return w·x + b.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        """
        return self._scores(X)
