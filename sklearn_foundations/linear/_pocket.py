"""The pocket algorithm."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import Matrix, Samples, Vector
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_flags
from sklearn_foundations._inputs.training import training_rows
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._solvers.kernelised.perceptron import KernelPerceptron, Mistakes
from sklearn_foundations._solvers.primal.perceptron import Perceptron, Pocket, perceptron_products
from sklearn_foundations._solvers.primal.visits import RandomDraws
from sklearn_foundations.linear._base import (
    PerceptronClassifier,
    generator_from,
    scored_classes,
    signs_for,
    winners,
    with_absent_classes,
)
from sklearn_foundations.linear._feature_space import FeatureSpace, KernelChoice
from sklearn_foundations.linear._gram_space import GramSpace
from sklearn_foundations.linear._kernel_ridge import ridge_on_every_row
from sklearn_foundations.linear._least_squares_task import LeastSquaresTask
from sklearn_foundations.linear._mistakes import on_support
from sklearn_foundations.linear._paths import PathRecorder, path_attributes

#: Returns a copy of the estimator that predicts by some weights, in some space.
Snapshot = Callable[[FeatureSpace, Matrix], Any]


class PocketClassifier(PerceptronClassifier):
    """PLA on randomly drawn mistakes, which keeps the best weights that it has seen "in its pocket".

    It is a heuristic for the fewest training errors, which are NP-hard to find. Mistakes are drawn, and
    errors counted, by sample weight. Many classes are each told from the rest.

    Parameters
    ----------
    max_updates : int, default=1000
        The most updates for each binary task. It stops sooner if no row is wrong.
    init : {"zeros", "least_squares"}, default="zeros"
        Start at w = 0, or at the least-squares fit to the labels ±1; with a kernel, under ``alpha="auto"``.
    fit_intercept : bool, default=True
        Whether there is an x₀ = 1.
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
    keep_path : bool, default=False
        Whether to store PLA's weights after every update.
    random_state : int, RandomState or None, default=None
        Seeds the draws.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The earliest of the best w.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        Its b.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_updates_ : int
        The updates made, over all tasks.
    training_error_ : float
        The weighted share of training rows that the fitted model gets wrong.
    coef_path_, intercept_path_ : ndarray of shape (n_updates_ + 1, n_features) and (n_updates_ + 1,)
        With ``keep_path``, the start and every PLA iterate, pocketed or not. With many classes, a list of
        these for each class that has weight.
    dual_coef_ : ndarray of shape (n_scores, n_support)
        With a kernel, β. From zeros, its size counts the mistakes.
    support_, support_vectors_, kernel_
        With a kernel: the rows of X that have a β, those samples, and the kernel with its parameters fixed.
    dual_coef_path_ : ndarray, or a list of them
        With a kernel, it takes the place of ``coef_path_``, and has a column for each of ``support_``.

    Examples
    --------
    >>> from sklearn_foundations import PocketClassifier
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> PocketClassifier(random_state=0).fit(X, y).training_error_
    0.25
    """

    def __init__(
        self,
        *,
        max_updates: int = 1000,
        init: str = "zeros",
        fit_intercept: bool = True,
        kernel: KernelChoice = None,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = 200,
        keep_path: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_updates = max_updates
        self.init = init
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.keep_path = keep_path
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Run PLA, and keep the weights with the least training error.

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
        check_count(self.max_updates, "max_updates", least=0)
        check_choice(self.init, "init", ("zeros", "least_squares"))
        check_flags(self, "fit_intercept", "keep_path", "verbose")

        def snapshot(space: FeatureSpace, best: Matrix) -> Any:
            return self._snapshot(space, rows.classes, with_absent_classes(best, present))

        with monitored(self, X, y, params, sample_weight=sample_weight) as monitor:
            samples = self._checked(X)
            rows = training_rows(samples, y, sample_weight, "PocketClassifier")
            space = self._feature_space(X, samples, rows.originals, rows.weights, needs_gram=True)
            present = rows.class_totals > 0.0
            signs = np.array([signs_for(rows.labels, positive) for positive in scored_classes(present)])
            draws = RandomDraws(rows.weights, generator_from(self.random_state))
            monitor.expect(len(signs))
            if isinstance(space, GramSpace):
                space, best, scores, fitted = self._on_gram(space, signs, draws, monitor, snapshot)
            else:
                best, scores, fitted = self._on_table(space, signs, rows.weights, draws, monitor, snapshot)
            chosen = np.flatnonzero(present)[winners(scores)]
            fitted["training_error_"] = error = float(np.average(chosen != rows.labels, weights=rows.weights))
            self._store_classifier(space, rows.classes, with_absent_classes(best, present), **fitted)
            monitor.conclude(lambda: f"{fitted['n_updates_']:,} updates, training error {error:.3g}")
        return self

    def _on_table(
        self,
        space: FeatureSpace,
        signs: Matrix,
        row_weights: Vector,
        draws: RandomDraws,
        monitor: Monitor,
        snapshot: Snapshot,
    ) -> tuple[Matrix, Matrix, dict[str, Any]]:
        """Return the pocketed weights, their scores on the rows, and the other fitted attributes."""
        if self.init == "zeros":
            starts = space.perceptron_starts(len(signs), rate=1.0)
        else:
            starts = (
                LeastSquaresTask(signs.T, row_weights, bool(self.fit_intercept)).on_table(space.table).weights
            )
        design = DesignMatrix(space.table, x0=float(bool(self.fit_intercept)))
        perceptrons = [Perceptron(design, own, start, 1.0) for own, start in zip(signs, starts, strict=True)]
        pockets = [Pocket(perceptron, row_weights) for perceptron in perceptrons]
        paths = [PathRecorder(self.keep_path, start[None]) for start in starts]
        monitor.snapshot = lambda: snapshot(space, np.array([pocket.best for pocket in pockets]))
        most = int(self.max_updates)
        for task, (perceptron, pocket, path) in enumerate(zip(perceptrons, pockets, paths, strict=True)):
            for corrected in perceptron.watched(perceptron.run(draws, most), monitor, task, most):
                for iterates in perceptron.replay(corrected):
                    pocket.offer(iterates)
                    path.extend(iterates)
        best = np.array([pocket.best for pocket in pockets])
        fitted = path_attributes(paths) | {"n_updates_": sum(one.n_updates for one in perceptrons)}
        return best, perceptron_products(space.table, best) + best[:, -1], fitted

    def _on_gram(
        self, space: GramSpace, signs: Matrix, draws: RandomDraws, monitor: Monitor, snapshot: Snapshot
    ) -> tuple[FeatureSpace, Matrix, Matrix, dict[str, Any]]:
        """Likewise, after the space of the rows that the weights belong to."""
        x0 = float(bool(self.fit_intercept))
        places = space.gram.rows
        starts = np.zeros((len(signs), len(places) + 1))
        if self.init == "least_squares":
            starts = ridge_on_every_row(space, signs.T, bool(self.fit_intercept))
        records = [Mistakes(*given, x0, bool(self.keep_path)) for given in zip(starts, signs, strict=True)]
        best = starts.copy()
        monitor.snapshot = lambda: snapshot(*on_support(space, best, records, keeps_path=False)[:2])
        most = int(self.max_updates)
        with space.columns_of_gram() as matrix:
            for task, record in enumerate(records):
                perceptron = KernelPerceptron(
                    matrix, places, signs[task], starts[task], 1.0, x0, space.row_weights
                )
                least_error = perceptron.errors[0]
                for corrected in perceptron.watched(perceptron.run(draws, most), monitor, task, most):
                    n_better = 0
                    if perceptron.errors.min(initial=np.inf) < least_error:
                        least_error = perceptron.errors.min()
                        n_better = int(perceptron.errors.argmin()) + 1
                        record.add(corrected[:n_better])
                        best[task] = record.weights
                    record.add(corrected[n_better:])
            sums = [matrix.matvec(places, places[one != 0.0], one[one != 0.0]) for one in best[:, :-1]]
        scores = np.column_stack(sums) + best[:, -1]
        support, best, fitted = on_support(space, best, records, bool(self.keep_path))
        fitted["n_updates_"] = sum(int(record.counts.sum()) for record in records)
        return support, best, scores, fitted
