"""Seeded properties of the SVM. `make stress` runs the last of them on many more problems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_foundations import KernelSVC
from tests import stress
from tests.oracles import blobs, clusters, gaussian, primal_objective

pytestmark = pytest.mark.parametrize("seed", range(12))


def random_case(seed):
    rng = np.random.default_rng(seed)
    X, y = clusters(seed, n=rng.integers(10, 150), d=rng.integers(1, 6), n_classes=rng.integers(2, 5))
    return (
        X,
        y,
        KernelSVC(kernel=["rbf", "linear", "laplacian"][seed % 3], C=10 ** rng.uniform(-1, 2), tol=1e-8),
        rng,
    )


def test_row_order_changes_nothing(seed):
    X, y, model, rng = random_case(seed)
    expected, order = model.fit(X, y).certificate_, rng.permutation(len(y))
    assert model.fit(X[order], y[order]).certificate_ == expected


def test_reversing_the_labels_turns_every_decision(seed):
    X, y, model, _ = random_case(seed)
    assert_allclose(
        model.fit(X, y > 0).decision_function(X), -model.fit(X, y <= 0).decision_function(X), atol=1e-5
    )


def test_duplicating_the_rows_doubles_c(seed):
    X, y, model, _ = random_case(seed)
    twice = model.fit(np.vstack([X, X]), np.append(y, y)).decision_function(X)
    assert_allclose(model.set_params(C=2 * model.C).fit(X, y).decision_function(X), twice, atol=1e-9)


def test_a_shift_changes_nothing_in_the_objective(seed):
    X, y, model, rng = random_case(seed)
    expected = model.set_params(gamma=0.3).fit(X, y).certificate_.dual
    assert model.fit(X + rng.normal(scale=1e4, size=X.shape[1]), y).certificate_.dual == pytest.approx(
        expected
    )


def test_predict_agrees_with_the_decision_function_where_votes_tie(seed):
    X, y, model, rng = random_case(seed)
    new = np.round(rng.normal(size=(300, X.shape[1])))
    scores = model.fit(np.round(X), y).decision_function(new)
    assert_array_equal(model.predict(new), scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


def test_no_model_has_an_objective_below_the_dual(seed):
    (X, y), rng = blobs(seed), np.random.default_rng(seed)
    model, K = KernelSVC(gamma=0.5, tol=0.3).fit(X, y), gaussian(X, X)
    best = KernelSVC(gamma=0.5, tol=1e-9).fit(X, y)
    for noise in (0, 1e-3, 1):
        beta = np.bincount(best.support_, best.dual_coef_[0], 40) + noise * rng.normal(size=40)
        assert primal_objective(K, y, beta, best.intercept_[0], 1.0) >= model.certificate_.dual


def test_random_awkward_problems_end_soundly(seed):
    assert {stress.verdict(10 * seed + offset) for offset in range(10)} <= stress.SOUND_ENDS
