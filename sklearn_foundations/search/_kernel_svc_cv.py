"""The cross-validated search for an SVM's C and kernel."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import ClassifierMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.callbacks import CallbackSupport, root_task, with_callback_routes
from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.types import Matrix, Samples
from sklearn_foundations._inputs.columns import columns_of, remember_columns
from sklearn_foundations._inputs.labels import ClassWeight, as_weights, encode_labels
from sklearn_foundations._inputs.parameters import check_flags
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations.kernels._adapters import KernelLike, is_precomputed, set_input_tags
from sklearn_foundations.search._delegation import diagram
from sklearn_foundations.search._metadata import Routed
from sklearn_foundations.search._path_search_cv import PathSearchCV
from sklearn_foundations.search._results import Results, causes_of
from sklearn_foundations.search._scoring import Scorer, as_number, call_scorer
from sklearn_foundations.search._svc_grid import KernelGrid, checked_grid, warn_of_edges
from sklearn_foundations.svm._classifier import KernelSVC
from sklearn_foundations.svm._one_vs_one_classifier import has_probability
from sklearn_foundations.svm._task import MOST_PAIRED_CLASSES, SVCTask

SEARCH_PARAMETERS = {"Cs", "kernel_grid", "cv", "scoring", "n_jobs", "verbose", "max_time"}


class KernelSVCCV(ClassifierMixin, CallbackSupport, VersionedEstimator):
    """:class:`KernelSVC` with its C and kernel chosen by cross-validation.

    It is the search of :class:`PathSearchCV` as one classifier. To tune preprocessing too, or to fit it on
    each fold's training rows alone, give that class the whole Pipeline.

    Parameters
    ----------
    Cs : int or list of float, default=10
        The values of C; or how many to space evenly, on a log scale, from 0.01 to 1,000.
    kernel_grid : dict, list of dict or None, default=None
        Lists of values, under names that ``KernelSVC.set_params`` takes, such as "gamma" or "kernel__k".
    cv : int, splitter or iterable of (train, test), default=5
        As in ``GridSearchCV``. A number means stratified folds.
    scoring : str, callable or None, default=None
        One scorer, as in ``GridSearchCV``; by default, accuracy. It is given the test rows' weights.
    n_jobs : int or None, default=None
        How many joblib workers share the search, each with a cache of its own. A built-in kernel uses
        every core without it.
    kernel : str, Kernel or callable, default="rbf"
        As in :class:`KernelSVC`, like all that follow. ``kernel_grid`` overrides them.
    degree : int, default=3
        The power of the kernel named "poly".
    gamma : {"scale", "auto"} or float, default="scale"
        The scale of a named kernel. "scale" is computed from each fold's training rows.
    coef0 : float, default=0.0
        The constant term of the kernels named "poly" and "sigmoid".
    solver : {"auto", "decomposition", "qp"}, default="auto"
        The solver of every fit.
    tol : float, default=1e-3
        The greatest violation of the KKT conditions that counts as converged.
    max_iter : int or None, default=None
        The budget of each fit.
    cache_size : float, default=200
        MiB for the kernel values that the fits share. The default holds all of them for 5,120 distinct rows.
    shrinking : bool, default=True
        Whether to set settled rows aside for a while.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for each class. "balanced" is computed from each fold's training rows.
    mercer : {"warn", "raise", "ignore"}, default="warn"
        What to do when a kernel fails the Mercer check. With "raise", its candidates score NaN.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        With more than two classes, whether ``decision_function`` has a column per class or per pair.
    break_ties : bool, default=True
        Whether a tie in votes goes to the most confident class.
    probability : bool, default=False
        Whether the best model has probabilities. A fold fits them only if the scorer asks.
    random_state : object, default=None
        Seeds the folds of the probabilities. To shuffle the search's folds, pass a splitter.
    verbose : bool, default=False
        Whether to show one progress bar for the whole search.
    max_time : float or None, default=None
        The seconds after which the search warns, gives its unfinished candidates NaN, and refits the best.
        It finishes at least one, and the refit comes on top. See :doc:`/large`.

    Attributes
    ----------
    best_params_ : dict
        The candidate with the highest mean score; of equal ones, the first.
    best_score_ : float
        That score.
    best_estimator_ : KernelSVC
        That candidate, fitted to all rows.
    cv_results_ : dict
        Columns for a data frame, with the names and the order of ``GridSearchCV``.
    n_iter_ : ndarray of shape (n_pairs,)
        The iterations of the last fit.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of columns, if the training data was a table.
    feature_names_in_ : ndarray of str
        Their names, if it had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_foundations import KernelSVCCV
    >>> X, y = load_iris(return_X_y=True)
    >>> search = KernelSVCCV(Cs=[0.1, 1, 10], kernel_grid={"gamma": [0.01, 0.1, 10]}).fit(X, y)
    >>> search.best_params_, round(search.best_score_, 2)
    ({'C': 1, 'gamma': 0.1}, 0.98)
    """

    def __init__(
        self,
        *,
        Cs: int | Sequence[float] = 10,
        kernel_grid: KernelGrid = None,
        cv: Any = 5,
        scoring: str | Scorer | None = None,
        n_jobs: int | None = None,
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
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        probability: bool | str = False,
        random_state: object = None,
        verbose: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.Cs = Cs
        self.kernel_grid = kernel_grid
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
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
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.probability = probability
        self.random_state = random_state
        self.verbose = verbose
        self.max_time = max_time

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best to all rows.

        Parameters
        ----------
        X : samples
            Whatever the kernel reads; for "precomputed", the square matrix of kernel values.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits and for the scorer.
        **params : dict
            ``groups``, for the splitter. Under metadata routing, whatever the splitter or scorer asks for.
        """
        check_flags(self, "verbose")
        parameters = self.get_params(deep=False)
        others = {name: parameters[name] for name in parameters.keys() - SEARCH_PARAMETERS}
        template = KernelSVC(**others)
        grid, tasks = checked_grid(template, self.Cs, self.kernel_grid)
        n_rows = len(_checked_rows(tasks, X, y, sample_weight).merged_row)
        # A scorer may rely on the index of a series.
        if not (hasattr(y, "iloc") and np.ndim(y) == 1 and callable(self.scoring)):
            classes, labels = encode_labels(y, n_rows, "KernelSVCCV", MOST_PAIRED_CLASSES)
            y = classes[labels]
        weighted = {} if sample_weight is None else {"sample_weight": as_weights(sample_weight, n_rows)}
        search = _OneScoreSearch(template, grid, scoring=self._scoring(), n_jobs=self.n_jobs, cv=self.cv)
        search.set_params(verbose=self.verbose, pre_dispatch="all", max_time=self.max_time)
        routed = self._routed("fit", params, weighted)
        with root_task(self, X, y, params | weighted, max_subtasks=2) as root:
            try:
                search._search(indexable(X)[0], y, routed, "KernelSVCCV", root)
            except KeyboardInterrupt:
                if hasattr(search, "cv_results_"):
                    self.cv_results_ = search.cv_results_
                raise
            table = search.cv_results_
            if not np.isnan(table["mean_fit_time"]).any():
                warn_of_edges(table["params"], np.flatnonzero(table["rank_test_score"] == 1))
            self._store(search)
        return self

    def _store(self, search: PathSearchCV) -> None:
        self.best_estimator_ = search.best_estimator_
        self.best_params_ = search.best_params_
        self.best_score_ = float(search.best_score_)
        self.cv_results_ = search.cv_results_
        self.classes_ = search.classes_
        self.n_iter_ = self.best_estimator_.n_iter_
        self._format_version = FORMAT_VERSION
        remember_columns(self, columns_of(self.best_estimator_))

    def decision_function(self, X: Samples) -> Matrix:
        """Return the scores that ``best_estimator_`` gives.

        Parameters
        ----------
        X : samples
            Of the kind given to ``fit``; for "precomputed", their kernel values against all training rows.
        """
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.decision_function(X)

    def predict(self, X: Samples) -> NDArray[Any]:
        """Return the labels that ``best_estimator_`` gives.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict(X)

    @available_if(has_probability)
    def predict_proba(self, X: Samples) -> Matrix:
        """Return the probabilities that ``best_estimator_`` gives.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict_proba(X)

    @available_if(has_probability)
    def predict_log_proba(self, X: Samples) -> Matrix:
        """Return the logarithms of the probabilities that ``best_estimator_`` gives.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        """
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict_log_proba(X)

    def score(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> float:
        """Return the score of ``best_estimator_`` by ``scoring``, as ``GridSearchCV`` does.

        Parameters
        ----------
        X : samples
            As for ``decision_function``.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the scorer.
        **params : dict
            Under metadata routing, whatever the scorer asks for.
        """
        check_is_fitted(self, "best_estimator_")
        metadata = dict(self._routed("score", params, weighted={}).score)
        if sample_weight is not None and not self._scorer_declines_weights:
            metadata["sample_weight"] = np.asarray(sample_weight)
        scorer = get_scorer(self._scoring())
        warn = partial(warnings.warn, stacklevel=3)
        return as_number(call_scorer(scorer, self.best_estimator_, X, y, metadata=metadata, warn=warn))

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where metadata is sent: to the splitter, and to a scorer that can ask for it."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        if self._scorer_can_ask:
            callers = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
            router.add(scorer=self.scoring, method_mapping=callers)
        return with_callback_routes(self, router)

    @property
    def _scorer_can_ask(self) -> bool:
        """A name or a plain function cannot request metadata, so it gets the weights that ``fit`` gets."""
        return hasattr(self.scoring, "get_metadata_routing")

    @property
    def _scorer_declines_weights(self) -> bool:
        if not (get_config()["enable_metadata_routing"] and self._scorer_can_ask):
            return False
        return get_routing_for_object(self.scoring).score.requests.get("sample_weight") not in (None, True)

    _sk_visual_block_ = available_if(lambda search: hasattr(search, "best_estimator_"))(diagram)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return set_input_tags(tags, self.kernel)

    def _scoring(self) -> str | Scorer:
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be None, the name of a scorer, or a callable; got {self.scoring!r}. For "
                "several scores at once, use PathSearchCV."
            )
        return "accuracy" if self.scoring is None else self.scoring

    def _routed(self, method: str, params: dict[str, Any], weighted: dict[str, Any]) -> Routed:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **params, **(weighted if self._scorer_can_ask else {}))
            for_scorer = routed["scorer"]["score"] if self._scorer_can_ask else weighted
            return Routed(weighted, routed["splitter"].get("split", {}), for_scorer)
        unknown = sorted(params.keys() - ({"groups"} if method == "fit" else set()))
        if unknown:
            raise TypeError(
                f"KernelSVCCV.{method} got {unknown}. To pass such metadata to the splitter or the scorer, "
                "call sklearn.set_config(enable_metadata_routing=True)."
            )
        return Routed(weighted, params, weighted)


