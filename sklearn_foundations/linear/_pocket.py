"""The pocket algorithm."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_flags
from sklearn_foundations._inputs.tables import squared_lengths
from sklearn_foundations._native.rows import as_rows
from sklearn_foundations.linear._base import (
    scored_classes,
    signs_for,
    winners,
    with_absent_classes,
)
from sklearn_foundations.linear._design import Design, KernelChoice
from sklearn_foundations.linear._lstsq.pseudo_inverse import least_squares
from sklearn_foundations.linear._paths import Path, attributes_by_class
from sklearn_foundations.linear._perceptrons.loops import add_errors
from sklearn_foundations.linear._perceptrons.perceptron import (
    Perceptron,
    PerceptronClassifier,
    perceptron_products,
)
from sklearn_foundations.linear._visits import RandomDraws, generator_from

#: Iterates are scored by matrix products, in tiles that stay in the processor's cache.
ITERATES_AT_ONCE = 128
ROWS_AT_ONCE = 2048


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
        rows, design = self._training(X, y, sample_weight, merge=True)
        table, present = design.table, rows.class_totals > 0.0
        tasks = np.array([signs_for(rows.labels, positive) for positive in scored_classes(present)])
        starts = self._starts(design, tasks, rows.weights)
        draws = RandomDraws(rows.weights, generator_from(self.random_state))

        pockets, paths, n_updates, max_updates = [], [], 0, int(self.max_updates)
        with progress_bar(self.verbose, "Pocket updates", len(tasks) * max_updates) as advance:
            for signs, start in zip(tasks, starts, strict=True):
                perceptron = Perceptron(table, signs, start, 1.0, self.fit_intercept)
                pockets.append(_Pocket(table, signs, rows.weights, start))
                paths.append(Path(self.keep_path, start[None]))
                for corrected in perceptron.run(draws, max_updates):
                    for iterates in perceptron.replay(corrected):
                        pockets[-1].offer(iterates, advance)
                        paths[-1].extend(iterates)
                n_updates += perceptron.n_updates

        weights = with_absent_classes(np.array([pocket.best for pocket in pockets]), present)
        error = float(
            np.average(
                winners(perceptron_products(table, weights) + weights[:, -1]) != rows.labels,
                weights=rows.weights,
            )
        )
        fitted = {"n_updates_": n_updates, "training_error_": error} | attributes_by_class(paths)
        self._store_classifier(design, rows.classes, weights, **fitted)
        return self

    def _starts(self, design: Design, tasks: Matrix, row_weights: Vector) -> Matrix:
        if self.init == "zeros":
            return design.perceptron_starts(len(tasks), rate=1.0)
        return least_squares(design.table, tasks.T, row_weights, 0.0, self.fit_intercept).weights


class _Pocket:
    """Holds the first weights that had the least weighted error."""

    def __init__(self, table: Table, signs: Vector, row_weights: Vector, start: Vector) -> None:
        self._table, self._rows, self._signs, self._row_weights = table, as_rows(table), signs, row_weights
        self._longest_row = float(np.sqrt(squared_lengths(table).max()))
        self.best, self._least_error = start, self._errors(start[None].copy())[0]

    def offer(self, iterates: Matrix, advance: Callable[[int], object]) -> None:
        for span in spans(len(iterates), ITERATES_AT_ONCE):
            errors = self._errors(iterates[span])
            if errors.min() < self._least_error:
                self.best, self._least_error = iterates[span][errors.argmin()].copy(), errors.min()
            advance(len(errors))

    def _errors(self, iterates: Matrix) -> Vector:
        coef = np.ascontiguousarray(iterates[:, :-1].T)
        size = self._longest_row * float(np.linalg.norm(coef, axis=0).max())
        errors = np.zeros(len(iterates))
        for span in spans(len(self._signs), ROWS_AT_ONCE):
            products = self._table[span] @ coef
            add_errors(
                self._rows, self._signs, self._row_weights, span.start, iterates, products, size, errors
            )
        return errors
