"""A linear kernel on a tall table is exact wherever the rows lie."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from sklearn_foundations._plan import dual
from sklearn_foundations._plan.methods import Method


def overlapping(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(1200 * n_classes) % n_classes
    X = rng.normal(size=(len(y), 33)) + 0.25 * rng.normal(size=(n_classes, 33))[y]
    # Multiples of 2⁻¹⁰ survive a shift exactly.
    return np.round(1024 * X) / 1024, y


@pytest.mark.parametrize("shift", [0.0, 2.0**30])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", [Method.NEWTON_BY_COLUMNS, Method.INTERIOR_POINT])
def test_each_method_finds_the_normals_of_svc_however_far_the_origin_is(
    method, n_classes, shift, monkeypatch
):
    if method is Method.INTERIOR_POINT:
        monkeypatch.setattr(dual, "LINEAR_STEPS", 0)
    X, y = overlapping(n_classes)
    table = X + shift
    table.flags.writeable = False
    model = KernelSVC(kernel="linear", C=0.1, tol=1e-6, decision_function_shape="ovo").fit(table, y)
    expected = SVC(kernel="linear", C=0.1, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    assert method in model.certificate_._methods
    assert model.certificate_.converged
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    assert_allclose(model.decision_function(table), expected.decision_function(X), atol=1e-3)


def test_the_order_and_the_layout_of_the_rows_change_nothing():
    X, y = overlapping(2)
    X[:10], y[:10] = X[10:20], y[10:20]
    expected, order = KernelSVC(kernel="linear").fit(X, y).coef_, np.random.default_rng(0).permutation(len(y))
    for form in (np.asarray, np.asfortranarray, np.float32):
        assert_array_equal(KernelSVC(kernel="linear").fit(form(X[order]), y[order]).coef_, expected)
