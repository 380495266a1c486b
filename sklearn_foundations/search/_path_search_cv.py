"""The search for any estimator or Pipeline."""

import copy
import time
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.labels import require_few_classes
from sklearn_foundations._inputs.missing import refuse_lazy, refuse_missing
from sklearn_foundations._inputs.parameters import check_count, check_flags
from sklearn_foundations._inputs.samples import count
from sklearn_foundations.search._data import SearchData, checked_splits, plain
from sklearn_foundations.search._delegation import best_attribute, delegated, diagram, require_refit
from sklearn_foundations.search._metadata import Metadata
from sklearn_foundations.search._plan import grid_size, require_few
from sklearn_foundations.search._results import Results
from sklearn_foundations.search._scoring import Scorer, Scoring, is_sklearns
from sklearn_foundations.search._search import started_search


class PathSearchCV(MetaEstimatorMixin, VersionedEstimator):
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
        candidates = self._candidates()
        refuse_lazy(X, "X")
        refuse_lazy(y, "y")
        X, y = indexable(X, y)
        self._check_targets(y)
        data, splits = self._search_data(X, y, params)
        with started_search(
            data, candidates, splits, bool(self.verbose), "PathSearchCV", bool(self.refit)
        ) as search:
            found = search.run(plain(self.n_jobs), self.pre_dispatch)
            cautions = self._failures(found)
            fitted = self._outcome(found)
            if self.refit:
                started = time.perf_counter()
                best = search.refit(fitted["best_index_"], X, y, data.fit_params.values)
                fitted["best_estimator_"] = best
                fitted["refit_time_"] = time.perf_counter() - started
                if hasattr(best, "feature_names_in_"):
                    fitted["feature_names_in_"] = best.feature_names_in_
        # If the data is at fault, the refit has said so by now, and more plainly than these would.
        for caution in cautions + _not_finite(fitted["cv_results_"]):
            warnings.warn(caution, stacklevel=2)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(fitted, n_splits_=len(splits), _format_version=FORMAT_VERSION)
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
        check_is_fitted(self)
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
        return router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), copy.deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags, tags.target_tags = (
            inner.estimator_type,
            inner.input_tags,
            inner.target_tags,
        )
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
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
        self._require_choice_among(list(self._named_scorers()))

    def _check_targets(self, y: Any) -> None:
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if is_classifier(self.estimator) and (labels := np.asarray(y)).dtype.kind == "f":
            # Stratified folds need every label.
            refuse_missing(labels, "y")
        learner = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        # A fold may have few enough classes, and only the refit would fail.
        if hasattr(learner, "_most_classes") and np.ndim(y) == 1:
            require_few_classes(set(np.asarray(y).tolist()), type(learner).__name__, learner._most_classes)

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

    def _scorer(self) -> Scorer:
        return check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")

    def _named_scorers(self) -> dict[str, Any]:
        """Return the metrics, if `scoring` lists them."""
        if isinstance(self.scoring, list | tuple | set):
            return {name: name for name in self.scoring}
        return dict(self.scoring) if isinstance(self.scoring, Mapping) else {}

    def _each_scorer(self) -> dict[str, Scorer]:
        return {name: check_scoring(self.estimator, one) for name, one in self._named_scorers().items()}

    def _require_choice_among(self, metrics: list[Any]) -> None:
        if metrics and self.refit and not (callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"For multi-metric scoring, the parameter refit must be one of {metrics}, a function of "
                f"cv_results_, or False; got {self.refit!r}."
            )

    def _search_data(
        self, X: Samples, y: Any, params: dict[str, Any]
    ) -> tuple[SearchData, list[tuple[Indices, Indices]]]:
        is_routed = get_config()["enable_metadata_routing"]
        if is_routed:
            routed = process_routing(self, "fit", **params)
            callees = ("estimator", "fit"), ("splitter", "split"), ("scorer", "score")
            for_fit, for_splitter, for_scorer = (
                dict(routed[name].get(method, {})) for name, method in callees
            )
        else:
            for_fit = dict(params)
            for_splitter = {"groups": for_fit.pop("groups", None)}
            weights = params.get("sample_weight")
            for_scorer = {} if weights is None else {"sample_weight": weights}
        splitter = check_cv(plain(self.cv), y, classifier=is_classifier(self.estimator))
        splits = checked_splits(splitter.split(X, y, **for_splitter), count(X))
        # A Pipeline's own score routes metadata to its steps.
        is_plain = not (
            is_routed and for_scorer and (self.scoring is None and isinstance(self.estimator, Pipeline))
        )
        scorers = self._named_scorers().values() or [self.scoring]
        only_predicts = is_plain and (self.scoring is None or all(map(is_sklearns, scorers)))
        is_accuracy = self.scoring in (None, "accuracy") and y is not None and not (is_routed and for_scorer)
        raises = self.error_score == "raise"
        metadata = Metadata(for_scorer, count(X))
        scoring = Scoring(
            self._scorer(), y, metadata, only_predicts, is_accuracy, self._each_scorer(), raises
        )
        sides = ("test", "train") if self.return_train_score else ("test",)
        return SearchData(self.estimator, X, y, Metadata(for_fit, count(X)), scoring, sides, raises), splits

    def _failures(self, found: Results) -> list[Warning]:
        """Return a warning for each kind of failure, or raise if no fit is left."""
        n_fits, errors, cautions = len(found.rows) * len(found.rows[0]), found.fit_errors, list[Warning]()
        way_out = " To see where, pass error_score='raise'."
        if len(errors) == n_fits:
            raise AllFitsFailedError(f"All the {n_fits} fits failed.{way_out}{found.causes(errors)}")
        if errors:
            finding = f"{len(errors)} fits failed out of a total of {n_fits}, and score {self.error_score}."
            cautions.append(FitFailedWarning(finding + way_out + found.causes(errors)))
        if errors := found.score_errors:
            finding = f"Scoring failed {len(errors)} times, and gave {self.error_score}."
            cautions.append(UserWarning(finding + way_out + found.causes(errors)))
        return cautions

    def _outcome(self, found: Results) -> dict[str, Any]:
        """Return the fitted attributes that need no refit."""
        named = self._each_scorer()
        metrics: list[Any] = list(named) or found.metrics or [None]
        if is_several := metrics != [None]:
            self._require_choice_among(metrics)
        table = found.table(np.nan if isinstance(self.error_score, str) else self.error_score, metrics)
        fitted = {"cv_results_": table, "multimetric_": is_several, "scorer_": named or self._scorer()}
        if callable(self.refit):
            if not isinstance(best := self.refit(table), Integral):
                raise TypeError(f"refit must return best_index_, an integer; got {best!r}.")
            if not 0 <= best < len(found.candidates):
                raise IndexError(f"refit returned {best}, so best_index_ is out of range.")
        elif self.refit or not is_several:
            name = f"test_{self.refit if is_several else 'score'}"
            fitted["best_score_"] = table[f"mean_{name}"][best := table[f"rank_{name}"].argmin()]
        else:
            return fitted
        return fitted | {"best_index_": best, "best_params_": found.candidates[best]}


def _not_finite(table: dict[str, Any]) -> list[Warning]:
    return [
        UserWarning(
            f"One or more of the {name.split('_')[1]} scores are non-finite: {name} of {n_bad} candidates."
        )
        for name, means in table.items()
        if name.startswith(("mean_test_", "mean_train_")) and (n_bad := np.count_nonzero(~np.isfinite(means)))
    ]


class AllFitsFailedError(ValueError, TypeError):
    """``GridSearchCV`` raises the first; a program that catches what the estimator raises may need either."""
