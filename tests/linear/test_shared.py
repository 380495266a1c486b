"""What holds for every linear learner."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from sklearn_foundations import (
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
)
from tests.oracles import blobs, clusters

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")

WEIGHTED = [
    PocketClassifier(max_updates=50, random_state=0),
    LeastSquaresClassifier(),
    *(
        LogisticClassifier(solver=solver, max_iter=8, tol=0, random_state=0)
        for solver in ("auto", "lbfgs", "gd", "sgd")
    ),
]
CLASSIFIERS = [PLAClassifier(order="random", max_updates=50, random_state=0), *WEIGHTED]


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=repr)
def test_frames_and_sparse_rows_with_string_labels_give_the_same_model(learner):
    X, y = clusters(0, d=5)
    X[np.abs(X) < 0.8] = 0
    expected = clone(learner).fit(X, y)
    names = np.array(list("abcd"))
    for convert in (pd.DataFrame, sparse.csc_matrix):
        model = clone(learner).fit(convert(X), pd.Series(names[y]))
        assert_allclose(model.coef_, expected.coef_, atol=1e-9)
        assert_array_equal(model.predict(convert(X)), names[expected.predict(X)])


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=repr)
def test_wide_sparse_rows_are_never_made_dense(learner):
    X, y = blobs(1, n=30_000)
    # As an array, this would take 48 GB.
    wide = sparse.hstack([sparse.csr_array((30_000, 200_000)), sparse.csr_array(X)], format="csr")
    model = clone(learner).fit(wide, y)
    assert not model.coef_[:, :-2].any()
    assert_allclose(model.decision_function(wide), X @ model.coef_[0, -2:] + model.intercept_)


@pytest.mark.parametrize("learner", WEIGHTED, ids=repr)
def test_weights_equal_shuffled_repeats(learner):
    X, y = clusters(1)
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y))
    repeats = rng.permutation(np.repeat(np.arange(len(y)), weights))
    weighted, repeated = clone(learner).fit(X, y, weights), clone(learner).fit(X[repeats], y[repeats])
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("learner", WEIGHTED, ids=repr)
@pytest.mark.parametrize(("n_classes", "absent"), [(3, 0), (3, 2), (4, 1)])
def test_a_class_without_weight_stays_listed_and_is_never_predicted(learner, n_classes, absent):
    X, y = clusters(2, n_classes=n_classes)
    model, without = clone(learner).fit(X, y, y != absent), clone(learner).fit(X[y != absent], y[y != absent])
    assert_array_equal(model.classes_, np.arange(n_classes))
    assert_array_equal(model.predict(100 * X), without.predict(100 * X))


@pytest.mark.parametrize("learner", CLASSIFIERS, ids=repr)
def test_a_score_of_zero_gives_the_first_class(learner):
    model = clone(learner).set_params(fit_intercept=False).fit([[-2.0], [2.0]], ["left", "right"])
    assert_array_equal(model.predict([[0.0], [1.0]]), ["left", "right"])


@pytest.mark.parametrize(
    "learner", [learner for learner in CLASSIFIERS if hasattr(learner, "keep_path")], ids=repr
)
def test_verbose_shows_a_bar_and_a_refit_drops_the_path(learner, capfd):
    model = clone(learner).set_params(keep_path=True).fit(*blobs(0))
    assert capfd.readouterr() == ("", "")
    assert_array_equal(model.coef_path_[0], [0, 0])
    model.set_params(keep_path=False, verbose=True).fit(*blobs(0))
    assert f"{type(learner).__name__} 100%" in capfd.readouterr().err
    assert not hasattr(model, "coef_path_")


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (PLAClassifier, "order", "sorted"),
        (PLAClassifier, "learning_rate", 0),
        (PLAClassifier, "max_updates", 0),
        (PocketClassifier, "max_updates", None),
        (PocketClassifier, "init", "random"),
        (PocketClassifier, "keep_path", "yes"),
        (LogisticClassifier, "C", 0),
        (LogisticClassifier, "solver", "adam"),
        (LogisticClassifier, "learning_rate", "fast"),
        (LogisticClassifier, "tol", -1),
        (LogisticClassifier, "order", "shuffled"),
        (LeastSquaresRegressor, "alpha", -1),
        (LeastSquaresClassifier, "alpha", np.nan),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(*blobs(0))


@pytest.mark.parametrize("learner", [*CLASSIFIERS, LeastSquaresRegressor()], ids=repr)
def test_features_that_overflow_are_refused_and_the_old_model_stays(learner):
    X, y = blobs(0)
    model = clone(learner).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="Scale"):
        model.fit(np.tile(1e200 * X, 2), y + 1)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("kind", [PLAClassifier, LogisticClassifier])
def test_partial_fit_refuses_what_it_cannot_go_on_with(kind):
    X, y = blobs(0)
    with pytest.raises(ValueError, match="classes must be passed"):
        kind().partial_fit(X, y)
    model = kind().partial_fit(X, y, classes=[-1, 1])
    with pytest.raises(ValueError, match="label 0, which is not among the classes"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="not the same as before"):
        model.partial_fit(X, y, classes=[-1, 0, 1])
    for value, cause in [(np.nan, "NaN"), (-np.inf, "infinity")]:
        for learner in (model, kind()):
            with pytest.raises(ValueError, match=f"{cause}.* row 1"):
                learner.partial_fit(np.array([[1.0, 1.0], [value, 1.0]]), [-1, -1], classes=[-1, 1])
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.partial_fit(X[:, :1], y)
