"""Metadata reaches a search's fits and scorers as it does in GridSearchCV."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from sklearn_foundations import KernelSVC, KernelSVCCV, PathSearchCV
from tests.oracles import blobs
from tests.search.test_path_search_cv import both

X, y = blobs(0, n=150, d=4)
WEIGHTS = np.arange(150) % 3
CS = [1e-3, 1, 30]


class Validated(RegressorMixin, BaseEstimator):
    """Its score shows which validation rows it got, and in what units."""

    def fit(self, X, y, X_val=None, y_val=None):
        self.total_ = np.sum(X_val) + np.abs(y_val).sum()
        return self

    def score(self, X, y):
        return self.total_


def scaled(learner, **settings):
    return Pipeline([("s", StandardScaler()), ("h", learner)], **settings)


@pytest.mark.parametrize("n_rows", [40, 150], ids=["short", "as long as X"])
@pytest.mark.parametrize("way", ["bare", "prefixed", "routed", "aliased", "aliased, bare"])
def test_validation_rows_reach_the_learner_as_in_a_grid_search(way, n_rows):
    name = "held_out" if "aliased" in way else "X_val"
    metadata = {name: 100 + 50 * X[:n_rows], "y_val": y[:n_rows]}
    with config_context(enable_metadata_routing=way not in ("bare", "prefixed")):
        model = Validated()
        if way == "prefixed":
            model = scaled(model)
            metadata = {f"h__{name}": value for name, value in metadata.items()}
        elif way != "bare":
            model.set_fit_request(X_val=name, y_val=True)
            model = model if "bare" in way else scaled(model, transform_input=["X_val"])
        scoring = lambda model, X, y: (model[-1] if hasattr(model, "steps") else model).total_  # noqa: E731
        both(model, {}, 100 + 50 * X, y, metadata=metadata, scoring=scoring, error_score="raise", atol=0)


@pytest.mark.skipif(not has_fit_parameter(HistGradientBoostingClassifier, "X_val"), reason="takes no X_val")
def test_boosting_stops_early_on_scaled_validation_rows():
    rows = 100 + 50 * X
    booster = HistGradientBoostingClassifier(early_stopping=True, max_iter=30, random_state=0)
    with config_context(enable_metadata_routing=True):
        pipeline = scaled(booster.set_fit_request(X_val="held_out", y_val=True), transform_input=["X_val"])
        metadata = {"held_out": rows[100:], "y_val": y[100:]}
        both(pipeline, {}, rows[:100], y[:100], metadata=metadata, scoring="neg_log_loss", cv=2, atol=0)


def test_a_scorers_metadata_is_cut_as_in_a_grid_search():
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(lambda y, predicted, y_val: len(y_val)).set_score_request(y_val=True)
        _, peer = both(KernelSVC(), {"C": [1]}, X, y, metadata={"y_val": y}, scoring=scorer)
        assert KernelSVCCV(Cs=[1], scoring=scorer).fit(X, y, y_val=y).best_score_ == peer.best_score_


def weighted_accuracies():
    """The weights count as repeats."""
    repeats = np.repeat(np.arange(150), WEIGHTS)
    splits = [[np.flatnonzero(np.isin(repeats, side)) for side in split] for split in KFold(3).split(X)]
    peer = GridSearchCV(KernelSVC(tol=1e-8), {"C": CS}, cv=splits).fit(X[repeats], y[repeats])
    return peer.cv_results_["mean_test_score"]


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("failing", ["neg_mean_gamma_deviance", "neg_log_loss"])
def test_with_weights_a_metric_that_fails_leaves_the_others(failing):
    search = PathSearchCV(
        KernelSVC(tol=1e-8), {"C": CS}, scoring=["accuracy", failing], refit="accuracy", cv=KFold(3)
    )
    with pytest.warns(UserWarning, match="Scoring failed 9 times"):
        search.fit(X, y, sample_weight=WEIGHTS)
    expected = weighted_accuracies()
    assert_allclose(search.cv_results_["mean_test_accuracy"], expected)
    assert np.isnan(search.cv_results_[f"mean_test_{failing}"]).all()
    assert search.best_index_ == expected.argmax() != 0
    with pytest.raises((ValueError, AttributeError), match=r"strictly positive|predict_proba"):
        search.set_params(error_score="raise").fit(X, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("kind", [PathSearchCV, GridSearchCV])
def test_an_error_that_would_cost_every_metric_ends_the_search(kind):
    search = kind(KernelSVC(), {"C": CS}, scoring=["accuracy", "neg_log_loss"], refit="accuracy")
    with pytest.raises(AttributeError, match="predict_proba"):
        search.fit(X, y)


class PassesOnKeywords(type(get_scorer("accuracy"))):
    """From scikit-learn 1.11 on, a scorer's `__call__` does not name the weights."""

    def __call__(self, estimator, X, y_true, **kwargs):
        return super().__call__(estimator, X, y_true, **kwargs)


def passing_on_keywords(metric):
    scorer = make_scorer(metric)
    scorer.__class__ = PassesOnKeywords
    return scorer


@pytest.mark.parametrize(
    "search_with",
    [
        lambda scorer: PathSearchCV(KernelSVC(tol=1e-8), {"C": CS}, scoring=scorer),
        lambda scorer: PathSearchCV(KernelSVC(tol=1e-8), {"C": CS}, scoring={"score": scorer}, refit=False),
        lambda scorer: KernelSVCCV(Cs=CS, tol=1e-8, scoring=scorer),
    ],
    ids=["alone", "listed", "KernelSVCCV"],
)
@pytest.mark.filterwarnings("ignore:The best candidate lies on the edge")
def test_a_scorer_gets_the_weights_unless_it_refuses_them(search_with):
    def scores(metric):
        search = search_with(passing_on_keywords(metric)).set_params(cv=KFold(3))
        return search.fit(X, y, sample_weight=WEIGHTS).cv_results_["mean_test_score"]

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*takes no sample_weight")
        assert_allclose(scores(accuracy_score), weighted_accuracies())
    with pytest.warns(UserWarning, match="takes no sample_weight") as caught:
        assert_allclose(scores(lambda y, predicted: len(y)), 50)
    assert sum("takes no" in str(one.message) for one in caught) == 1