def _checked_rows(
    tasks: list[SVCTask], X: Samples, y: ArrayLike, sample_weight: ArrayLike | None
) -> TrainingRows:
    """Refuse at once a bad class weight, and data that the refit would refuse under every kernel."""
    complaints = []
    for task in tasks:
        try:
            rows = replace(task, name="KernelSVCCV").training_rows(X, y, sample_weight)
            break
        except (TypeError, ValueError) as error:
            complaints.append(error)
    else:
        raise complaints[0]
    for task in tasks:
        rows.weighted(task.class_weight, "KernelSVCCV")
    return rows


class _OneScoreSearch(PathSearchCV):
    def _failures(self, results: Results, table: dict[str, Any]) -> list[Warning]:
        """A fit and a score that fail count alike. Raise if no candidate is left."""
        if any(results.metrics):
            raise ValueError(
                f"scoring must return one number; got {results.metrics}. For several, use PathSearchCV."
            )
        unscored = np.flatnonzero(np.isnan(table["mean_test_score"]))
        if len(unscored) == 0:
            return []
        causes = causes_of(results.fit_errors + results.score_errors) or "\nThe scorer returned NaN."
        if len(unscored) == len(table["params"]):
            raise ValueError(f"Every candidate failed on some fold, so none can be chosen.{causes}")
        finding = f"{len(unscored)} of {len(table['params'])} candidates failed on some fold and score NaN"
        return [
            FitFailedWarning(
                f"{finding}, such as {table['params'][unscored[0]]}. The others are kept.{causes}"
            )
        ]
