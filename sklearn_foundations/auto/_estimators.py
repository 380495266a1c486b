"""AutoSVC and AutoSVR."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.callbacks import CallbackSupport
from sklearn_foundations._core.deadlines import Deadline, OutOfTime
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.persistence import FORMAT_VERSION, VersionedEstimator
from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.types import Matrix, Table, Vector
from sklearn_foundations._inputs.columns import checked_like_training, describe_columns, remember_columns
from sklearn_foundations._inputs.labels import as_single_target, encode_labels, require_two_classes
from sklearn_foundations._inputs.missing import refuse_lazy
from sklearn_foundations._inputs.monitoring import max_time_until, monitored
from sklearn_foundations._inputs.parameters import check_share
from sklearn_foundations.auto._folds import splits_of, with_every_class, within
from sklearn_foundations.auto._intervals import calibrate, half_widths
from sklearn_foundations.auto._reader import TableReader
from sklearn_foundations.auto._targets import Classes, RealTargets, svm_within
from sklearn_foundations.auto._tuning import IMPORTANCE_ROWS, Tuning, importances_of

MOST_TUNING_ROWS = 4000
#: The folds whose errors give the intervals, unless `cv` is a splitter. Their models are near the last one.
INTERVAL_FOLDS = 6
TOL = 1e-3
GREATEST_SIZE = 1e150
#: Of ``max_time``; and of what is then left.
TUNING_SHARE = 0.4
LAST_FIT_SHARE = 0.85
#: With less time left, the importances are those of fewer rows.
AMPLE_SECONDS = 5.0
FEW_IMPORTANCE_ROWS = 50


@dataclass(frozen=True)
class _Choices:
    """The fitted steps, what they make of all rows, and the SVM that is still to be fitted."""

    steps: list[tuple[str, Any]]
    features: Table
    model: Any
    attributes: dict[str, Any]
    is_cut_short: bool


class AutoSVM(CallbackSupport, VersionedEstimator):
    cv: Any
    random_state: Any
    verbose: bool
    pipeline_: Pipeline

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.categorical = True
        return tags

    def _checked(self, X: Any) -> Any:
        """A frame stays as it is, and so does any other table that is not all numbers."""
        refuse_lazy(X, "X")
        if hasattr(X, "columns") and min(X.shape) > 0:
            return X
        table = X if issparse(X) else np.asarray(X)
        if table.dtype.kind in "OSUMm" and table.ndim == 2 and table.size:
            return table if table.dtype.kind in "Mm" else np.asarray(X, dtype=object)
        finite = True if issparse(X) else "allow-nan"
        return check_array(
            table, accept_sparse="csr", dtype=np.float64, ensure_all_finite=finite, estimator=self
        )

    def _choose(
        self, X: Any, targets: Classes | RealTargets, groups: Any, rng: Any, monitor: Monitor
    ) -> _Choices:
        y = targets.y
        if len(y) < 2:
            raise ValueError(f"{type(self).__name__} needs more than 1 sample to compare its candidates.")
        steps = []
        table = X
        is_code = np.zeros(X.shape[1], dtype=bool)
        if hasattr(X, "columns") or X.dtype != np.float64:
            reader = TableReader().set_output(transform="default").fit(X)
            steps.append(("read", reader))
            table = reader.transform(X)
            is_code = (np.array(reader.kinds_) == "category")[reader.column_of_feature_]
        if (abs(table) > GREATEST_SIZE).sum():
            raise ValueError(f"X has values past {GREATEST_SIZE:g}, whose squares overflow. Scale them down.")
        sample = with_every_class(np.sort(rng.permutation(len(y))[:MOST_TUNING_ROWS]), y)
        splits = within(splits_of(self.cv, table, y, groups, rng), sample, y)

        def on_candidate() -> None:
            advance()
            monitor.report(None)
            if monitor.is_halted:
                raise OutOfTime

        with progress_bar(self.verbose, "Candidates") as advance:
            tuning = Tuning(table, is_code, targets, splits, sample, on_candidate)
            best = tuning.best(monitor.deadline.share(TUNING_SHARE))
        encoder, kernel = tuning.parts(best)
        model = targets.model(kernel, best.parameters, TOL)
        least = tuning.known_loss(best)
        results = {
            "params": [candidate.parameters for candidate, _ in tuning.tried],
            "relative_loss": np.array([loss for _, loss in tuning.tried]) / (least or 1.0),
        }
        attributes = {"best_params_": best.parameters, "cv_results_": results}
        return _Choices(
            [*steps, ("encode", encoder)],
            encoder.transform(table),
            model,
            attributes,
            not (tuning.is_finished or monitor.is_halted),
        )

    def _store(self, X: Any, table: Any, choices: _Choices, deadline: Deadline, **others: Any) -> None:
        """Replace the whole fitted state at once, so that a fit that fails changes nothing."""
        # The limit was for this fit alone, and must not pass to a clone of the pipeline.
        for name in ("regressor", "regressor_"):
            getattr(choices.model, name, choices.model).set_params(max_time=None)
        pipeline = Pipeline([*choices.steps, ("svm", choices.model)])
        n_rows = IMPORTANCE_ROWS if deadline.seconds_left > AMPLE_SECONDS else FEW_IMPORTANCE_ROWS
        every = slice(None, None, table.shape[0] // n_rows + 1)
        importances = importances_of(pipeline, getattr(table, "iloc", table)[every])
        remember_columns(self, describe_columns(X if hasattr(X, "columns") else table, table))
        self.__dict__.update(
            choices.attributes | others, pipeline_=pipeline, feature_importances_=importances
        )
        self.certificate_ = svm_within(choices.model).certificate_
        self._format_version = FORMAT_VERSION
        if choices.is_cut_short or (deadline.is_set and not self.certificate_.converged):
            warnings.warn(
                f"{type(self).__name__} ran out of its share of max_time for comparing candidates, or for "
                "the last fit. It keeps the best model so far. Raise max_time for a better one.",
                ConvergenceWarning,
                stacklevel=3,
            )

    @contextmanager
    def _fitting(self, X: Any, y: Any) -> Iterator[Monitor]:
        with monitored(self, X, y, {}, has_bar=False) as monitor, ExitStack() as settings:
            settings.enter_context(config_context(transform_output="default"))
            if monitor.deadline.is_set:
                # The advice of the SVMs within is not for this estimator, which warns for them.
                settings.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", "KernelSV.* ran out of max_time")
            yield monitor

    def _features(self, X: Any) -> Table:
        check_is_fitted(self)
        features = checked_like_training(self, X, self._checked)
        if "read" not in self.pipeline_.named_steps and hasattr(features, "columns"):
            features = np.asarray(features, dtype=np.float64)
        if issparse(features) and not issparse(svm_within(self.pipeline_[-1]).support_vectors_):
            features = features.toarray()
        with config_context(transform_output="default"):
            return self.pipeline_[:-1].transform(features)


class AutoSVC(ClassifierMixin, AutoSVM):
    """A classifier for a table as it comes, which chooses its own encoding, kernel, γ for each feature and C.

    Parameters
    ----------
    cv : int or splitter, default=3
        The folds on which candidates are compared.
    max_time : float or None, default=None
        The seconds for the whole fit. At most 40% of them go to comparing candidates. See :doc:`/large`.
    random_state : int, RandomState or None, default=0
        Draws the folds, and the sample of a large table.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    pipeline_ : Pipeline
        The fitted steps and the SVM.
    certificate_ : Certificate
        That of the SVM, on all rows.
    feature_importances_ : ndarray of shape (n_features_in_,)
        For each of X's columns, as by ``inspection.feature_importances``.
    best_params_ : dict
        The choices. "gamma" is in units of one over the mean distance between two rows.
    cv_results_ : dict
        Each candidate's ``params``, and its ``relative_loss``: the held-out loss over that of the chosen one.
        The losses themselves are not given, because choosing by them flatters them.
    classes_ : ndarray of shape (n_classes,)
        The labels.

    Examples
    --------
    >>> from sklearn_foundations import AutoSVC
    >>> X = [[size, colour] for size in range(20) for colour in ("red", "blue")]
    >>> model = AutoSVC().fit(X, [size > 9 and colour == "red" for size, colour in X])
    >>> model.predict([[17, "red"], [17, "blue"], [None, "blue"]]).tolist()
    [True, False, False]
    """

    def __init__(
        self, *, cv: Any = 3, max_time: float | None = None, random_state: Any = 0, verbose: bool = False
    ) -> None:
        self.cv = cv
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Make the choices on at most 4,000 rows, and then fit all of them.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Numbers, text, categories, booleans and dates. Cells may be missing.
        y : array-like of shape (n_samples,)
            The labels.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group stay in one fold.
        """
        table = self._checked(X)
        classes, labels = encode_labels(y, table.shape[0], "AutoSVC")
        require_two_classes(classes, np.bincount(labels).astype(np.float64), "AutoSVC")
        rng = check_random_state(self.random_state)
        with self._fitting(X, y) as monitor:
            choices = self._choose(table, Classes(labels), groups, rng, monitor)
            seed = rng.randint(2**31 - 1)
            choices.model.set_params(
                probability=True, decision_function_shape="ovr", random_state=seed, verbose=self.verbose
            )
            choices.model.set_params(max_time=max_time_until(monitor.deadline.share(LAST_FIT_SHARE)))
            choices.model.fit(choices.features, classes[labels])
            self._store(X, table, choices, monitor.deadline, classes_=classes)
        return self

    def predict_proba(self, X: Any) -> Matrix:
        """Return the probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            With the columns given to ``fit``.
        """
        features = self._features(X)
        return self.pipeline_[-1].predict_proba(features)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            With the columns given to ``fit``.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class AutoSVR(RegressorMixin, AutoSVM):
    """A regressor for a table as it comes. It chooses as :class:`AutoSVC` does, and also ε and y's scale.

    Parameters
    ----------
    cv : int or splitter, default=3
        The folds on which candidates are compared.
    max_time : float or None, default=None
        The seconds for the whole fit. At most 40% of them go to comparing candidates. See :doc:`/large`.
    random_state : int, RandomState or None, default=0
        Draws the folds, and the sample of a large table.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    pipeline_ : Pipeline
        The fitted steps and the SVM.
    certificate_ : Certificate
        That of the SVM, on all rows.
    feature_importances_ : ndarray of shape (n_features_in_,)
        For each of X's columns, as by ``inspection.feature_importances``.
    best_params_ : dict
        The choices. "gamma" is in units of one over the mean distance between two rows.
    cv_results_ : dict
        Each candidate's ``params``, and its ``relative_loss``: the held-out loss over that of the chosen one.
        The losses themselves are not given, because choosing by them flatters them.

    Examples
    --------
    >>> from sklearn_foundations import AutoSVR
    >>> X = [[size, colour] for size in range(20) for colour in ("red", "blue")]
    >>> model = AutoSVR().fit(X, [1000 * size + 5000 * (colour == "red") for size, colour in X])
    >>> model.predict([[10, "red"]]).round(-3)
    array([15000.])
    """

    def __init__(
        self, *, cv: Any = 3, max_time: float | None = None, random_state: Any = 0, verbose: bool = False
    ) -> None:
        self.cv = cv
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Make the choices on at most 4,000 rows, and then fit all of them.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            Numbers, text, categories, booleans and dates. Cells may be missing.
        y : array-like of shape (n_samples,)
            The targets, in any units.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group stay in one fold.
        """
        table = self._checked(X)
        targets = as_single_target(y, table.shape[0], "AutoSVR")
        rng = check_random_state(self.random_state)
        with self._fitting(X, y) as monitor:
            choices = self._choose(table, RealTargets(targets), groups, rng, monitor)
            # The fits behind the intervals get as long as this one, so that their errors are alike.
            max_time = max_time_until(monitor.deadline.share(0.5 * LAST_FIT_SHARE))
            model = choices.model.set_params(regressor__verbose=self.verbose, regressor__max_time=max_time)
            model.fit(choices.features, targets)
            cv = INTERVAL_FOLDS if isinstance(self.cv, Integral) else self.cv
            splits = splits_of(cv, choices.features, targets, groups, rng)
            spread, ratios = calibrate(model, choices.features, targets, splits, rng, monitor.deadline)
            self._store(X, table, choices, monitor.deadline, _spread=spread, _ratios=ratios)
        return self

    def predict(self, X: Any) -> Vector:
        """Return the prediction, in the units of y.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            With the columns given to ``fit``.
        """
        features = self._features(X)
        return self.pipeline_[-1].predict(features)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Matrix:
        """Return each row's lower and upper bound. They lie farther apart where the errors were greater.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix of shape (n_samples, n_features)
            With the columns given to ``fit``.
        coverage : float, default=0.9
            The share of new rows whose target should lie between the bounds.
        """
        check_share(coverage, "coverage")
        features = self._features(X)
        model = self.pipeline_[-1]
        middles = model.regressor_.predict(features)
        widths = half_widths(self._spread, self._ratios, features, coverage)
        bounds = np.column_stack([middles - widths, middles + widths])
        return np.asarray(model.transformer_.inverse_transform(bounds.reshape(-1, 1))).reshape(-1, 2)
