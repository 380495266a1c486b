"""Shapley values, against their definition by all subsets."""

import math
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import sklearn_foundations as sf
from sklearn_foundations import kernels as k
from sklearn_foundations.inspection import shapley_values
from tests.oracles import blobs, clusters, gaussian, peak_bytes

X, LABELS = clusters(0, n=90, d=5, n_classes=3)
X = np.abs(X) * (np.random.default_rng(0).random(X.shape) < 0.7)
TARGETS = X[:, 0] * X[:, 1] - X[:, 2]
pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes", "ignore:The best candidate lies")


def score_of(model):
    last = model[-1] if hasattr(model, "steps") else model
    if not hasattr(model, "decision_function"):
        return model.predict
    if not (hasattr(last, "n_support_") and len(getattr(last, "classes_", ())) == 3):
        return model.decision_function
    last.set_params(decision_function_shape="ovo")
    return lambda rows: model.decision_function(rows) @ [[1, -1, 0], [1, 0, -1], [0, 1, -1]]


def by_all_subsets(score, row, background):
    """Both are frames, or arrays."""
    d = background.shape[1]
    subsets = np.array(list(product([False, True], repeat=d)))
    is_own = subsets.repeat(len(background), axis=0)
    if isinstance(background, pd.DataFrame):
        hybrids = pd.concat([background] * len(subsets), ignore_index=True)
        for position, name in enumerate(hybrids):
            hybrids.loc[is_own[:, position], name] = row[name].iloc[0]
    else:
        hybrids = np.where(is_own, row, np.tile(background, (len(subsets), 1)))
    scores = score(hybrids)
    worths = scores.reshape(len(subsets), len(background), *scores.shape[1:]).mean(axis=1)
    sizes = subsets.sum(axis=1)[:, None]
    others = np.where(subsets, sizes - 1, sizes)
    weights = np.where(subsets, 1, -1) / (d * np.vectorize(math.comb)(d - 1, others))
    return weights.T @ worths, worths[0]


def assert_is_the_definition(model, rows, background, score=None):
    result = shapley_values(model, rows, background)
    for position in range(len(rows)):
        values, base = by_all_subsets(score or score_of(model), rows[position : position + 1], background)
        assert_allclose(result.values[position], values, atol=1e-9, rtol=0)
        assert_allclose(result.base_values[position], base, atol=1e-9, rtol=0)
    return result


KERNELS = [
    k.Linear(),
    k.RBF(),
    k.RBF(gamma=40.0),
    k.RBF(gamma=[0.1, 0.0, 2.0, 0.5, 1.0]),
    k.Laplacian(),
    k.Laplacian(gamma=np.array([0.1, 0.0, 2.0, 0.5, 1.0])),
    k.Chi2(),
    k.Intersection(),
    2.0 * k.RBF() + k.Linear() + 1.0,
    k.RBF() * k.Laplacian() * k.Chi2(),
    k.RBF() * k.Linear(),
    (k.Linear() + 1.0) * k.Intersection(),
    0.01 * (k.Linear() * k.Laplacian() + 1.0) ** 3,
    k.OnColumns(k.RBF(), [3, 0]) * k.OnColumns(k.Linear() + k.OnColumns(k.Chi2(), [1]), slice(2, 4)),
    k.OnColumns(k.Linear(), [4, 1]),
    k.Constant(),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: " ".join(repr(kernel).split()))
def test_each_kernel_with_three_classes_dense_and_sparse(kernel):
    model = sf.KernelSVC(kernel=kernel).fit(X, LABELS)
    dense = assert_is_the_definition(model, X[:3], X[2:9])
    assert dense.output_names == ["0", "1", "2"]
    hold = sparse.csr_matrix
    result = shapley_values(model.fit(hold(X), LABELS), hold(X[:3]), hold(X[2:9]))
    assert_allclose(result.values, dense.values, atol=1e-9)
    assert_array_equal(result.data, X[:3])


CLASSIFIERS = [
    sf.KernelSVC(kernel="linear"),
    sf.KernelNuSVC(),
    sf.LinearSVMClassifier(),
    sf.LinearSVMClassifier(penalty="l1"),
    *(
        kind(kernel=kernel)
        for kind in (sf.PocketClassifier, sf.LogisticClassifier, sf.LeastSquaresClassifier)
        for kernel in (None, "linear", "rbf", sf.KernelFeatures("laplacian"))
    ),
    sf.PLAClassifier(kernel="rbf", max_updates=200),
]


@pytest.mark.parametrize("labels", [LABELS, LABELS > 0], ids=["three", "two"])
@pytest.mark.parametrize("learner", CLASSIFIERS, ids=repr)
def test_each_classifier(learner, labels):
    assert_is_the_definition(clone(learner).fit(X, labels), X[:2], X[2:9])


