import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from tests.oracles import blobs, clusters, dot, gaussian


@pytest.mark.parametrize("kernel", ["rbf", "linear", gaussian])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_give_the_model_of_shuffled_repeats_at_any_tolerance(kernel, class_weight):
    X, y = clusters(0)
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y))
    repeats = rng.permutation(np.repeat(np.arange(len(y)), weights))
    settings = {"kernel": kernel, "class_weight": class_weight, "tol": 0.1}
    weighted, repeated = (
        KernelSVC(**settings).fit(X, y, weights),
        KernelSVC(**settings).fit(X[repeats], y[repeats]),
    )
    assert weighted.certificate_ == repeated.certificate_
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-11)


def test_scale_and_balance_count_the_weights():
    X, y = blobs(8)
    weights = np.where(X[:, 0] > 1, 5, 1)
    model = KernelSVC(class_weight="balanced").fit(X, y, weights)
    assert model.kernel_.gamma == pytest.approx(1 / (2 * X.repeat(weights, axis=0).var()))
    assert_allclose(model.class_weight_, weights.sum() / (2 * np.bincount(y > 0, weights)))


def test_fractional_weights_act_as_in_svc():
    X, y = clusters(1)
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y))
    ours, theirs = (kind(gamma=0.5, tol=1e-8).fit(X, y, weights) for kind in (KernelSVC, SVC))
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", dot, "precomputed"])
def test_support_indices_count_rows_without_weight(kernel):
    X, y = blobs(6)
    given = X @ X.T if kernel == "precomputed" else X
    model = KernelSVC(kernel=kernel, tol=1e-8).fit(given, y, np.arange(40) >= 10)
    reference = SVC(kernel="linear", tol=1e-8).fit(X[10:], y[10:])
    assert_array_equal(model.support_, reference.support_ + 10)
    assert_allclose(model.decision_function(given), reference.decision_function(X), atol=1e-5)


def test_equal_rows_share_their_multiplier_by_weight():
    model = KernelSVC(kernel="linear").fit([[1.0], [-1.0], [1.0]], [1, 0, 1], [1.0, 1.0, 3.0])
    assert_array_equal(model.support_, [1, 0, 2])
    assert_allclose(model.dual_coef_, [[-0.5, 0.125, 0.375]])


@pytest.mark.parametrize("break_ties", [True, False])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("absent", [0, 2, 3])
def test_a_class_without_weight_stays_listed_and_is_never_predicted(absent, kernel, break_ties):
    X, y = clusters(2)
    settings = {"kernel": kernel, "gamma": 0.3, "break_ties": break_ties}
    expected = KernelSVC(**settings).fit(X[y != absent], y[y != absent]).predict(3 * X)
    by_rows = KernelSVC(**settings).fit(X, y, y != absent)
    by_class = KernelSVC(class_weight={absent: 0}, **settings).fit(X, y)
    for model in (by_rows, by_class):
        assert_array_equal(model.classes_, [0, 1, 2, 3])
        assert model.n_support_[absent] == 0
        assert_array_equal(model.predict(3 * X), expected)
