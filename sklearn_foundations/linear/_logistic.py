"""Logistic regression."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.utils.metaestimators import available_if

from sklearn_foundations._core.callbacks import CallbackSupport
from sklearn_foundations._core.types import Matrix, Samples
from sklearn_foundations._inputs.labels import ClassWeight, as_weights, class_weights
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.parameters import (
    check_choice,
    check_count,
    check_finite,
    check_flags,
    check_positive,
)
from sklearn_foundations._inputs.training import training_rows
from sklearn_foundations._solvers.primal.sgd import Experience
from sklearn_foundations.linear._base import Examples, LinearClassifier, n_scores_for, with_absent_classes
from sklearn_foundations.linear._feature_space import KernelChoice
from sklearn_foundations.linear._gram_space import GramSpace
from sklearn_foundations.linear._logistic_task import LogisticTask
from sklearn_foundations.linear._paths import PathRecorder, joined, path_attributes
from sklearn_foundations.linear._streaming import can_stream, streamed_rows


class LogisticClassifier(CallbackSupport, LinearClassifier):
    """Logistic regression, by the textbook's gradient descent and SGD or by faster methods.

    It minimises E(w) = (1/N) Σ ln(1 + exp(−y w·x)) + ‖w‖² / (2CN) from w = 0, where N is the total weight and
    the intercept is not penalised. Many classes share one softmax. The optimum is that of scikit-learn's
    ``LogisticRegression``.

    Parameters
    ----------
    C : float, default=1.0
        The inverse strength of the penalty. ``np.inf`` means none.
    l1_ratio : float, default=0.0
        The share of the penalty's ½‖w‖² that ‖w‖₁ replaces, which sets weights to zero. Above 0, it needs
        ``solver="auto"`` and no kernel, and there is no ``partial_fit``.
    solver : {"auto", "newton", "lbfgs", "gd", "sgd"}, default="auto"
        "auto" takes steps of L-BFGS, and a step of Newton's method whenever those have cost as much as one.
        "gd" takes w ← w − η ∇E. "sgd" takes w ← w + η θ(−y w·x) y x − η w / (CN), one row at a time.
    learning_rate : "auto" or float, default="auto"
        η, for "gd", "sgd" and ``partial_fit``. "auto" is the inverse of the loss's greatest curvature. For
        SGD it then falls as 1 / √steps, backs off after an epoch that raises the loss, and beside large
        features is higher for the intercept.
    max_iter : int, default=1000
        The most steps, or epochs of SGD.
    tol : float, default=1e-6
        Stop when no entry of the gradient, for standardised features, is larger; "auto" and "newton" also
        check that the loss cannot fall far. SGD stops when the mean loss of ten epochs falls by less. 0 runs
        every step. On a kernel's matrix, it bounds the gradient's length, and the relative duality gap must
        be within 100 times it.
    order : {"random", "cyclic"}, default="random"
        An epoch of SGD is one weighted draw for each distinct row, or else each row in turn.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows.
    fit_intercept : bool, default=True
        Whether there is an x₀ = 1.
    kernel : str, Kernel, callable, KernelFeatures or None, default=None
        Learn f(x) = Σ βᵢ K(xᵢ, x) + b. There is then no ``coef_`` and no ``partial_fit``. Only a
        ``KernelFeatures`` approximates.
    gamma : {"scale", "auto"} or float, default="scale"
        For a kernel given by name, as in :class:`KernelSVC`.
    degree : int, default=3
        For ``kernel="poly"``.
    coef0 : float, default=0.0
        For ``kernel="poly"`` and ``"sigmoid"``.
    cache_size : float, default=200
        The MiB in which a fit may keep kernel values.
    keep_path : bool, default=False
        Whether to store the weights after every step, or epoch of SGD.
    random_state : int, RandomState or None, default=None
        Seeds SGD's draws.
    verbose : bool, default=False
        Whether to show a progress bar.
    warm_start : bool, default=False
        Whether ``fit`` starts from the last weights, if they do better than zero. With a kernel, it goes
        on only from a fit that time or Ctrl-C stopped.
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
        The steps, epochs and calls of ``partial_fit`` so far.
    converged_ : bool
        Whether ``fit`` met ``tol`` at a minimum. SGD ends only near one, to within its noise.
    certificate_ : Certificate
        After ``fit`` with a penalty, bounds on the least value of CN · E.
    loss_curve_ : ndarray of shape (n_iter_ + 1,)
        E at the start and after each iteration. ``partial_fit`` adds E on its own batch.
    coef_path_, intercept_path_ : ndarray of shape (n_iter_ + 1, n_features) and (n_iter_ + 1,)
        With ``keep_path``, the weights at those same points. With many classes, the second axis is the class.
    dual_coef_ : ndarray of shape (n_scores, n_support)
        With a kernel, β.
    support_, support_vectors_, kernel_
        With a kernel: the rows of X that have a β, those samples, and the kernel with its parameters fixed.
    dual_coef_path_ : ndarray, or a list of them
        With a kernel, it takes the place of ``coef_path_``, and has a column for each of ``support_``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_foundations import LogisticClassifier
    >>> X, y = [[0], [0], [0], [0], [1], [1], [1], [1]], [0, 0, 0, 1, 0, 1, 1, 1]
    >>> LogisticClassifier(C=np.inf).fit(X, y).predict_proba([[0], [1]]).round(3)
    array([[0.75, 0.25],
           [0.25, 0.75]])
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        solver: str = "auto",
        learning_rate: float | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        order: str = "random",
        class_weight: ClassWeight = None,
        fit_intercept: bool = True,
        kernel: KernelChoice = None,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 200,
        keep_path: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol
        self.order = order
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.keep_path = keep_path
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.max_time = max_time

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Minimise the cross-entropy, or warn with the reason that it could not be.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; or with a kernel, whatever it reads.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        task = self._task()
        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            rows = training_rows(self._checked(X), y, sample_weight, "LogisticClassifier", merge=False)
            if task.needs_merging(rows, self.kernel is not None):
                rows = rows.merged()
            rows = rows.weighted(self.class_weight, "LogisticClassifier")
            space, examples, present = self._examples(X, rows)
            space = task.features_for(space) if isinstance(space, GramSpace) else space
            n_weights = len(examples.targets) if space.table is None else space.table.shape[1]
            start, experience = self._start_or_checkpoint(n_scores_for(int(present.sum())), n_weights)
            path = PathRecorder(self.keep_path)

            def snapshot(weights: Matrix) -> Any:
                return self._snapshot(space, rows.classes, with_absent_classes(weights, present))

            descent, verdict = task.fit(space, examples, start, experience, path, monitor, snapshot)
            weights = descent.last.user_weights
            fitted = _history(descent.losses, path, experience) | verdict
            if descent.stopped and self.warm_start:
                fitted["_checkpoints"] = (
                    weights,
                    (experience.n_steps, experience.rate_share, experience.last_loss),
                )
            if math.isfinite(self.C) and verdict["converged_"] and self._is_on_exact_features(space):
                beta = task.dual_solution(examples._replace(table=space.table), weights)
                beta = with_absent_classes(np.pad(beta, ((0, 0), (0, 1))), present)[:, :-1]
                fitted["_dual"] = space.dual_solution(rows.originals[present[rows.labels]], beta)
            self._store_classifier(space, rows.classes, with_absent_classes(weights, present), **fitted)
        return self

    @available_if(can_stream)
    def partial_fit(
        self,
        X: Samples,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one pass of SGD over these rows, in their order, whatever the solver.

        N is the weight seen so far, these rows and those of ``fit`` included.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            The labels. They may all be the same.
        classes : array-like, default=None
            Every label that will occur. The first call needs it, unless ``fit`` came before.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats in a row.
        """
        task = self._task()
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows, which partial_fit never sees. Pass a dict, for "
                "example from sklearn.utils.compute_class_weight on a sample."
            )
        batch = streamed_rows(self, X, y, classes, self._checked)
        weights = as_weights(sample_weight, len(batch.labels))
        by_class = class_weights(self.class_weight, batch.classes, np.ones(len(batch.classes)))
        examples = Examples(batch.space.table, batch.labels, weights, weights * by_class[batch.labels])
        experience = Experience(*getattr(self, "_experience", ()))
        reached = task.one_pass(examples, batch.start, experience)
        path = self._path_so_far(batch.start)
        path.append(reached.weights)
        losses = np.append(getattr(self, "loss_curve_", math.log(len(batch.classes))), reached.loss)
        fitted = _history(losses, path, experience) | {"converged_": False}
        self._store_classifier(batch.space, batch.classes, reached.weights, **fitted)
        return self

    def predict_log_proba(self, X: Samples) -> Matrix:
        """Return the logarithm of each class's probability, accurately even where that underflows.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``.
        """
        scores = self._scores(X)
        return log_expit(scores * [-1.0, 1.0]) if scores.shape[1] == 1 else log_softmax(scores, axis=1)

    def predict_proba(self, X: Samples) -> Matrix:
        """Return the probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``.
        """
        return np.exp(self.predict_log_proba(X))

    def _task(self) -> LogisticTask:
        check_positive(self.C, "C", allow_infinity=True)
        check_choice(self.solver, "solver", ("auto", "newton", "lbfgs", "gd", "sgd"))
        if self.learning_rate != "auto":
            check_positive(self.learning_rate, "learning_rate, unless it is 'auto',")
        check_count(self.max_iter, "max_iter", least=1)
        check_finite(self.tol, "tol", least=0.0)
        check_choice(self.order, "order", ("random", "cyclic"))
        check_flags(self, "fit_intercept", "keep_path", "verbose", "warm_start")
        check_finite(self.l1_ratio, "l1_ratio", least=0.0)
        if self.l1_ratio > 1.0:
            raise ValueError(f"l1_ratio must be between 0 and 1; got {self.l1_ratio!r}.")
        if self.l1_ratio > 0.0 and (self.solver != "auto" or self.kernel is not None):
            raise ValueError(
                "l1_ratio above 0 needs solver='auto' and kernel=None. Change those, or set it to 0."
            )
        return LogisticTask(
            C=float(self.C),
            l1_ratio=float(self.l1_ratio),
            solver=self.solver,
            rate=None if self.learning_rate == "auto" else float(self.learning_rate),
            max_iter=int(self.max_iter),
            tol=float(self.tol),
            is_cyclic=self.order == "cyclic",
            x0=float(bool(self.fit_intercept)),
            random_state=self.random_state,
        )

    @property
    def penalty(self) -> str:
        """The penalty's name. Under "l1", ``SelectFromModel`` keeps each weight that is not zero."""
        return "l1" if self.l1_ratio == 1.0 else "elasticnet" if self.l1_ratio else "l2"

    def _start_or_checkpoint(self, n_scores: int, n_weights: int) -> tuple[Matrix, Experience]:
        weights, schedule = getattr(self, "_checkpoints", (np.zeros(0), ()))
        if self.warm_start and weights.shape == (n_scores, n_weights + 1):
            return weights.copy(), Experience(0.0, 0.0, *schedule)
        return self._start(n_scores, n_weights), Experience()

    def _path_so_far(self, start: Matrix) -> PathRecorder:
        if hasattr(self, "coef_path_"):
            earlier = joined(vars(self)["coef_path_"], vars(self)["intercept_path_"])
            # A class that had no weight in `fit` had no part in its path.
            if earlier[0].size == start.size:
                return PathRecorder(self.keep_path, earlier)
        path = PathRecorder(self.keep_path)
        path.append(start)
        return path


def _history(losses: ArrayLike, path: PathRecorder, experience: Experience) -> dict[str, Any]:
    curve = np.asarray(losses)
    fitted = {"n_iter_": len(curve) - 1, "loss_curve_": curve}
    return (
        fitted
        | {"_experience": (experience.weight, experience.squares, experience.n_steps)}
        | path_attributes([path])
    )
