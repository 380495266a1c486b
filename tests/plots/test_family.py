"""The tube of a regressor, and the boundary of a one-class SVM."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_foundations import KernelNuSVR, KernelOneClassSVM, KernelSVR, LinearSVMRegressor
from sklearn_foundations.plots import MarginDisplay

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 2))
y = np.sin(X[:, 0]) + 0.2 * rng.normal(size=80)


def by_label(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


@pytest.mark.parametrize(
    "svr", [KernelSVR(epsilon=0.3), KernelNuSVR(), LinearSVMRegressor(epsilon=0.3)], ids=repr
)
def test_the_tube_lies_epsilon_from_the_prediction(svr):
    model = make_pipeline(StandardScaler(), svr).fit(X[:, :1], y)
    drawn = by_label(MarginDisplay.from_estimator(model, X[:, :1], y).ax_)
    edge = drawn["tube"].get_paths()[0].vertices
    assert_allclose(np.abs(edge[:, 1] - model.predict(edge[:, :1])), getattr(svr, "epsilon_", 0.3))
    if hasattr(svr, "support_"):
        assert_array_equal(drawn["support vector"].get_offsets()[:, 1], y[svr.support_])


def test_a_tube_needs_one_feature():
    with pytest.raises(ValueError, match="over 1 feature; got 2"):
        MarginDisplay.from_estimator(KernelSVR().fit(X, y), X, y)


def test_the_one_class_boundary_is_where_the_decision_is_zero():
    model = KernelOneClassSVM(nu=0.2).fit(X)
    ax = MarginDisplay.from_estimator(model, X).ax_
    drawn = by_label(ax)
    assert list(drawn) == ["boundary", "outlier", "inlier", "support vector"]
    assert_array_equal(drawn["outlier"].get_offsets(), X[model.predict(X) == -1])
    (curve,) = [one for one in ax.collections if getattr(one, "filled", None) is False]
    assert_allclose(model.decision_function(curve.get_paths()[0].vertices), 0.0, atol=0.01)


def test_the_legend_of_a_tube_covers_no_row():
    x = np.linspace(-3, 3, 61)
    peak = np.exp(-(x**2))
    ax = MarginDisplay.from_estimator(KernelSVR(C=10, gamma=1).fit(x[:, None], peak), x[:, None], peak).ax_
    ax.figure.draw_without_rendering()
    highest_row = ax.transData.transform((0.0, 1.0))[1]
    assert highest_row < ax.get_legend().get_window_extent().y0
