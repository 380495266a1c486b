"""Logistic regression."""

import math
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_expit, log_softmax
from sklearn.utils.metaestimators import available_if

from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Indices, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.labels import ClassWeight, as_weights, class_weights
from sklearn_foundations._inputs.parameters import (
    check_choice,
    check_count,
    check_finite,
    check_flags,
    check_positive,
)
from sklearn_foundations._inputs.training import TrainingRows, training_rows
from sklearn_foundations._plan.primal import LogisticPlan, logistic_plan
from sklearn_foundations.linear._base import LinearClassifier, with_absent_classes
from sklearn_foundations.linear._design import KernelChoice
from sklearn_foundations.linear._gradient.cross_entropy import CrossEntropy
from sklearn_foundations.linear._gradient.descent import Iterate, gradient_descent, minimise, quasi_newton
from sklearn_foundations.linear._gradient.l1 import minimise_with_l1
from sklearn_foundations.linear._gradient.sgd import Experience, sgd
from sklearn_foundations.linear._gradient.stopping import (
    as_path_rows,
    check_convergence,
    follow,
    warn_of_divergence,
)
from sklearn_foundations.linear._gradient.strips import Strips
from sklearn_foundations.linear._paths import Path, joined
from sklearn_foundations.linear._reduced import repeats
from sklearn_foundations.linear._streaming import can_stream, next_batch
from sklearn_foundations.linear._used_columns import UsedColumns
from sklearn_foundations.linear._visits import RandomDraws, generator_from

#: Newton's method holds a square matrix with a row for each weight.
MAX_WEIGHTS_FOR_NEWTON = 15_000
#: In more steps than this, L-BFGS magnifies rounding errors enough to tell weights from repeats.
STABLE_STEPS = 50


