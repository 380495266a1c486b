"""KernelSVR fits a quantile, and says when the units of y leave it nearly constant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

import sklearn_foundations as sf
from sklearn_foundations import KernelSVR

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
Y = np.sin(X[:, 0]) + RNG.normal(0, 0.3, 600)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("quantile", [0.1, 0.75])
def test_at_most_the_quantiles_share_lies_below_and_the_rest_above(quantile, kernel):
    model = KernelSVR(kernel=kernel, epsilon=0, quantile=quantile, tol=1e-8).fit(X, Y)
    errors = Y - model.predict(X)
    assert np.mean(errors < -1e-6) <= quantile
    assert np.mean(errors > 1e-6) <= 1 - quantile
    beta = model.dual_coef_[0]
    norm = beta @ model.kernel_(model.support_vectors_, model.support_vectors_) @ beta
    pinball = np.maximum(quantile * errors, (quantile - 1) * errors).sum()
    assert_allclose([model.certificate_.primal, model.certificate_.dual], norm / 2 + 2 * pinball, rtol=1e-6)


@pytest.mark.parametrize("quantile", [0, 1, np.nan])
def test_a_quantile_must_lie_between_zero_and_one(quantile):
    with pytest.raises(ValueError, match="quantile"):
        KernelSVR(quantile=quantile).fit(X, Y)


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_units_that_leave_the_model_nearly_constant_are_reported(unit):
    with pytest.warns(UserWarning, match="nearly constant.*AutoSVR"):
        KernelSVR().fit(X, unit * Y)
    assert KernelSVR(C=unit, epsilon=0.1 * unit, tol=1e-3 * unit).fit(X, unit * Y).score(X, unit * Y) > 0.7


@pytest.mark.parametrize("factor", [2.0**-10, 2.0**-30])
@pytest.mark.parametrize("kind", ["KernelSVR", "KernelNuSVR"])
def test_small_targets_are_solved_as_exactly_as_ordinary_ones(kind, factor):
    """Scaling y, C and ε together scales the optimum."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 3))
    targets = np.sin(rows[:, 0]) + 0.1 * rng.normal(size=300)
    tube = {"epsilon": 0.05} if kind == "KernelSVR" else {}
    ordinary = getattr(svm, kind.removeprefix("Kernel"))(tol=1e-7, **tube).fit(rows, targets)
    small = getattr(sf, kind)(C=factor, **{name: factor * value for name, value in tube.items()})
    found = small.fit(rows, factor * targets).certificate_
    assert found.converged
    assert found.kkt_violation <= small.tol
    assert np.abs(small.predict(rows) / factor - ordinary.predict(rows)).max() < 3e-3
