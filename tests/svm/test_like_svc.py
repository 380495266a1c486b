"""Attributes, scores and searches are those of scikit-learn's SVC."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import RBF
from tests.oracles import blobs, clusters


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"gamma": "auto", "C": 10, "class_weight": "balanced"},
        {"kernel": "linear", "class_weight": {"b": 1.3}},
        {"kernel": "poly", "degree": 2, "coef0": 1.0, "decision_function_shape": "ovo", "break_ties": False},
    ],
)
def test_fitted_attributes_have_the_layout_and_signs_of_svc(n_classes, settings):
    X, y = clusters(0, n=123, n_classes=n_classes)
    y = np.array(list("cbade"))[y]
    ours = KernelSVC(tol=1e-8, **settings).fit(X, y)
    theirs = SVC(tol=1e-8, **{"break_ties": True} | settings).fit(X, y)
    for name in ("classes_", "support_", "support_vectors_", "n_support_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    for name in ("dual_coef_", "intercept_", "class_weight_", "coef_"):
        assert hasattr(ours, name) == hasattr(theirs, name)
        assert_allclose(getattr(ours, name, 0), getattr(theirs, name, 0), atol=2e-3, err_msg=name)
    assert ours.n_iter_.shape == ours.margin_.shape == theirs.n_iter_.shape

    X_test = np.random.default_rng(1).normal(size=(200, 3))
    assert_allclose(ours.decision_function(X_test), theirs.decision_function(X_test), atol=1e-3)
    assert_array_equal(ours.predict(X_test), theirs.predict(X_test))


def test_tied_votes_go_to_the_most_confident_class_or_to_the_first():
    X, y = clusters(2, d=2, n_classes=6)
    grid = np.random.default_rng(0).normal(scale=2, size=(3000, 2))
    predictions = {}
    for break_ties in (True, False):
        settings = {"kernel": "linear", "tol": 1e-9, "break_ties": break_ties}
        predictions[break_ties] = KernelSVC(**settings).fit(X, y).predict(grid)
        assert_array_equal(predictions[break_ties], SVC(**settings).fit(X, y).predict(grid))
    assert (predictions[True] != predictions[False]).any()

    model = KernelSVC(kernel="linear", tol=1e-9).fit(X, y)
    assert_array_equal(model.decision_function(grid).argmax(axis=1), predictions[True])
    assert_array_equal(model.set_params(decision_function_shape="ovo").predict(grid), predictions[True])


def test_a_decision_value_of_zero_gives_the_first_class():
    model = KernelSVC(kernel="linear").fit([[-2.0], [2.0]], ["left", "right"])
    assert model.decision_function([[0.0]]) == 0.0
    assert model.predict([[0.0]]) == "left"


def test_a_parallel_search_scores_as_svc_does_and_survives_pickle():
    X, y = load_digits(n_class=6, return_X_y=True)

    def search(svm, name):
        grid = {f"{name}__C": [0.1, 1, 10], f"{name}__gamma": [0.003, 0.03]}
        return GridSearchCV(make_pipeline(StandardScaler(), svm), grid, cv=3, n_jobs=2).fit(X, y)

    ours, theirs = search(KernelSVC(tol=1e-6), "kernelsvc"), search(SVC(tol=1e-6, break_ties=True), "svc")
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(pickle.loads(pickle.dumps(ours)).decision_function(X), ours.decision_function(X))


def test_the_parameters_of_a_kernel_object_are_searchable():
    X, y = blobs(0, n=100)
    gammas = [0.01, 1.0, 100.0]
    ours = GridSearchCV(KernelSVC(kernel=RBF()), {"kernel__gamma": gammas}).fit(X, y)
    theirs = GridSearchCV(SVC(), {"gamma": gammas}).fit(X, y)
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.estimator.kernel.gamma == "scale"


def test_cross_validation_cuts_a_precomputed_matrix_both_ways():
    X, y = clusters(3)
    ours = cross_val_score(KernelSVC(kernel="precomputed"), X @ X.T, y)
    assert_array_equal(ours, cross_val_score(SVC(kernel="linear", break_ties=True), X, y))


def test_calibration_gives_the_probabilities_that_it_gives_for_svc():
    X, y = blobs(1, n=100)
    ours, theirs = (
        CalibratedClassifierCV(kind(tol=1e-8), ensemble=False).fit(X, y) for kind in (KernelSVC, SVC)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_predictions_do_not_depend_on_the_size_of_the_batch(kernel):
    X, y = clusters(4)
    model = KernelSVC(kernel=kernel).fit(X, y)
    many = np.tile(X, (150, 1))
    one_by_one = np.vstack([model.decision_function(row[None, :]) for row in X])
    assert_allclose(model.decision_function(many), np.tile(one_by_one, (150, 1)), atol=1e-11)


def test_verbose_shows_a_progress_bar_and_silence_is_the_default(capfd):
    KernelSVC(solver="qp").fit(*blobs(0))
    assert capfd.readouterr() == ("", "")
    model = KernelSVC(verbose=True).fit(*blobs(0))
    shown = capfd.readouterr().err
    assert "KernelSVC 100%" in shown
    assert f"{len(model.support_)} SVs" in shown
    assert "plain SMO" in shown