class LogisticClassifier(LinearClassifier):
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
        every step.
    order : {"random", "cyclic"}, default="random"
        An epoch of SGD is one weighted draw for each distinct row, or else each row in turn.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows.
    fit_intercept : bool, default=True
        Whether there is an x₀ = 1.
    kernel : str, Kernel, callable, KernelFeatures or None, default=None
        Learn on the features of this kernel. There is then no ``coef_`` and no ``partial_fit``.
    keep_path : bool, default=False
        Whether to store the weights after every step, or epoch of SGD.
    random_state : int, RandomState or None, default=None
        Seeds SGD's draws.
    verbose : bool, default=False
        Whether to show a progress bar.
    warm_start : bool, default=False
        Whether ``fit`` starts from the last weights, if they do better than zero. A kernel starts afresh.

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
    loss_curve_ : ndarray of shape (n_iter_ + 1,)
        E at the start and after each iteration. ``partial_fit`` adds E on its own batch.
    coef_path_, intercept_path_ : ndarray of shape (n_iter_ + 1, n_features) and (n_iter_ + 1,)
        With ``keep_path``, the weights at those same points. With many classes, the second axis is the class.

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
        keep_path: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        warm_start: bool = False,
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
        self.keep_path = keep_path
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise the cross-entropy, or warn with the reason that it could not be.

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
        rows = training_rows(samples, y, sample_weight, "LogisticClassifier", merge=False)
        if self._needs_merging(rows):
            rows = rows.merged()
        rows = rows.weighted(self.class_weight, "LogisticClassifier")
        present = rows.class_weight * rows.class_totals > 0.0
        # A slice spares the usual case several copies.
        kept = slice(None) if present.all() else present[rows.labels]
        design = self._design(X, samples, rows.originals[kept], rows.weights[kept])
        labels = rows.labels if present.all() else (np.cumsum(present) - 1)[rows.labels[kept]]
        row_weights = rows.loss_weights[kept]

        n_classes, experience = int(present.sum()), Experience()
        self._check_size(design.table.shape[1], n_classes)
        # The automatic rates of the textbook's methods depend on the width, so those keep every column.
        used = UsedColumns(design.table, keep_all=self.solver in ("gd", "sgd"))
        plan = self._plan(used.table, rows.weights[kept], n_classes)
        with (
            borrow_blas_threads() as workers,
            progress_bar(self.verbose, f"Logistic {self.solver}", int(self.max_iter)) as advance,
        ):
            objective = self._objective(
                Strips(used.table, workers), labels, n_classes, row_weights, experience
            )
            start = used.narrowed(self._start(_n_scores(n_classes), design.table.shape[1]))
            start = objective.better_of_zero_and(start) if self.kernel is None else objective.origin
            path = Path(self.keep_path, as_path_rows(used.widened(start)))

            def record(weights: Matrix) -> None:
                if path.kept:
                    path.extend(as_path_rows(used.widened(weights)))
                advance()

            iterates = self._iterates(plan, objective, start, row_weights, experience)
            run = follow(iterates, int(self.max_iter), float(self.tol), record)
            converged = check_convergence(run, objective, self.solver, float(self.tol))

        fitted = _history(run.losses, path, experience) | {"converged_": converged}
        weights = with_absent_classes(used.widened(run.weights), present)
        self._store_classifier(design, rows.classes, weights, **fitted)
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
        self._check_parameters()
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows, which partial_fit never sees. Pass a dict, for "
                "example from sklearn.utils.compute_class_weight on a sample."
            )
        batch = next_batch(self, X, y, classes, self._checked)
        table, n_classes = batch.design.table, len(batch.classes)
        class_weight = class_weights(self.class_weight, batch.classes, np.ones(n_classes))
        row_weights = as_weights(sample_weight, table.shape[0]) * class_weight[batch.labels]
        experience = Experience(*getattr(self, "_experience", ()))
        objective = self._objective(Strips(table), batch.labels, n_classes, row_weights, experience)

        reached = next(sgd(objective, batch.start, self._rate, experience, row_weights, draws=None))
        # A pass should leave its own batch no worse than before, or else not far worse than w = 0 does.
        if not (
            reached.loss <= 2.0 * math.log(n_classes) or reached.loss <= 2.0 * objective.loss(batch.start)
        ):
            warn_of_divergence(stacklevel=3)
        if not math.isfinite(reached.loss):
            reached = Iterate(batch.start, objective.loss(batch.start), math.nan)
        path = Path(self.keep_path, self._path_so_far(batch.start))
        path.extend(as_path_rows(reached.weights))
        losses = np.append(getattr(self, "loss_curve_", math.log(n_classes)), reached.loss)
        fitted = _history(losses, path, experience) | {"converged_": False}
        self._store_classifier(batch.design, batch.classes, reached.weights, **fitted)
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

    def _check_parameters(self) -> None:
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

    @property
    def penalty(self) -> str:
        """The penalty's name. Under "l1", ``SelectFromModel`` keeps each weight that is not zero."""
        return "l1" if self.l1_ratio == 1.0 else "elasticnet" if self.l1_ratio else "l2"

    @property
    def _rate(self) -> float | None:
        return None if self.learning_rate == "auto" else float(self.learning_rate)

    @property
    def _is_cyclic(self) -> bool:
        return self.solver == "sgd" and self.order == "cyclic"

    def _needs_merging(self, rows: TrainingRows) -> bool:
        """Newton and gradient descent take the same steps for weights as for repeats without it."""
        if self.solver == "sgd":
            return not self._is_cyclic
        if self.kernel is not None or self.l1_ratio > 0.0:
            return True
        weights, n_classes = rows.weights[rows.merged_row] * rows.shares, len(rows.classes)
        return self.solver != "gd" and self._plan(rows.samples, weights, n_classes).interval > STABLE_STEPS

    def _objective(
        self, strips: Strips, labels: Indices, n_classes: int, row_weights: Vector, experience: Experience
    ) -> CrossEntropy:
        """Return the objective on these rows, and add them to the `experience`."""
        weight = float(row_weights.sum())
        penalty = 1.0 / (float(self.C) * (experience.weight + weight or 1.0))
        shares = row_weights / (weight or 1.0)
        objective = CrossEntropy(strips, labels, n_classes, shares, penalty, bool(self.fit_intercept))
        experience.add(objective, weight)
        return objective

    def _check_size(self, n_features: int, n_classes: int) -> None:
        n_weights = (n_features + 1) * _n_scores(n_classes)
        if self.solver == "newton" and n_weights > MAX_WEIGHTS_FOR_NEWTON:
            raise ValueError(
                f"solver='newton' holds a square matrix of all weights, and takes at most "
                f"{MAX_WEIGHTS_FOR_NEWTON:,}; this model has {n_weights:,}. Use solver='lbfgs'."
            )

    def _plan(self, table: Table, weights: Vector, n_classes: int) -> LogisticPlan:
        if self.solver != "auto":
            return LogisticPlan(1 if self.solver == "newton" else math.inf)
        n_rows, mean_entries = repeats(table, weights)
        entries = mean_entries if sparse.issparse(table) else None
        width, has_penalty = table.shape[1] + 1, math.isfinite(self.C)
        return logistic_plan(n_rows, width, _n_scores(n_classes), entries, int(self.max_iter), has_penalty)

    def _iterates(
        self,
        plan: LogisticPlan,
        objective: CrossEntropy,
        start: Matrix,
        row_weights: Vector,
        experience: Experience,
    ) -> Iterator[Iterate]:
        if self.solver == "sgd":
            draws = None if self._is_cyclic else RandomDraws(row_weights, generator_from(self.random_state))
            first = Iterate(
                start, objective.loss(start) if start.any() else math.log(objective.n_classes), math.nan
            )
            return chain([first], sgd(objective, start, self._rate, experience, row_weights, draws))
        # SGD that goes on from an optimum must not start at its highest rate.
        experience.n_steps = experience.weight
        if self.l1_ratio > 0.0 and objective.penalty > 0.0:
            return minimise_with_l1(objective, float(self.l1_ratio), start)
        if self.solver == "gd":
            return minimise(partial(gradient_descent, rate=self._rate), objective, start, float(self.tol))
        return minimise(
            partial(quasi_newton, plan=plan, tol=float(self.tol)), objective, start, float(self.tol)
        )

    def _path_so_far(self, start: Matrix) -> Matrix:
        here = as_path_rows(start)
        if not hasattr(self, "coef_path_"):
            return here
        earlier = joined(vars(self)["coef_path_"], vars(self)["intercept_path_"])
        # A class that had no weight in `fit` had no part in its path.
        return earlier if earlier.shape[1:] == here.shape[1:] else here


def _n_scores(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def _history(losses: ArrayLike, path: Path, experience: Experience) -> dict[str, object]:
    curve = np.asarray(losses)
    return {
        "n_iter_": len(curve) - 1,
        "loss_curve_": curve,
        "_experience": astuple(experience),
        **path.attributes(),
    }
