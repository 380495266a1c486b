"""A search that is stopped keeps what it has finished."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_foundations as sf
from tests.long_fits import problems

X, y = problems.X[:150], problems.LABELS[:150]
CS = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0]
GRIDS = {
    "svm": (sf.KernelSVC(tol=1e-6), {"C": CS, "gamma": [0.1, 1.0]}),
    "pipeline": (make_pipeline(StandardScaler(), sf.KernelSVC(tol=1e-6)), {"kernelsvc__C": CS}),
    "linear": (sf.LinearSVMClassifier(tol=1e-9), {"C": CS}),
    "kernel logistic": (sf.LogisticClassifier(kernel="rbf"), {"C": CS}),
}


def means_by_sklearn(name):
    return GridSearchCV(*GRIDS[name], cv=3).fit(X, y).cv_results_["mean_test_score"]


@pytest.mark.parametrize("name", GRIDS)
def test_out_of_time_it_refits_the_best_of_those_that_it_finished(name, clock):
    sf.PathSearchCV(*GRIDS[name], cv=3, refit=False).fit(X, y)
    limit = clock.seconds / 2
    with pytest.warns(ConvergenceWarning, match="ran out of max_time after"):
        search = sf.PathSearchCV(*GRIDS[name], cv=3, max_time=limit).fit(X, y)
    assert clock.seconds <= 3 * limit + 1 + np.max(getattr(search.best_estimator_, "n_iter_", 5))
    means = search.cv_results_["mean_test_score"]
    is_finished = ~np.isnan(means)
    assert 0 < is_finished.sum() < len(means)
    assert_allclose(means[is_finished], means_by_sklearn(name)[is_finished])
    assert search.best_score_ == np.nanmax(means)
    assert search.score(X, y) > 0.5


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_with_time_to_spare_it_finishes(n_jobs):
    search = sf.PathSearchCV(*GRIDS["svm"], cv=3, max_time=1e6, n_jobs=n_jobs).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], means_by_sklearn("svm"))


def test_without_any_time_it_finishes_one_candidate():
    with pytest.warns(ConvergenceWarning, match="after 1 of 6"):
        assert sf.KernelSVCCV(Cs=CS, max_time=1e-9).fit(X, y).best_params_ == {"C": 0.1}


def test_a_learner_keeps_to_its_own_limit_within_a_search(clock):
    with pytest.warns(ConvergenceWarning, match="KernelSVC ran out"):
        sf.PathSearchCV(sf.KernelSVC(max_time=1), {"C": [10, 30]}, cv=2).fit(problems.X, problems.LABELS)
    assert clock.seconds <= 10


@pytest.mark.parametrize(
    "search", [sf.PathSearchCV(sf.KernelSVC(), {"C": CS}), sf.KernelSVCCV(Cs=CS)], ids=str
)
@pytest.mark.filterwarnings("ignore:The best candidate")
def test_ctrl_c_keeps_the_finished_scores_and_any_earlier_model(search, clock):
    clock.interrupt_at = 30
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    with pytest.raises(NotFittedError):
        search.predict(X)
    kept = np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(5)])
    before = search.fit(X, y).predict(X)
    whole = np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(5)])
    assert 0 < np.isnan(kept).sum() < kept.size
    assert_array_equal(kept[~np.isnan(kept)], whole[~np.isnan(kept)])
    clock.interrupt_at = clock.seconds + 30
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, 1 - y)
    assert_array_equal(search.predict(X), before)


def test_it_goes_on_until_a_candidate_has_a_score_on_every_fold():
    search = sf.PathSearchCV(KNeighborsClassifier(), {"n_neighbors": [67, 3, 5]}, cv=3, max_time=1e-6)
    with pytest.warns(UserWarning, match="ran out of max_time|failed|non-finite"):
        assert search.fit(X[:100], y[:100]).best_params_ == {"n_neighbors": 3}


def test_ctrl_c_keeps_the_scores_of_jobs_that_threads_had_begun(clock):
    clock.interrupt_at = 12
    search = sf.PathSearchCV(sf.KernelSVC(), {"C": np.geomspace(0.01, 100, 30)}, cv=2, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    assert np.isfinite([search.cv_results_[f"split{fold}_test_score"] for fold in range(2)]).any()
