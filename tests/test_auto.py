"""AutoSVC and AutoSVR take a table as it comes, and give a good model of it."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import TimeSeriesSplit

from sklearn_foundations import AutoSVC, AutoSVR
from sklearn_foundations.auto import _estimators
from sklearn_foundations.inspection import shapley_values
from sklearn_foundations.theory import generalization_report


def columns(n, seed):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10, 1, n)
    kind = rng.choice(["a", "b", "c"], n)
    days = rng.integers(0, 700, n)
    table = {
        "income": [None if rng.random() < 0.05 else value for value in income.tolist()],
        "kind": [None if rng.random() < 0.05 else value for value in kind.tolist()],
        "day": [datetime.datetime(2020, 1, 6) + datetime.timedelta(days=int(day)) for day in days],
        "flag": (rng.random(n) < 0.5).tolist(),
        "constant": [3] * n,
        "number": list(range(n)),
    }
    return table, np.log(income) + 2 * (kind == "b") + 2 * (days % 7 > 4) + rng.normal(0, 0.1, n)


TABLE, Y = columns(300, 0)
NEW_TABLE, NEW_Y = columns(300, 1)
FRAME, NEW = pd.DataFrame(TABLE), pd.DataFrame(NEW_TABLE)


@pytest.fixture(scope="module")
def regressor():
    return AutoSVR().fit(FRAME, 1e6 * Y)


def test_a_mixed_table_is_learnt_and_explained_in_its_own_columns(regressor):
    assert regressor.score(NEW, 1e6 * NEW_Y) > 0.85
    assert regressor.certificate_.converged
    assert regressor.feature_importances_[:3].min() > 10 * regressor.feature_importances_[3:].max()
    explanation = shapley_values(regressor, NEW[:5], FRAME[:20])
    assert explanation.feature_names == list(FRAME)
    assert regressor.cv_results_["relative_loss"].min() > 0.99


def test_the_same_table_gives_the_same_model_from_any_library_and_after_a_pickle(regressor):
    expected = regressor.predict(NEW)
    assert_array_equal(AutoSVR().fit(pl.DataFrame(TABLE), 1e6 * Y).predict(pl.DataFrame(NEW_TABLE)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(regressor)).predict(NEW), expected)
    assert_array_equal(regressor.pipeline_.predict(NEW), expected)
    for other in (NEW.convert_dtypes(), NEW.astype({"kind": "category", "day": str})):
        assert_allclose(regressor.predict(other), expected)


def test_a_new_category_is_taken_and_a_cell_of_another_kind_is_named(regressor):
    assert np.isfinite(regressor.predict(NEW.assign(kind="new"))).all()
    for cell in ("much", np.inf):
        with pytest.raises(ValueError, match="column 'income'"):
            regressor.predict(NEW.assign(income=cell))


def test_a_column_that_cannot_be_used_is_named():
    with pytest.warns(UserWarning, match="column 'name' is not used"):
        AutoSVC().fit(FRAME[:30].assign(name=[f"row {i}" for i in range(30)]), Y[:30] > 11)
    with pytest.raises(TypeError, match="column 'tags' holds a list"):
        AutoSVC().fit(FRAME.assign(tags=[[1]] * 300), Y > 11)


def test_numbers_whose_squares_overflow_are_refused():
    with pytest.raises(ValueError, match="Scale them down"):
        AutoSVR().fit(1e200 * Y[:, None], Y)


def test_the_label_is_the_likeliest_class_even_if_one_has_a_single_row(monkeypatch):
    monkeypatch.setattr(_estimators, "MOST_TUNING_ROWS", 200)
    labels = np.where(Y > 11, "high", "low")
    labels[7] = "odd"
    model = AutoSVC().fit(FRAME, labels, groups=np.arange(300) // 10)
    assert_array_equal(model.predict(NEW), model.classes_[model.predict_proba(NEW).argmax(axis=1)])
    assert model.score(NEW, np.where(NEW_Y > 11, "high", "low")) > 0.85
    assert model.pipeline_[-1].shape_fit_[0] == 300


def test_it_beats_boosting_on_a_smooth_function_among_noise():
    X, y = make_friedman1(1500, n_features=15, noise=0.5, random_state=0)
    models = AutoSVR(cv=TimeSeriesSplit(2)), HistGradientBoostingRegressor()
    ours, theirs = (1 - model.fit(X[:400], y[:400]).score(X[400:], y[400:]) for model in models)
    assert ours < 0.7 * theirs


def test_intervals_cover_their_share_and_follow_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (4000, 2))
    y = np.sin(6 * X[:, 1]) + rng.normal(0, 0.05 + 0.5 * X[:, 0])
    model = AutoSVR().fit(X[:800], y[:800])
    for coverage in (0.5, 0.9):
        lower, upper = model.predict_interval(X[800:], coverage).T
        assert np.mean((lower <= y[800:]) & (y[800:] <= upper)) == pytest.approx(coverage, abs=0.04)
    assert np.mean((upper - lower)[X[800:, 0] > 0.8]) > 2 * np.mean((upper - lower)[X[800:, 0] < 0.2])
    with pytest.raises(ValueError, match="fit on more rows"):
        model.predict_interval(X, 0.9999)


def test_sparse_rows_stay_sparse():
    X = sparse.random_array((400, 2000), density=0.01, format="lil", random_state=0)
    y = np.arange(400) % 2
    X[:, 0] = y[:, None]
    model = AutoSVC().fit(X[:200], y[:200])
    assert sparse.issparse(model.pipeline_[-1].support_vectors_)
    assert model.score(X[200:], y[200:]) > 0.95


def test_a_generalization_report_says_that_the_parameters_were_chosen():
    X, y = make_friedman1(60, random_state=0)
    report = generalization_report(AutoSVC().fit(X, y > 14), X, y > 14)
    assert "the search picked" in " ".join(str(report).split())
