"""The pocket algorithm."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.types import Samples
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_flags
from sklearn_foundations._inputs.training import training_rows
from sklearn_foundations._linalg.design_matrix import DesignMatrix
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
from sklearn_foundations.linear._feature_space import KernelChoice
from sklearn_foundations.linear._least_squares_task import LeastSquaresTask
from sklearn_foundations.linear._paths import PathRecorder, path_attributes


class PocketClassifier(PerceptronClassifier):
    """PLA on randomly drawn mistakes, which keeps the best weights that it has seen "in its pocket".

    It is a heuristic for the fewest training errors, which are NP-hard to find. Mistakes are drawn, and
    errors counted, by sample weight. Many classes are each told from the rest.

    Parameters
    ----------
    max_updates : int, default=1000
        The most updates for each binary task. It stops sooner if no row is wrong.
    init : {"zeros", "least_squares"}, default="zeros"
        Start at w = 0, or at the least-squares fit to the labels ±1.
    fit_intercept : bool, default=True
        Whether there is an x₀ = 1.
    kernel : str, Kernel, callable, KernelFeatures or None, default=None
        Learn on the features of this kernel. There is then no ``coef_``.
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
        keep_path: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_updates = max_updates
        self.init = init
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.keep_path = keep_path
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Run PLA, and keep the weights with the least training error.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; or with a kernel, whatever it reads.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k equals k repeats.
        """
        check_count(self.max_updates, "max_updates", least=0)
        check_choice(self.init, "init", ("zeros", "least_squares"))
        check_flags(self, "fit_intercept", "keep_path", "verbose")
        samples = self._checked(X)
        rows = training_rows(samples, y, sample_weight, "PocketClassifier")
        space = self._feature_space(X, samples, rows.originals, rows.weights)
        present = rows.class_totals > 0.0
        signs = np.array([signs_for(rows.labels, positive) for positive in scored_classes(present)])
        if self.init == "zeros":
            starts = space.perceptron_starts(len(signs), rate=1.0)
        else:
            task = LeastSquaresTask(signs.T, rows.weights, bool(self.fit_intercept))
            starts = task.on_table(space.table).weights
        design = DesignMatrix(space.table, x0=float(bool(self.fit_intercept)))
        draws = RandomDraws(rows.weights, generator_from(self.random_state))
        perceptrons = [Perceptron(design, own, start, 1.0) for own, start in zip(signs, starts, strict=True)]
        pockets = [Pocket(perceptron, rows.weights) for perceptron in perceptrons]
        paths = [PathRecorder(self.keep_path, start[None]) for start in starts]
        with progress_bar(self.verbose, "Pocket updates", len(signs) * int(self.max_updates)) as advance:
            for perceptron, pocket, path in zip(perceptrons, pockets, paths, strict=True):
                for corrected in perceptron.run(draws, int(self.max_updates)):
                    for iterates in perceptron.replay(corrected):
                        pocket.offer(iterates, advance)
                        path.extend(iterates)

        weights = with_absent_classes(np.array([pocket.best for pocket in pockets]), present)
        is_wrong = winners(perceptron_products(space.table, weights) + weights[:, -1]) != rows.labels
        fitted = path_attributes(paths)
        fitted["n_updates_"] = sum(perceptron.n_updates for perceptron in perceptrons)
        fitted["training_error_"] = float(np.average(is_wrong, weights=rows.weights))
        self._store_classifier(space, rows.classes, weights, **fitted)
        return self
