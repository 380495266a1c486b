"""The search for any estimator or Pipeline."""

import copy
import math
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.callbacks import CallbackSupport, CallbackTask, root_task, with_callback_routes
from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.types import Mask, Samples
from sklearn_foundations._inputs.labels import require_few_classes
from sklearn_foundations._inputs.missing import refuse_lazy, refuse_missing
from sklearn_foundations._inputs.monitoring import deadline_of
from sklearn_foundations._inputs.parameters import check_count, check_flags
from sklearn_foundations._inputs.samples import count
from sklearn_foundations.search._callbacks import Evaluations
from sklearn_foundations.search._data import SearchData
from sklearn_foundations.search._delegation import best_attribute, delegated, diagram, require_refit
from sklearn_foundations.search._dispatch import dispatch
from sklearn_foundations.search._folds import Fold
from sklearn_foundations.search._job import Job
from sklearn_foundations.search._kernel_paths import refit
from sklearn_foundations.search._metadata import Metadata, Params, Routed
from sklearn_foundations.search._paths import paths_of
from sklearn_foundations.search._results import Results, causes_of
from sklearn_foundations.search._rounds import rounds_of
from sklearn_foundations.search._scoring import Scorer, Scoring, listed_metrics
from sklearn_foundations.search._shared_gram import GramStore
from sklearn_foundations.search._target_transform import unwrapped

MAX_CANDIDATES = 10**6
#: Not every fit sets these.
OPTIONAL_ATTRIBUTES = "best_estimator_ best_index_ best_params_ best_score_ feature_names_in_ refit_time_"


