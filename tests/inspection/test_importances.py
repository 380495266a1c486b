"""Importances against all pairs of rows, and influential samples against the whole sum."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import RFE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sklearn_foundations as sf
from sklearn_foundations import kernels as k
from sklearn_foundations.inspection import feature_importances, influential_samples, shapley_values
from tests.inspection.test_shapley import FRAME, KERNELS, LABELS, TARGETS, X, score_of
from tests.oracles import gaussian, spectrum


def by_all_pairs(score, rows):
    n = len(rows)
    firsts, seconds = np.arange(n).repeat(n), np.tile(np.arange(n), n)
    frame = pd.DataFrame(rows)
    squares = []
    for name in frame:
        hybrids = frame.iloc[firsts].copy()
        hybrids[name] = frame[name].to_numpy()[seconds]
        hybrids = hybrids if isinstance(rows, pd.DataFrame) else hybrids.to_numpy()
        squares.append(((score(hybrids) - score(rows)[firsts]) ** 2).sum())
    return np.divide(squares, sum(squares))


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_matrix, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "kernel",
    [*KERNELS[:-1], k.Polynomial(), k.Tanimoto(), k.OnColumns(k.Laplacian(metric="euclidean"), [0, 2])],
    ids=lambda kernel: " ".join(repr(kernel).split()),
)
def test_importances_are_the_mean_over_all_pairs_of_a_few_rows(kernel, hold):
    expected = by_all_pairs(score_of(sf.KernelSVC(kernel=kernel).fit(X, LABELS)), X[:20])
    model = sf.KernelSVC(kernel=kernel).fit(hold(X), LABELS)
    assert_allclose(feature_importances(model, hold(X[:20])), expected, atol=1e-7)


@pytest.mark.parametrize("learner", [sf.KernelSVR(), sf.KernelSVR(kernel="poly"), sf.LeastSquaresRegressor()])
def test_a_category_counts_as_one_feature_and_a_sample_of_pairs_comes_near(learner):
    frame = FRAME[["age", "colour", "rate"]]
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    model = make_pipeline(encoder, learner).fit(frame, TARGETS + 2 * (frame["colour"] == "red"))
    assert_allclose(
        feature_importances(model, frame[:30]), by_all_pairs(model.predict, frame[:30]), atol=1e-9
    )
    assert_allclose(feature_importances(model, frame), by_all_pairs(model.predict, frame), atol=0.02)


def test_a_kernel_of_text_and_numbers_has_importances():
    frame = FRAME[["note", "age"]]
    model = sf.KernelSVC(kernel=k.OnColumns(k.Spectrum(), "note") + k.OnColumns("rbf", ["age"]))
    model.fit(frame, LABELS > 0)
    expected = by_all_pairs(model.decision_function, frame[:20])
    assert_allclose(feature_importances(model, frame[:20]), expected, atol=1e-9)


def test_rfe_finds_the_two_features_of_an_xor_among_twenty_of_noise():
    rows = np.random.default_rng(0).normal(size=(600, 22))
    search = RFE(sf.KernelSVC(), n_features_to_select=2, importance_getter=feature_importances)
    assert search.fit(rows, rows[:, 5] * rows[:, 17] > 0).get_support(indices=True).tolist() == [5, 17]


def test_without_rows_only_a_bare_kernel_model_has_importances():
    model = sf.KernelSVC().fit(X, LABELS)
    assert_array_equal(feature_importances(model), feature_importances(model, model.support_vectors_))
    for other in (sf.LogisticClassifier(), make_pipeline(StandardScaler(), sf.KernelSVC())):
        with pytest.raises(ValueError, match="needs X"):
            feature_importances(other.fit(X, LABELS))
    with pytest.raises(ValueError, match="Use influential_samples"):
        feature_importances(sf.KernelSVC(kernel=k.Spectrum()).fit(["abc", "bcd"], [0, 1]))
    assert_allclose(feature_importances(sf.KernelSVR(epsilon=99).fit(X, TARGETS), X), 0.2)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (sf.KernelSVC(), LABELS),
        (sf.KernelSVC(kernel="linear"), LABELS),
        (sf.KernelSVC(kernel=gaussian), LABELS > 0),
        (sf.KernelOneClassSVM(), None),
        (sf.LogisticClassifier(kernel="poly"), LABELS),
        (sf.LeastSquaresRegressor(kernel="linear"), TARGETS),
        (make_pipeline(StandardScaler(), sf.KernelSVR()), TARGETS),
        (TransformedTargetRegressor(sf.KernelSVR(), transformer=StandardScaler()), 9 * TARGETS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_all_contributions_add_up_to_the_score_and_the_greatest_stand_first(model, targets):
    scores = score_of(model.fit(X, targets))(X)
    everyone, few = influential_samples(model, X, n=999), influential_samples(model, X, n=3)
    which = model.predict(X) if scores.ndim > 1 else np.zeros(90, dtype=int)
    intercepts = scores.reshape(90, -1)[np.arange(90), which] - everyone.contributions.sum(axis=1)
    assert max(np.ptp(intercepts[which == one]) for one in set(which)) < 1e-8
    assert (np.diff(np.abs(everyone.contributions), axis=1) <= 0).all()
    assert_array_equal(np.abs(few.contributions), np.abs(everyone.contributions[:, :3]))


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_the_indices_are_those_of_the_training_samples(is_precomputed):
    words, new = ["banana", "pepper", "cabana", "copper", "bandana"], ["havana", "hopper"]
    K = spectrum(new, words, 2)
    model = sf.KernelSVC(kernel="precomputed" if is_precomputed else k.Spectrum(k=2))
    model.fit(spectrum(words, words, 2) if is_precomputed else words, [0, 1, 0, 1, 0])
    beta = np.bincount(model.support_, model.dual_coef_[0], 5)
    found = influential_samples(model, K if is_precomputed else new, n=2)
    assert_array_equal(found.indices, np.argsort(-np.abs(K * beta))[:, :2])
    assert_allclose(found.contributions, np.take_along_axis(K * beta, found.indices, axis=1))


def test_a_model_without_a_kernel_or_with_several_targets_is_refused():
    with pytest.raises(ValueError, match="kernel='linear'"):
        influential_samples(sf.LogisticClassifier().fit(X, LABELS), X)
    with pytest.raises(ValueError, match="several targets"):
        influential_samples(sf.LeastSquaresRegressor(kernel="rbf").fit(X, X), X)


@pytest.mark.parametrize("kernel", [k.Linear(), k.Polynomial(degree=2, gamma=1, coef0=1)])
def test_at_a_low_rank_the_contributions_are_those_of_the_dual_solution(kernel):
    rows = np.random.default_rng(0).normal(size=(800, 2))
    labels = rows.sum(axis=1) + np.random.default_rng(1).normal(size=800) > 0
    ridge = sf.LeastSquaresRegressor(kernel=kernel, alpha=2).fit(rows, 1.0 * labels)
    logistic = sf.LogisticClassifier(kernel=kernel, C=3).fit(rows, labels)
    for model, beta in [
        (ridge, (labels - ridge.predict(rows)) / 2),
        (logistic, 3 * (labels - logistic.predict_proba(rows)[:, 1])),
    ]:
        terms = kernel(rows[:4], rows) * beta
        found = influential_samples(model, rows[:4], n=3)
        assert_array_equal(found.indices, np.argsort(-np.abs(terms))[:, :3])
        assert_allclose(found.contributions, np.take_along_axis(terms, found.indices, axis=1), rtol=1e-6)


def test_columns_that_are_selected_by_name_may_be_reordered_added_or_left_out():
    frame = pd.DataFrame(X[:, :3], columns=list("abc"))
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), sf.KernelSVR())
    model.fit(frame, frame["a"])
    values = pd.DataFrame(shapley_values(model, frame).values, columns=list("abc")).assign(id=0.0)
    importances = pd.Series([*feature_importances(model, frame), 0], list(values))
    for names in (["c", "b", "a"], ["id", "a", "b", "c"], ["b", "a"]):
        other = frame.assign(id=7)[names]
        assert_allclose(shapley_values(model, other).values, values[names])
        assert_allclose(feature_importances(model, other), importances[names])