@pytest.mark.parametrize(
    ("learner", "targets"),
    [
        (sf.KernelSVR(), TARGETS),
        (sf.KernelSVR(epsilon=99), TARGETS),
        (sf.KernelNuSVR(kernel="linear"), TARGETS),
        (sf.KernelOneClassSVM(), None),
        (sf.LinearSVMRegressor(), TARGETS),
        (sf.LeastSquaresRegressor(), X[:, :2]),
        (sf.LeastSquaresRegressor(kernel="laplacian"), X[:, :2]),
        (sf.KernelSVCCV(Cs=2, cv=2), LABELS > 0),
        (GridSearchCV(make_pipeline(pre.StandardScaler(), sf.KernelSVR()), {"kernelsvr__C": [1]}), TARGETS),
        (TransformedTargetRegressor(sf.KernelSVR(), transformer=pre.MinMaxScaler()), 50 + 9 * TARGETS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_other_task_and_wrapper(learner, targets):
    assert_is_the_definition(learner.fit(X, targets), X[:2], X[2:9])


def test_under_a_transform_that_is_no_scaling_the_inner_score_is_explained():
    model = TransformedTargetRegressor(sf.KernelSVR(), func=np.log, inverse_func=np.exp).fit(X, 9 + TARGETS)
    result = assert_is_the_definition(model, X[:2], X[2:9], model.regressor_.predict)
    assert result.output_names == "transformed y"


def test_ten_features_with_an_outlier_and_a_column_of_times():
    rows, labels = blobs(0, d=10)
    rows[:, 4] += 1.7e9
    model = sf.KernelSVC(gamma=0.3, C=10).fit(rows, labels)
    rows[0, 2] = rows[3, 5] = 1e12
    result = shapley_values(model, rows[:2], rows[2:5])

    def score(table):
        return gaussian(table, model.support_vectors_, 0.3) @ model.dual_coef_[0]

    for row in range(2):
        assert_allclose(result.values[row], by_all_subsets(score, rows[row], rows[2:5])[0], atol=1e-9)


FRAME = pd.DataFrame(X[:, :3], columns=["age", "size", "rate"]).assign(
    colour=np.array(["red", "green", "blue", "grey", "red", "red"])[np.arange(90) % 6],
    note=pd.Series(np.array(["to be", "or not", "be quick"])[LABELS], dtype=object),
    unread=1.0,
)
FRAME.loc[::4, "size"] = np.nan
NUMBERS = ["age", "size", "rate"]
IMPUTED = make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler())
ENCODERS = {
    "one-hot": [(IMPUTED, NUMBERS), (pre.OneHotEncoder(), ["colour", "note"])],
    "rare and dropped": [
        (pre.OneHotEncoder(min_frequency=20, drop="if_binary"), slice("colour", "note")),
        (IMPUTED, make_column_selector(dtype_include="number")),
    ],
    "text": [(TfidfVectorizer(), "note"), ("passthrough", [0, 2]), (pre.OrdinalEncoder(), [3])],
    "splines": [
        (make_union(pre.SplineTransformer(n_knots=3), pre.FunctionTransformer(np.log1p)), ["rate", "age"]),
        (MissingIndicator(), [True, True, False, False, False, False]),
        (pre.TargetEncoder(), ["colour", "note"]),
    ],
}


@pytest.mark.parametrize("learner", [sf.KernelSVC(), sf.LogisticClassifier()], ids=repr)
@pytest.mark.parametrize("name", ENCODERS)
def test_a_pipeline_is_explained_in_the_users_own_columns(name, learner):
    steps = make_column_transformer(*ENCODERS[name]), pre.MaxAbsScaler()
    model = make_pipeline(*steps, clone(learner)).fit(FRAME, LABELS)
    result = assert_is_the_definition(model, FRAME[:2], FRAME[3:9])
    assert result.feature_names == list(FRAME)
    assert result.data[1, 3] == "green"


def test_selected_columns_and_an_empty_one_keep_their_places():
    rows = np.column_stack([np.full(90, np.nan), X])
    model = make_pipeline(SimpleImputer(), SelectKBest(k=3), sf.KernelSVC())
    with pytest.warns(UserWarning, match="without any observed values"):
        assert_is_the_definition(model.fit(rows, LABELS), rows[:2], rows[2:9])


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_a_kernel_may_leave_columns_of_text_unread(hold):
    frame = hold({"note": list(FRAME["note"]), "a": X[:, 0], "b": X[:, 1]})
    result = shapley_values(sf.KernelSVR(kernel=k.OnColumns("rbf", ["b", "a"])).fit(frame, TARGETS), frame)
    expected = shapley_values(sf.KernelSVR().fit(X[:, [1, 0]], TARGETS), X[:, [1, 0]])
    assert_allclose(result.values, np.column_stack([np.zeros(90), expected.values[:, ::-1]]), atol=1e-9)
    assert result.feature_names == ["note", "a", "b"]


def test_after_a_step_that_mixes_columns_the_features_are_the_learners():
    model = make_pipeline(pre.StandardScaler(), PCA(3), sf.KernelSVR()).fit(X, TARGETS)
    result, inner = shapley_values(model, X), shapley_values(model[-1], model[:-1].transform(X))
    assert result.feature_names == ["pca0", "pca1", "pca2"]
    assert_array_equal(result.values, inner.values)
    assert_array_equal(result.data, inner.data)
    texts = make_pipeline(TfidfVectorizer(), sf.KernelSVC()).fit(list(FRAME["note"]), LABELS)
    assert shapley_values(texts, list(FRAME["note"])).feature_names == ["be", "not", "or", "quick", "to"]


def by_full_quadrature(model, x, z):
    gamma, centres = model.kernel_.gamma, model.support_vectors_
    a, b = np.exp(-gamma * (x - centres) ** 2), np.exp(-gamma * (z - centres) ** 2)
    nodes, weights = np.polynomial.legendre.leggauss(len(x) // 2 + 1)
    integrals = np.zeros_like(a)
    for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        factors = t * a + (1 - t) * b
        integrals += weight * factors.prod(axis=1, keepdims=True) / factors
    return model.dual_coef_[0] @ ((a - b) * integrals)


@pytest.mark.parametrize("narrowness", [1, 30])
@pytest.mark.parametrize("d", [57, 784])
def test_many_features_match_the_full_quadrature_and_sum_to_the_score(d, narrowness):
    rows, labels = blobs(0, n=300, d=d, shift=0.2)
    rows *= np.random.default_rng(0).lognormal(0, 0.5, rows.shape)
    model = sf.KernelSVC(C=10, gamma=narrowness / d / rows.var()).fit(rows[:70], labels[:70])
    result = shapley_values(model, rows[60:80], rows[100:130])
    assert_allclose(
        result.values.sum(axis=1) + result.base_values, model.decision_function(rows[60:80]), atol=1e-9
    )
    for x in rows[[0, 99]]:
        expected = by_full_quadrature(model, x, rows[100])
        found = shapley_values(model, [x], rows[[100]]).values[0]
        assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())


def test_wide_sparse_rows_are_not_made_dense_and_threads_change_nothing():
    rows = sparse.random_array((400, 2**16), density=2e-4, format="csr", random_state=0)
    model = sf.KernelSVC(gamma=0.2).fit(rows, np.arange(400) % 2)
    result = shapley_values(model, rows[:5], rows[5:])
    assert_allclose(
        result.values.sum(axis=1) + result.base_values, model.decision_function(rows[:5]), atol=1e-9
    )
    assert peak_bytes(lambda: shapley_values(model, rows[:5], rows[5:])) < 8 * 100 * 2**16
    with threadpool_limits(1):
        assert_array_equal(shapley_values(model, rows[:5], rows[5:]).values, result.values)


def test_the_default_background_is_up_to_a_hundred_rows_and_repeats():
    rows, labels = blobs(0, n=300)
    model = sf.KernelSVC().fit(rows, labels)
    assert_array_equal(shapley_values(model, rows).values, shapley_values(model, rows).values)
    assert_allclose(shapley_values(model, rows[:100]).base_values, model.decision_function(rows[:100]).mean())
    with pytest.raises(ValueError, match="Pass some training rows as background"):
        shapley_values(model, rows[:1])


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        ("poly", "Polynomial"),
        (k.Laplacian(metric="euclidean"), "euclidean"),
        (k.RBF() + k.Tanimoto(), "Tanimoto"),
        (k.Normalized("rbf"), "Normalized"),
        (gaussian, "gaussian"),
        (k.Linear() ** 5, "over 4 linear"),
        ("precomputed", "precomputed"),
    ],
)
def test_another_kernel_is_refused_by_name_with_the_way_out(kernel, name):
    rows = gaussian(X, X) if kernel == "precomputed" else X / 9
    with pytest.raises(ValueError, match=f"(?s){name}.*shap.KernelExplainer"):
        shapley_values(sf.KernelSVC(kernel=kernel).fit(rows, LABELS), rows)


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match=r"Spectrum.*shap"):
        shapley_values(sf.KernelSVC(kernel=k.Spectrum()).fit(["abc", "bcd"], [0, 1]), ["abc", "bcd"])
    with pytest.raises(ValueError, match="got SVC"):
        shapley_values(SVC().fit(X, LABELS), X)
    with pytest.raises(ValueError, match="not fitted"):
        shapley_values(sf.KernelSVC(), X)
    with pytest.raises(ValueError, match="4 features"):
        shapley_values(sf.KernelSVC().fit(X, LABELS), X, X[:, :4])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labels", [LABELS, LABELS > 0], ids=["three", "two"])
def test_shap_draws_the_result(labels):
    shap = pytest.importorskip("shap")
    model = make_pipeline(make_column_transformer(*ENCODERS["one-hot"]), sf.KernelSVC()).fit(FRAME, labels)
    explanation = shap.Explanation(**vars(shapley_values(model, FRAME)))
    explanation = explanation[..., 1] if explanation.values.ndim == 3 else explanation
    for plot, shown in ((shap.plots.beeswarm, explanation), (shap.plots.waterfall, explanation[1])):
        names = [label.get_text() for label in plot(shown, show=False).get_yticklabels()]
        assert any("colour" in name for name in names)


def test_a_single_row_without_its_table_is_refused_with_the_way_out():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match="double brackets"):
        shapley_values(sf.KernelSVR().fit(rows, rows[:, 0]), rows[0], background=rows)
