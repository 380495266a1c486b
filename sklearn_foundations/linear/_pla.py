"""The perceptron learning algorithm."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import Indices, Matrix, Samples, Vector
from sklearn_foundations._inputs.monitoring import monitored
from sklearn_foundations._inputs.parameters import check_choice, check_count, check_flags, check_positive
from sklearn_foundations._inputs.tables import is_plain_array
from sklearn_foundations._inputs.training import training_rows
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._plan.kernelised import most_quick_features
from sklearn_foundations._solvers.kernelised.perceptron import KernelPerceptron, Mistakes
from sklearn_foundations._solvers.primal.perceptron import MistakeDriven, Perceptron
from sklearn_foundations._solvers.primal.visits import Cycle, RandomDraws
from sklearn_foundations.linear._base import (
    PerceptronClassifier,
    generator_from,
    n_scores_for,
    scored_classes,
    signs_for,
)
from sklearn_foundations.linear._feature_space import FeatureSpace, KernelChoice, LinearKernelSpace
from sklearn_foundations.linear._gram_space import GramSpace
from sklearn_foundations.linear._mistakes import on_support
from sklearn_foundations.linear._paths import PathRecorder, joined, path_attributes
from sklearn_foundations.linear._streaming import can_stream, streamed_rows

#: The automatic budget. Updates alone would not bound the time, since one may take a whole pass to find.
AUTOMATIC_UPDATES = 10**6
AUTOMATIC_PASSES = 1000
LEAST_AUTOMATIC_VISITS = 10**8


class PLAClassifier(PerceptronClassifier):
    """The perceptron learning algorithm, update for update as it is taught.

    Start at w = 0. On a row with sign(w·x) ≠ y, set w ← w + η y x; sign(0) is −1, and x₀ = 1 carries the
    intercept. Stop when no row is wrong. Many classes are each told from the rest.

    Parameters
    ----------
    order : {"cyclic", "shuffled", "random"}, default="cyclic"
        Cycle through the rows as given, or in one random permutation; or correct a random mistake each time.
    learning_rate : float, default=1.0
        η. It only rescales w, unless its rounding tips an exact tie.
    max_updates : int or None, default=None
        The most updates for each binary task. None allows a million, within 1,000 passes over the rows or
        100 million visits, whichever is more.
    fit_intercept : bool, default=True
        Whether there is an x₀.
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
        Whether to store the weights after every update.
    random_state : int, RandomState or None, default=None
        Seeds the two random orders.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        w.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_updates_ : int
        The updates made, over all tasks.
    converged_ : bool
        Whether no row is wrong in any task; after ``partial_fit``, whether that pass met no mistake.
    coef_path_, intercept_path_ : ndarray of shape (n_updates_ + 1, n_features) and (n_updates_ + 1,)
        With ``keep_path``, the start and every iterate. With many classes, a list of these for each class.
    dual_coef_ : ndarray of shape (n_scores, n_support)
        With a kernel, β. Its size over η counts the row's mistakes.
    support_, support_vectors_, kernel_
        With a kernel: the rows of X that have a β, those samples, and the kernel with its parameters fixed.
    dual_coef_path_ : ndarray, or a list of them
        With a kernel, it takes the place of ``coef_path_``, and has a column for each of ``support_``.

    Examples
    --------
    >>> from sklearn_foundations import PLAClassifier
    >>> model = PLAClassifier().fit([[1, 1], [0, 1], [1, 0], [0, 0]], [1, 0, 0, 0])
    >>> model.coef_, model.intercept_, model.converged_
    (array([[2., 1.]]), array([-2.]), True)
    """

    def __init__(
        self,
        *,
        order: str = "cyclic",
        learning_rate: float = 1.0,
        max_updates: int | None = None,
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
        self.order = order
        self.learning_rate = learning_rate
        self.max_updates = max_updates
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.keep_path = keep_path
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, **params: Any) -> Self:
        """Correct mistakes until none is left, or warn when the budget ends first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; or with a kernel, whatever it reads.
        y : array-like of shape (n_samples,)
            The labels.
        **params : dict
            Under metadata routing, whatever the callbacks ask for.
        """
        self._check_parameters()

        def run(perceptron: MistakeDriven) -> Iterator[Indices]:
            visits = RandomDraws(rows.weights, rng) if self.order == "random" else Cycle(order)
            if self.max_updates is not None:
                return perceptron.run(visits, int(self.max_updates))
            max_visits = max(AUTOMATIC_PASSES * n_rows, LEAST_AUTOMATIC_VISITS)
            return perceptron.run(visits, AUTOMATIC_UPDATES, max_visits)

        with monitored(self, X, y, params) as monitor:
            samples = self._checked(X)
            rows = training_rows(samples, y, None, "PLAClassifier", merge=False)
            space = self._feature_space(X, samples, rows.originals, rows.weights)
            n_scores = n_scores_for(len(rows.classes))
            n_rows = len(rows.labels)
            rng = generator_from(self.random_state)
            order = rng.permutation(n_rows) if self.order == "shuffled" else np.arange(n_rows)
            monitor.expect(n_scores)
            if isinstance(space, GramSpace | LinearKernelSpace):
                space, weights, fitted = self._learn_mistakes(space, rows.classes, rows.labels, run, monitor)
            else:
                starts = space.perceptron_starts(n_scores, float(self.learning_rate))
                paths = list(starts[:, None])
                weights, fitted = self._learn(space, rows.classes, rows.labels, starts, paths, run, monitor)
            if not (fitted["converged_"] or monitor.is_halted):
                warnings.warn(
                    f"PLA still makes mistakes after {fitted['n_updates_']:,} updates, so its last weights "
                    "are arbitrary. If the classes are not linearly separable, use PocketClassifier; if they "
                    "are, scale the features or raise max_updates.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
            self._store_classifier(space, rows.classes, weights, **fitted)
            monitor.conclude(lambda: f"{fitted['n_updates_']:,} updates")
        return self

    @available_if(can_stream)
    def partial_fit(self, X: Samples, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Make one pass over these rows, in their order, from the present weights.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples.
        y : array-like of shape (n_samples,)
            The labels. They may all be the same.
        classes : array-like, default=None
            Every label that will occur. The first call needs it, unless ``fit`` came before.
        """
        self._check_parameters()
        # Looking for NaN beforehand would take as long as the pass, which stops at one anyway.
        batch = streamed_rows(self, X, y, classes, lambda X: X if is_plain_array(X) else self._checked(X))
        earlier = self._paths_so_far(batch.start)
        weights, fitted = self._learn(
            batch.space, batch.classes, batch.labels, batch.start, earlier, Perceptron.one_pass, Monitor()
        )
        fitted["n_updates_"] += getattr(self, "n_updates_", 0)
        self._store_classifier(batch.space, batch.classes, weights, **fitted)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # On inseparable data the last weights are arbitrary.
        tags.classifier_tags.poor_score = True
        return tags

    def _check_parameters(self) -> None:
        check_choice(self.order, "order", ("cyclic", "shuffled", "random"))
        check_positive(self.learning_rate, "learning_rate")
        if self.max_updates is not None:
            check_count(self.max_updates, "max_updates", least=1)
        check_flags(self, "fit_intercept", "keep_path", "verbose")

    def _learn(
        self,
        space: FeatureSpace,
        classes: NDArray[Any],
        labels: Indices,
        starts: Matrix,
        earlier_paths: list[Matrix],
        run: Callable[[Perceptron], Iterator[Indices]],
        monitor: Monitor,
    ) -> tuple[Matrix, dict[str, Any]]:
        """Run a perceptron for each score. Return the weights, and the other fitted attributes."""

        def weights() -> Matrix:
            return np.array(
                [perceptron.weights for perceptron in perceptrons] + [*starts[len(perceptrons) :]]
            )

        design = DesignMatrix(space.table, x0=float(bool(self.fit_intercept)))
        paths = [PathRecorder(self.keep_path, earlier) for earlier in earlier_paths]
        perceptrons: list[Perceptron] = []
        monitor.snapshot = lambda: self._snapshot(space, classes, weights())
        for score, path in enumerate(paths):
            signs = signs_for(labels, 1 if len(starts) == 1 else score)
            perceptron = Perceptron(design, signs, starts[score], float(self.learning_rate))
            perceptrons.append(perceptron)
            for corrected in perceptron.watched(run(perceptron), monitor, score, self._most_updates):
                for iterates in perceptron.replay(corrected) if path.kept else ():
                    path.extend(iterates)
        return weights(), path_attributes(paths) | _outcome(perceptrons)

    def _learn_mistakes(
        self,
        space: GramSpace | LinearKernelSpace,
        classes: NDArray[Any],
        labels: Indices,
        run: Callable[[MistakeDriven], Iterator[Indices]],
        monitor: Monitor,
    ) -> tuple[FeatureSpace, Matrix, dict[str, Any]]:
        """Under a kernel, the model is the count of each row's mistakes, however they are found."""

        def model(keeps_path: bool) -> tuple[FeatureSpace, Matrix, dict[str, Any]]:
            return on_support(space, np.array([record.weights for record in records]), records, keeps_path)

        def snapshot() -> Any:
            support, weights, _ = model(keeps_path=False)
            return self._snapshot(support, classes, weights)

        rate = float(self.learning_rate)
        x0 = float(bool(self.fit_intercept))
        zeros = np.zeros(len(labels) + 1)
        signs = [
            signs_for(labels, positive) for positive in scored_classes(np.ones(len(classes), dtype=bool))
        ]
        records = [Mistakes(zeros, rate * own, x0, bool(self.keep_path)) for own in signs]
        perceptrons = []
        monitor.snapshot = snapshot
        with _perceptrons_in(space, rate, x0) as new:
            for score, record in enumerate(records):
                perceptron = new(signs[score])
                perceptrons.append(perceptron)
                for corrected in perceptron.watched(run(perceptron), monitor, score, self._most_updates):
                    record.add(corrected)
        support, weights, paths = model(bool(self.keep_path))
        return support, weights, paths | _outcome(perceptrons)

    @property
    def _most_updates(self) -> int:
        return int(self.max_updates or AUTOMATIC_UPDATES)

    def _paths_so_far(self, start: Matrix) -> list[Matrix]:
        if not hasattr(self, "coef_path_"):
            return list(start[:, None])
        coefs = vars(self)["coef_path_"]
        intercepts = vars(self)["intercept_path_"]
        return [joined(coefs, intercepts)] if len(start) == 1 else list(map(joined, coefs, intercepts))


@contextmanager
def _perceptrons_in(
    space: GramSpace | LinearKernelSpace, rate: float, x0: float
) -> Iterator[Callable[[Vector], MistakeDriven]]:
    """Yield what makes the perceptron for some signs: on the features if they are few, or else on K."""
    features: FeatureSpace | None = space
    if isinstance(space, GramSpace):
        found = space.features(most_quick_features(len(space.rows)))
        # A tiny kernel value can decide a score's sign, and features that fade into rounding have lost it.
        features = None if found is None or found.fades else found
    if features:
        design = DesignMatrix(features.table, x0=x0)
        start = features.perceptron_starts(1, rate)[0]
        yield lambda signs: Perceptron(design, signs, start, rate)
        return
    assert isinstance(space, GramSpace)
    zeros = np.zeros(len(space.rows) + 1)
    with space.columns_of_gram() as matrix:
        yield lambda signs: KernelPerceptron(matrix, space.gram.rows, signs, zeros, rate, x0)


def _outcome(perceptrons: Sequence[MistakeDriven]) -> dict[str, Any]:
    return {
        "n_updates_": sum(perceptron.n_updates for perceptron in perceptrons),
        "converged_": all(perceptron.converged for perceptron in perceptrons),
    }