class PathSearchCV(MetaEstimatorMixin, CallbackSupport, VersionedEstimator):
    """``GridSearchCV``, with the work that candidates have in common done once.

    Each distinct preprocessing of a Pipeline is fitted once a fold, on its training rows. This package's
    SVMs and logistic regression start each fit from a neighbour's, along C, ν and ε, and the kernel SVMs
    share their kernel values. Any other estimator is fitted plainly.

    Parameters
    ----------
    estimator : estimator
        Any estimator or Pipeline.
    param_grid : dict or list of dict
        Lists of values, under names that ``estimator.set_params`` takes. With ``n_iter``, distributions too.
    scoring : str, callable, list, tuple, dict or None, default=None
        One metric or several, as in ``GridSearchCV``; by default, the estimator's ``score``.
    n_jobs : int or None, default=None
        How many joblib workers share the search. This package's learners use every core without it.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate to all rows. Among several metrics, the name of the one that
        decides; or a function from ``cv_results_`` to ``best_index_``.
    cv : int, splitter, iterable of (train, test) or None, default=None
        The folds; by default five, which for a classifier are stratified.
    verbose : int, default=0
        Whether to show one progress bar for the whole search.
    pre_dispatch : int or str, default="2*n_jobs"
        How many jobs are handed to the workers in advance.
    error_score : float or "raise", default=np.nan
        The score of a fit or a scorer that fails.
    return_train_score : bool, default=False
        Whether to score the training rows too.
    n_iter : int or None, default=None
        How many candidates to draw, as ``RandomizedSearchCV`` does. None takes the whole grid.
    random_state : int, RandomState or None, default=None
        Seeds that draw.
    max_time : float or None, default=None
        The seconds after which the search warns, gives its unfinished candidates NaN, and refits the best.
        It finishes at least one, and the refit comes on top. See :doc:`/large`.

    Attributes
    ----------
    cv_results_ : dict
        The columns of ``GridSearchCV``, in its order. Shared work's time is divided among its candidates.
    best_estimator_ : estimator
        The best candidate, fitted to all rows. It needs ``refit``.
    best_score_ : float
        Its mean score, unless ``refit`` is a function.
    best_params_ : dict
        Its parameters. Among several metrics, these three need ``refit`` to say which decides.
    best_index_ : int
        Its row in ``cv_results_``.
    scorer_ : callable or dict
        The scorer, or one for each metric.
    multimetric_ : bool
        Whether there are several metrics.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds of the last fit.
    feature_names_in_ : ndarray of str
        Those of ``best_estimator_``, if it has any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn_foundations import KernelSVC, PathSearchCV
    >>> pipeline = Pipeline([("scale", StandardScaler()), ("svm", KernelSVC())])
    >>> search = PathSearchCV(pipeline, {"svm__C": [0.1, 1, 10], "svm__gamma": [0.01, 0.1]})
    >>> search.fit(*load_wine(return_X_y=True)).best_params_
    {'svm__C': 10, 'svm__gamma': 0.1}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        n_iter: int | None = None,
        random_state: Any = None,
        max_time: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.n_iter = n_iter
        self.random_state = random_state
        self.max_time = max_time

    def fit(self, X: Samples, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best to all rows.

        Parameters
        ----------
        X : samples
            Whatever the estimator takes.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The targets.
        **params : dict
            ``groups`` for the splitter, and the rest for the estimator's ``fit``; ``sample_weight`` for the
            scorer too. Under metadata routing, whatever those ask for.
        """
        self._check_parameters()
        refuse_lazy(X, "X")
        refuse_lazy(y, "y")
        X, y = indexable(X, y)
        self._check_targets(y)
        routed = self._routed(params)
        with root_task(self, X, y, params, max_subtasks=1 + bool(self.refit)) as root:
            self._search(X, y, routed, "PathSearchCV", root)
        return self

    predict = delegated("predict")
    predict_proba = delegated("predict_proba")
    predict_log_proba = delegated("predict_log_proba")
    decision_function = delegated("decision_function")
    score_samples = delegated("score_samples")
    transform = delegated("transform")
    inverse_transform = delegated("inverse_transform")
    _sk_visual_block_ = diagram

    def score(self, X: Samples, y: Any = None, **params: Any) -> float:
        """Return the score of ``best_estimator_`` by ``scoring``; of several, by that which ``refit`` names.

        Parameters
        ----------
        X : samples
            Whatever the estimator takes.
        y : array-like, default=None
            The true targets.
        **params : dict
            Under metadata routing, whatever the scorer asks for.
        """
        require_refit(self, "score")
        check_is_fitted(self, "best_estimator_")
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params)["scorer"]["score"]
        elif params:
            raise ValueError(
                f"PathSearchCV.score got {sorted(params)}. To pass metadata to the scorer, call "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError(
                "refit names none of the metrics, so there is no one score. Call one of scorer_."
            )
        if isinstance(self.scorer_, dict):
            return self.scorer_[self.refit](self.best_estimator_, X, y, **params)
        score = self.scorer_(self.best_estimator_, X, y, **params)
        return score[self.refit] if self.multimetric_ else score

    @property
    def classes_(self) -> Any:
        """The labels of ``best_estimator_``."""
        best_attribute(self, "classes_")
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``best_estimator_`` saw."""
        return self.best_estimator_.n_features_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where metadata is sent: to the estimator, the scorer and the splitter."""
        router = MetadataRouter(owner=type(self).__name__)
        router.add(estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
        callers = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        router.add(scorer=self._scorer(), method_mapping=callers)
        router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        return with_callback_routes(self, router)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = copy.deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.input_tags = inner.input_tags
        tags.target_tags = inner.target_tags
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        tags.transformer_tags = inner.transformer_tags
        return tags

    def _check_parameters(self) -> None:
        if not hasattr(self.estimator, "fit"):
            raise ValueError(f"estimator must have a method fit; got {self.estimator!r}.")
        check_flags(self, "verbose", "return_train_score")
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise ValueError(f"refit must be True, False, a metric's name or a function; got {self.refit!r}.")
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise ValueError(f"error_score must be a number or 'raise'; got {self.error_score!r}.")
        if self.n_iter is not None:
            check_count(self.n_iter, "n_iter", least=1)
        self._scorer()
        self._require_choice_among(list(listed_metrics(self.scoring)))

    def _check_targets(self, y: Any) -> None:
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if is_classifier(self.estimator) and np.asarray(y).dtype.kind == "f":
            # Stratified folds need every label.
            refuse_missing(np.asarray(y), "y")
        learner = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        # A fold may have few enough classes, and only the refit would fail.
        if hasattr(learner, "_most_classes") and np.ndim(y) == 1:
            require_few_classes(set(np.asarray(y).tolist()), type(learner).__name__, learner._most_classes)

    def _scorer(self) -> Scorer:
        return check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")

    def _require_choice_among(self, metrics: list[Any]) -> None:
        if metrics and self.refit and not (callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"For multi-metric scoring, the parameter refit must be one of {metrics}, a function of "
                f"cv_results_, or False; got {self.refit!r}."
            )

    def _routed(self, params: dict[str, Any]) -> Routed:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return Routed(routed["estimator"]["fit"], routed["splitter"]["split"], routed["scorer"]["score"])
        for_fit = {name: value for name, value in params.items() if name != "groups"}
        for_scorer = {} if params.get("sample_weight") is None else {"sample_weight": params["sample_weight"]}
        return Routed(for_fit, {"groups": params.get("groups")}, for_scorer)

    def _search(self, X: Samples, y: Any, routed: Routed, title: str, root: CallbackTask | None) -> None:
        """Do the work of `fit`, on checked data. `title` is the progress bar's."""
        deadline = deadline_of(self)
        candidates = self._candidates()
        folds = self._folds(X, y, routed)
        sides = ("test", "train") if self.return_train_score else ("test",)
        raises = self.error_score == "raise"
        scoring = Scoring(self.estimator, self.scoring, y, Metadata(routed.score, count(X)), raises)
        given = SearchData(self.estimator, X, y, Metadata(routed.fit, count(X)), scoring, sides)
        data, whole = _work(given, candidates, folds)
        data.evaluations = Evaluations(root, count(X), len(candidates), len(folds)) if root else None
        options = {"n_jobs": _plain(self.n_jobs), "pre_dispatch": self.pre_dispatch}
        store = GramStore()
        results = Results()

        def summary() -> tuple[Mask, list[Any], dict[str, Any]]:
            is_finished = results.finished(len(candidates), len(folds))
            metrics: list[Any] = list(scoring.metrics) or results.metrics or [None]
            error_score = np.nan if raises else float(self.error_score)
            return is_finished, metrics, results.table(candidates, is_finished, sides, metrics, error_score)

        n_fits = len(candidates) * len(folds) + bool(self.refit)
        with progress_bar(bool(self.verbose), title, n_fits) as advance:
            try:
                with data.evaluations.task.around(None) if data.evaluations else nullcontext():
                    for job, end in rounds_of(whole, deadline, results):
                        data.deadline = end
                        dispatch(data, job, options, advance, store, results)
                for caution in results.cautions:
                    warnings.warn(caution, stacklevel=3)
                is_finished, metrics, table = summary()
                cautions = self._cautions(results, table, is_finished)
                fitted = self._choice(table, metrics)
                if self.refit:
                    fitted |= _refitted(given, fitted["best_params_"], store, advance, root)
            except KeyboardInterrupt:
                for some in data.results_so_far:
                    results.add(some)
                is_finished, _, table = summary()
                if is_finished.any():
                    self.cv_results_ = table
                    # An earlier model stays, but its row is not in this table.
                    self.__dict__.pop("best_index_", None)
                raise
        # If the data is at fault, the refit has said so by now, and more plainly than these would.
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)
        for name in OPTIONAL_ATTRIBUTES.split():
            if name in fitted:
                setattr(self, name, fitted[name])
            elif hasattr(self, name):
                delattr(self, name)
        self.cv_results_ = table
        self.n_splits_ = len(folds)
        self.multimetric_ = metrics != [None]
        self.scorer_: Any = scoring.metrics or scoring.scorer
        self._format_version = FORMAT_VERSION

    def _cautions(self, results: Results, table: dict[str, Any], is_finished: Mask) -> list[Warning]:
        rows = np.flatnonzero(is_finished.all(axis=1))
        means = {name: column[rows] for name, column in table.items() if name.startswith("mean_")}
        cautions = self._failures(results, means | {"params": [table["params"][row] for row in rows]})
        if is_finished.all():
            return cautions
        message = (
            f"The search ran out of max_time after {len(rows):,} of {len(is_finished):,} candidates. The "
            "others score NaN. Raise max_time, or try fewer candidates."
        )
        return [*cautions, ConvergenceWarning(message)]

    def _candidates(self) -> list[dict[str, Any]]:
        if self.n_iter is not None:
            require_few(int(self.n_iter))
            return list(ParameterSampler(self.param_grid, int(self.n_iter), random_state=self.random_state))
        grid = ParameterGrid(self.param_grid)
        if len(grid.param_grid) == 0:
            raise ValueError(
                "param_grid is an empty list, so there is no candidate. To fit just one, pass {}."
            )
        require_few(grid_size(grid))
        return list(grid)

    def _folds(self, X: Samples, y: Any, routed: Routed) -> list[Fold]:
        splitter = check_cv(_plain(self.cv), y, classifier=is_classifier(self.estimator))
        # A splitter may give masks, lists or negative positions.
        rows = np.arange(count(X))
        splits = splitter.split(X, y, **routed.split)
        folds = [Fold(index, rows[train], rows[test]) for index, (train, test) in enumerate(splits)]
        if not folds:
            raise ValueError("cv must give at least one split. Is it a spent iterator?")
        return folds

    def _failures(self, results: Results, table: dict[str, Any]) -> list[Warning]:
        """Return a warning for each kind of failure, or raise if no fit is left."""
        n_fits = len(results.by_fit)
        n_failed = len(results.fit_errors)
        way_out = " To see where, pass error_score='raise'."
        if n_failed == n_fits:
            raise AllFitsFailedError(f"All the {n_fits} fits failed.{way_out}{causes_of(results.fit_errors)}")
        cautions: list[Warning] = []
        if n_failed:
            finding = f"{n_failed} fits failed out of a total of {n_fits}, and score {self.error_score}."
            cautions.append(FitFailedWarning(finding + way_out + causes_of(results.fit_errors)))
        if results.score_errors:
            finding = f"Scoring failed {len(results.score_errors)} times, and gave {self.error_score}."
            cautions.append(UserWarning(finding + way_out + causes_of(results.score_errors)))
        for name, means in table.items():
            if name.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
                finding = f"One or more of the {name.split('_')[1]} scores are non-finite"
                cautions.append(
                    UserWarning(f"{finding}: {name} of {np.sum(~np.isfinite(means))} candidates.")
                )
        return cautions

    def _choice(self, table: dict[str, Any], metrics: list[Any]) -> dict[str, Any]:
        """Return the attributes of the best candidate, or none if nothing says which metric decides."""
        is_several = metrics != [None]
        if is_several:
            self._require_choice_among(metrics)
        if is_several and not self.refit:
            return {}
        fitted = {}
        if callable(self.refit):
            best = self.refit(table)
            if not isinstance(best, Integral):
                raise TypeError(f"refit must return best_index_, an integer; got {best!r}.")
            if not 0 <= best < len(table["params"]):
                raise IndexError(f"refit returned {best}, so best_index_ is out of range.")
        else:
            name = f"test_{self.refit if is_several else 'score'}"
            best = table[f"rank_{name}"].argmin()
            fitted["best_score_"] = table[f"mean_{name}"][best]
        return fitted | {"best_index_": best, "best_params_": table["params"][best]}


def _work(data: SearchData, candidates: list[dict[str, Any]], folds: list[Fold]) -> tuple[SearchData, Job]:
    """Look through a transform of the targets, if the scorer and the fits cannot tell."""
    metadata = data.fit_params.values
    inner = unwrapped(data.estimator, candidates) if data.scoring.only_predicts and not metadata else None
    if inner:
        # If the transform fails, each plain fit will say so.
        with suppress(Exception):
            folds = [replace(fold, transform=inner.fitted_to(data.targets(fold.train))) for fold in folds]
            data = replace(data, estimator=inner.estimator)
            candidates = inner.candidates
    return data, Job(paths_of(data.estimator, candidates, metadata), folds)


def _refitted(
    data: SearchData,
    params: Params,
    store: GramStore,
    advance: Callable[..., object],
    root: CallbackTask | None,
) -> dict[str, Any]:
    started = time.perf_counter()
    best = data.model(params)
    with root.subtask("refit-with-best-params").around(best) if root else nullcontext():
        refit(best, data.X, data.y, data.fit_params.values, store)
    fitted = {"best_estimator_": best, "refit_time_": time.perf_counter() - started}
    if hasattr(best, "feature_names_in_"):
        fitted["feature_names_in_"] = best.feature_names_in_
    methods = getattr(getattr(best, "certificate_", None), "_methods", ())
    advance()
    advance(note="; ".join(methods) or "refitted")
    return fitted


def require_few(n_candidates: int) -> None:
    if n_candidates > MAX_CANDIDATES:
        raise ValueError(
            f"The grid has {n_candidates:,} candidates; the limit is {MAX_CANDIDATES:,}. Use a coarser grid, "
            "or draw some of them with PathSearchCV's n_iter."
        )


def grid_size(grid: ParameterGrid) -> int:
    """Unlike `len`, this cannot overflow."""
    return sum(math.prod(map(len, part.values())) for part in grid.param_grid)


def _plain(value: Any) -> Any:
    """NumPy's small integers overflow in the arithmetic of joblib and of the splitters."""
    return value.item() if isinstance(value, np.generic) else value


class AllFitsFailedError(ValueError, TypeError):
    """``GridSearchCV`` raises the first; a program that catches what the estimator raises may need either."""
